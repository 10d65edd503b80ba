"""The state machine, proved both ways against brute force."""

import numpy as np
import pytest

from constrained_dpsg.decoding.search import Search, search
from constrained_dpsg.encodings.decisions import Inventory
from constrained_dpsg.encodings.dpsg import Dpsg, DpsgMachine
from constrained_dpsg.structures import STRUCTURES, structure_named
from tests.support import ONE_LABEL, TWO_LABELS, RandomScorer, arcs_of, every_output, legal_graphs

TREES = ["tree", "projective"]
GRAPHS = [name for name in STRUCTURES if name not in TREES]
SHARED_LABEL = Inventory(["root", "both"], ["a", "both"])


def machine_for(structure, lengths, inventory, stops, label_first=False):
    encoding = Dpsg(inventory, stops, label_first)
    return DpsgMachine(encoding, structure_named(structure)(np.array(lengths)))


def assert_writes_exactly(machine, expected, inventory):
    written = [arcs_of(output, inventory) for output in every_output(machine)]
    assert set(written) == expected
    assert len(written) == len(expected), "a graph has two spellings"


@pytest.mark.parametrize("label_first", [False, True])
@pytest.mark.parametrize("length", range(1, 6))
@pytest.mark.parametrize("structure", TREES)
def test_trees(structure, length, label_first):
    machine = machine_for(structure, [length], TWO_LABELS, False, label_first)
    assert_writes_exactly(machine, legal_graphs(structure, length, TWO_LABELS), TWO_LABELS)


@pytest.mark.parametrize("label_first", [False, True])
@pytest.mark.parametrize(
    ("length", "inventory"), [(1, TWO_LABELS), (2, SHARED_LABEL), (3, ONE_LABEL)]
)
@pytest.mark.parametrize("structure", [*STRUCTURES, "networkx:rooted", "networkx:rooted-dag"])
def test_graphs(structure, length, inventory, label_first):
    machine = machine_for(structure, [length], inventory, True, label_first)
    assert_writes_exactly(machine, legal_graphs(structure, length, inventory), inventory)


@pytest.mark.parametrize("structure", ["rooted-dag", "rooted"])
def test_three_words_with_two_labels_on_a_pair(structure):
    machine = machine_for(structure, [3], TWO_LABELS, True)
    assert_writes_exactly(machine, legal_graphs(structure, 3, TWO_LABELS), TWO_LABELS)


@pytest.mark.parametrize("structure", GRAPHS)
def test_a_graph_structure_with_one_head_a_word(structure):
    machine = machine_for(structure, [4], ONE_LABEL, False)
    assert_writes_exactly(machine, legal_graphs(structure, 4, ONE_LABEL, one_head=True), ONE_LABEL)


def test_every_word_gets_every_tag_in_a_batch_of_mixed_lengths():
    inventory = Inventory(["root"], ["a"], ["N", "V"])
    outputs = every_output(machine_for("tree", [0, 3, 1], inventory, False))
    assert len({tuple(output.units) for output in outputs}) == len(outputs) == 1 + 9 * 8 + 2


@pytest.mark.parametrize("special", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("how", [Search(), Search(3), Search(2, seed=0)])
@pytest.mark.parametrize("structure", STRUCTURES)
def test_any_scores_end_in_a_legal_parse(structure, how, special):
    lengths = [1, 2, 7, 30, 12]
    for share in (0.3, 1.0):
        machine = machine_for(structure, lengths, TWO_LABELS, structure in GRAPHS)
        results = search(machine, RandomScorer(0, special, share), how)
        for length, found in zip(lengths, results, strict=True):
            assert found.parses
            for parse in found.parses:
                arcs = list(arcs_of(parse, TWO_LABELS))
                assert not STRUCTURES[structure].definition.faults(length, arcs, ["root"], "ab")
