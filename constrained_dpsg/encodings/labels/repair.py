"""Making a tree of any arcs, as the encodings' authors do after decoding."""

from collections.abc import Iterable

from constrained_dpsg.sentence import Arc


def as_tree(length: int, arcs: Iterable[Arc]) -> tuple[list[Arc], int]:
    """The tree, and how many arcs were refused or added.

    An arc that makes a cycle, a second head or a second root is refused. A word with no head then
    takes the nearest position that makes no cycle.
    """
    tree: dict[int, Arc] = {}
    part, has_root = list(range(length + 1)), False

    def top(node: int) -> int:
        while part[node] != node:
            part[node] = part[part[node]]
            node = part[node]
        return node

    def attach(arc: Arc) -> bool:
        nonlocal has_root
        head, word, _ = arc
        if word in tree or top(head) == word or (has_root and not head):
            return False
        tree[word], part[word], has_root = arc, head, has_root or not head
        return True

    repairs = sum(not attach(arc) for arc in arcs)
    for word in range(1, length + 1):
        repairs += word not in tree
        for distance in range(1, length + 1):
            if word in tree:
                break
            for head in (word - distance, word + distance):
                if 0 <= head <= length:
                    attach(Arc(head, word, "dep" if head else "root"))
    return [tree[word] for word in range(1, length + 1)], repairs
