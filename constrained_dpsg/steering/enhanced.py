"""What is known of the graph beside a tree: arcs that the user gave, and arcs that it must copy."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

from constrained_dpsg.encodings.decisions import Inventory
from constrained_dpsg.errors import DpsgWarning
from constrained_dpsg.sentence import Arc, Sentence
from constrained_dpsg.steering import cells
from constrained_dpsg.steering.constraints import Constraints
from constrained_dpsg.steering.machine import Grammar
from constrained_dpsg.steering.rules import Rules, main_type


def is_whole(arcs: Sequence[Arc], length: int, graph: Grammar) -> bool:
    faults = graph.structure.definition.faults
    return len({arc.dependent for arc in arcs}) == length and not faults(length, arcs)


def pinnable(arcs: Sequence[Arc], inventory: Inventory) -> list[Arc]:
    """A label that the model lacks, such as "obl:amidst", is decoded as one that it has."""

    def known(arc: Arc) -> str:
        labels = inventory.word_labels if arc.head else inventory.root_labels
        choices = (arc.label, main_type(arc.label), *labels[:1])
        return next((each for each in choices if each in inventory.label_index), arc.label)

    return list(dict.fromkeys(arc._replace(label=known(arc)) for arc in arcs))


def with_copied_arcs(
    rules: Rules | None, graph: Grammar, sentence: Sentence, known: Constraints
) -> Constraints:
    """Pins the arcs that the tree's rules say the graph must merely copy.

    Without cycles, an arc that ran against the tree would cost it one of its own.
    """
    labels = graph.encoding.inventory.labels
    pinned = {word for _, word, _ in known.required()}
    copied = [
        arc
        for arc in (sentence.tree if rules else ())
        if rules and arc.label in rules.copied_to_graph
        if arc.label in labels and arc.dependent not in pinned
    ]
    nodes = range(len(sentence) + 1)
    forbidden = [(h, word) for head, word, _ in copied for h in nodes if h != head]
    if graph.structure.definition.acyclic and not pinned and not sentence.fault:
        forbidden += [(w.id, top.id) for top in sentence.words for w in sentence.subtree(top)]
    return replace(
        known,
        arcs=[*known.arcs, *copied],
        forbidden_arcs=forbidden,
        forbidden_labels={word: set(labels) - {label} for _, word, label in copied},
    )


def keep_given_arcs(parse: Sentence, arcs: Sequence[Arc]) -> None:
    cells.restore_given_arcs(parse, arcs)
    given = sorted({arc.dependent for arc in arcs})
    if stale := [str(at) for at in given if cells.contradicts_its_tree_arc(parse.words[at - 1])]:
        message = f"{parse.where()}: the kept DEPS of word {', '.join(stale)} does not match its "
        warnings.warn(message + "HEAD and DEPREL; blank it to have it predicted", DpsgWarning, 2)
