"""An enhanced graph without its empty nodes, which is what a model learns."""

from constrained_dpsg.sentence import Arc, Sentence


def collapsed_graph(sentence: Sentence) -> list[Arc]:
    """A path through empty nodes becomes one arc with its last label; self-loops so made go.

    An arc from the root takes the path's first label instead, as only such labels suit the root.
    """
    heads_of = {node.id: node.deps for node in sentence.empty_nodes}
    arcs = set(sentence.enhanced)
    for word in sentence.words if heads_of else ():
        for start, label in word.deps:
            path = [start] if isinstance(start, str) else []
            for node in path:
                for head, first_label in heads_of.get(node, ()):
                    if isinstance(head, str):
                        path += [head] * (head not in path)
                    elif head != word.id:
                        arcs.add(Arc(head, word.id, label if head else first_label))
    return sorted(arcs, key=lambda arc: (arc.dependent, arc.head, arc.label))
