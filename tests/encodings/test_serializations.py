"""The three serializations: text, machines and tokens."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from constrained_dpsg import Arc, InputError
from constrained_dpsg.decoding.search import Search, search
from constrained_dpsg.encodings.serializations import SERIALIZATIONS
from constrained_dpsg.encodings.speller import Speller, TokenMachine
from constrained_dpsg.structures import STRUCTURES
from tests.support import (
    ONE_LABEL,
    TWO_LABELS,
    RandomScorer,
    arcs_of,
    every_output,
    legal_graphs,
    token_table,
    trees,
)

FORMS = ["Ms.", "Haag", "plays", "Elianti", "."]
TREE = [Arc(2, 1, "nn"), Arc(3, 2, "nsubj"), Arc(0, 3, "root"), Arc(3, 4, "dobj"), Arc(3, 5, "p")]
COMBINATIONS = [("dpsg", name) for name in STRUCTURES] + [
    ("prufer", "tree"),
    ("bracket-tree", "tree"),
]
# Words that equal their neighbours, are prefixes of them, or look like positions.
WORDS = [[(8,), (8,), (8,)], [(8, 9), (8,), (8, 5)], [(5,), (4,), (9,)]]


def machine_for(name, structure, lengths, inventory):
    kind = STRUCTURES[structure]
    encoding = SERIALIZATIONS[name].encoding(inventory, not kind.definition.single_head)
    return encoding.machine(kind(np.array(lengths)))


def speller_for(name, structure, words, plain=False):
    inventory = TWO_LABELS if STRUCTURES[structure].definition.single_head else ONE_LABEL
    machine = machine_for(name, structure, [len(words)], inventory)
    notation = SERIALIZATIONS[name].notation(machine.encoding, token_table(inventory, plain), words)
    return Speller(machine, [notation]), inventory


def test_the_papers_example():
    assert SERIALIZATIONS["prufer"].serialize(FORMS, TREE) == (
        "Haag [nn] 2 [SPT] plays [nsubj] 3 [SPT] plays [dobj] 3 [SPT] plays [p] 3 [SPT] "
        "[root] 6 [SPT]"
    )
    assert SERIALIZATIONS["bracket-tree"].serialize(FORMS, TREE) == (
        "plays [root] 3 [[ Haag [nsubj] 2 [[ Ms. [nn] 1 [[ ]] ]] Elianti [dobj] 4 [[ ]] "
        ". [p] 5 [[ ]] ]]"
    )


@pytest.mark.parametrize("name", SERIALIZATIONS)
@given(trees(), st.data())
def test_text_round_trips(name, tree, data):
    awkward = st.sampled_from(["a", "[[", "]]", "[SPT]", "1", "a b", "%20", "[x]"])
    forms = data.draw(st.lists(awkward, min_size=len(tree), max_size=len(tree)))
    arcs = [arc._replace(label=data.draw(awkward)) for arc in tree]
    serialization = SERIALIZATIONS[name]
    assert serialization.deserialize(forms, serialization.serialize(forms, arcs)) == arcs


@pytest.mark.parametrize("name", SERIALIZATIONS)
@given(
    st.lists(st.sampled_from(["a", "b", "[x]", "1", "2", "3", "[SPT]", "[[", "]]"]), max_size=12)
)
def test_any_text_gives_arcs_or_an_input_error(name, items):
    try:
        arcs = SERIALIZATIONS[name].deserialize(["a", "b"], " ".join(items))
    except InputError:
        return
    assert {node for arc in arcs for node in arc[:2]} <= {0, 1, 2}


@pytest.mark.parametrize("name", ["prufer", "bracket-tree"])
def test_a_tree_encoding_refuses_graphs(name):
    with pytest.raises(InputError, match="only trees"):
        SERIALIZATIONS[name].serialize(FORMS, [*TREE, Arc(4, 2, "x")])
    with pytest.raises(InputError, match="only trees"):
        SERIALIZATIONS[name].encoding(ONE_LABEL, stops=True)


@pytest.mark.parametrize("length", [1, 2, 5])
@pytest.mark.parametrize("name", ["prufer", "bracket-tree"])
def test_the_machine_writes_each_tree_once(name, length):
    outputs = every_output(machine_for(name, "tree", [length], ONE_LABEL))
    assert len(outputs) == length ** (length - 1)
    assert {arcs_of(each, ONE_LABEL) for each in outputs} == legal_graphs("tree", length, ONE_LABEL)


@pytest.mark.parametrize("how", [Search(), Search(3), Search(2, seed=0)])
@pytest.mark.parametrize("name", ["prufer", "bracket-tree"])
def test_any_scores_end_in_a_tree(name, how):
    lengths = [1, 0, 7, 30, 12]
    found = search(
        machine_for(name, "tree", lengths, TWO_LABELS), RandomScorer(0, np.nan, 0.3), how
    )
    for length, each in zip(lengths, found, strict=True):
        assert each.parses
        for parse in each.parses:
            arcs = list(arcs_of(parse, TWO_LABELS))
            assert not STRUCTURES["tree"].definition.faults(length, arcs, ["root"], "ab")


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize("words", WORDS)
@pytest.mark.parametrize(("name", "structure"), COMBINATIONS)
def test_the_speller_writes_each_graph_once(name, structure, words, plain):
    speller, inventory = speller_for(name, structure, words, plain)
    outputs = [arcs_of(each, inventory) for each in every_output(speller)]
    assert len(set(outputs)) == len(outputs)
    assert set(outputs) == legal_graphs(structure, 3, inventory)


@pytest.mark.parametrize(("name", "structure"), COMBINATIONS)
def test_the_tokens_that_training_targets_are_allowed_and_read_back(name, structure):
    speller, inventory = speller_for(name, structure, WORDS[1], plain=True)
    encoding, notation = speller.decisions.encoding, speller.notations[0]
    for graph in sorted(map(sorted, legal_graphs(structure, 3, inventory)))[::7]:
        units = encoding.units(3, [(h, word, inventory.label_index[r]) for h, word, r in graph])
        choices = encoding.choices(units)
        tokens = [token for run, _ in notation.spell(choices) for token in run]
        machine = TokenMachine(speller.select(np.array([0])))
        for token in tokens:
            assert machine.allowed()[0, token]
            machine.advance(np.array([token]))
        assert machine.done[0]
        assert machine.written(0).units == units
        assert len(tokens) <= notation.likely_length()
        assert notation.read([*tokens, 0]) == (choices, None)
        assert notation.read(tokens[:-1]).stuck_at == len(tokens) - 1
        assert notation.read([*tokens[:3], 19, *tokens[3:]]).stuck_at == 3
