"""Helpers that several test files share."""

import io
from importlib.util import find_spec
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import strategies as st

from constrained_dpsg import Arc, Sentence
from constrained_dpsg.encodings.decisions import Inventory
from constrained_dpsg.encodings.notation import TokenTable
from constrained_dpsg.formats import conllu
from constrained_dpsg.structures import structure_named

ROOT = Path(__file__).parents[1]
DATA = ROOT.parent / "shared" / "data"
SAMPLE = ROOT / "tests" / "sample.conllu"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the treebanks in ../shared are absent")
needs_outlines = pytest.mark.skipif(not find_spec("outlines"), reason="no outlines extra")

TWO_LABELS = Inventory(["root"], ["a", "b"])
ONE_LABEL = Inventory(["root"], ["a"])


def from_conllu(text):
    return list(conllu.read(io.StringIO(text)))


def table(*rows):
    """CoNLL-U from rows of "form upos head deprel [feats]"."""
    lines = []
    for number, row in enumerate(rows, 1):
        form, upos, head, deprel, feats = [*row.split(), "_"][:5]
        lines.append(f"{number}\t{form}\t_\t{upos}\t_\t{feats}\t{head}\t{deprel}\t_\t_\n")
    return "".join(lines) + "\n"


def blank_sentence(length):
    return Sentence.from_words(f"w{position}" for position in range(1, length + 1))


def faults(sentence, structure="tree", arcs=None):
    definition = structure_named(structure).definition
    return definition.faults(len(sentence), sentence.arcs if arcs is None else arcs)


def legal_graphs(structure, length, inventory, one_head=False):
    """By brute force: every labelled graph that the networkx checks accept."""
    definition = structure_named(structure).definition
    one_head |= definition.single_head

    def subsets(items, sizes):
        return [chosen for size in sizes for chosen in combinations(items, size)]

    def labellings(head):
        labels = inventory.word_labels if head else inventory.root_labels
        return subsets(labels, [1] if one_head else range(1, len(labels) + 1))

    head_sets = [
        subsets([h for h in range(length + 1) if h != word], [1] if one_head else range(length + 1))
        for word in range(1, length + 1)
    ]
    graphs = set()
    for heads in product(*head_sets):
        pairs = [(head, word) for word, own in enumerate(heads, 1) for head in own]
        if not definition.faults(length, [Arc(*pair, "") for pair in pairs]):
            for labels in product(*(labellings(head) for head, _ in pairs)):
                labelled = zip(pairs, labels, strict=True)
                graphs.add(frozenset(Arc(*pair, x) for pair, own in labelled for x in own))
    return graphs


def every_output(machine):
    """Follow every legal choice to its end; fails at a dead end."""
    outputs = []
    while len(machine.sentences):
        outputs += [machine.written(row) for row in np.flatnonzero(machine.done)]
        machine = machine.select(np.flatnonzero(~machine.done))
        allowed = machine.allowed()
        if not machine.exact:
            for row, choice in np.argwhere(allowed).tolist():
                allowed[row, choice] = machine.permits(row, choice)
        assert allowed.any(1).all(), "a dead end"
        rows, choices = np.nonzero(allowed)
        machine = machine.select(rows)
        machine.advance(choices)
    return outputs


def arcs_of(written, inventory):
    units = [unit for unit in written.units if unit.head is not None]
    return frozenset(Arc(head, word, inventory.labels[label]) for word, head, label, _ in units)


class RandomScorer:
    """Fresh noise at each step, of which a share is `special`."""

    def __init__(self, seed, special=0.0, share=0.0):
        self.random, self.special, self.share = np.random.default_rng(seed), special, share

    def select(self, rows):
        pass

    def log_probs(self, machine):
        scores = -5 * self.random.random(machine.allowed().shape)
        return np.where(self.random.random(scores.shape) < self.share, self.special, scores)


@st.composite
def trees(draw, longest=9):
    order = draw(st.permutations(range(1, draw(st.integers(1, longest)) + 1)))
    arcs = [Arc(draw(st.sampled_from(order[:i])), word, "a") for i, word in enumerate(order) if i]
    return sorted([Arc(0, order[0], "root"), *arcs], key=lambda arc: arc.dependent)


def token_table(inventory, plain=False):
    """Words are given as tokens. Position 1 is a prefix of position 3."""
    relations = [(13, 10 + n, 14) if plain else (10 + n,) for n in range(len(inventory.labels))]
    positions = {1: (5,), 2: (6,), 3: (5, 6), 4: (7,)}
    return TokenTable(20, relations, (2,), (3, 4), ((15,), (16,)), 1, positions.get, tuple)
