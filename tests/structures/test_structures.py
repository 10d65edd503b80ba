import random
from itertools import product

import numpy as np
import pytest

from constrained_dpsg import Arc, InputError
from constrained_dpsg.structures import STRUCTURES, structure_named
from tests.support import ONE_LABEL, legal_graphs


def one(value):
    return np.array([value])


@pytest.mark.parametrize(
    ("name", "length", "count"),
    [
        ("tree", 5, 5**4),  # Cayley's formula
        ("projective", 5, 143),  # C(3n - 2, n - 1) / n
        ("dag", 3, 25 * 2**3),  # labelled DAGs, times the sets of tops
        ("rooted-dag", 3, 79),
        ("rooted", 3, 304),
        ("graph", 3, 2**9),
    ],
)
def test_the_checks_accept_the_known_number_of_graphs(name, length, count):
    assert len(legal_graphs(name, length, ONE_LABEL)) == count


@pytest.mark.parametrize("name", ["tree", "projective", "networkx:tree", "networkx:projective"])
def test_in_any_order_an_arc_is_addable_just_when_some_tree_extends_it(name):
    trees = [{arc[:2] for arc in tree} for tree in legal_graphs(name, 5, ONE_LABEL)]
    chance = random.Random(0)
    for _ in range(150):
        state, remaining = structure_named(name)(one(5)), trees
        for word in chance.sample(range(1, 6), 5):
            heads = np.flatnonzero(state.addable(one(word))[0]).tolist()
            assert set(heads) == {h for tree in remaining for h, w in tree if w == word}
            head = chance.choice(heads)
            state.add(one(0), one(head), one(word))
            remaining = [tree for tree in remaining if (head, word) in tree]


@pytest.mark.parametrize(
    ("name", "length"), [*product(STRUCTURES, [9]), ("rooted", 70), ("dag", 70)]
)
def test_the_fast_version_agrees_with_networkx_on_arcs_in_any_order(name, length):
    chance = random.Random(1)
    for _ in range(8 if length < 10 else 1):
        states = [structure_named(each)(one(length)) for each in (name, f"networkx:{name}")]
        still_open, arcs = list(range(1, length + 1)), set()
        while still_open:
            word = one(chance.choice(still_open))
            addable, can_close = states[0].addable(word), states[0].can_close(word)
            assert (can_close == states[1].can_close(word)).all()
            if length < 10 or chance.random() < 0.1:
                assert (addable == states[1].addable(word)).all()
            if not can_close[0]:
                assert (states[0].anchors(word) == states[1].anchors(word)).all()
            if can_close[0] and (chance.random() < 0.4 or not addable.any()):
                still_open.remove(word[0])
                for state in states:
                    state.close(one(0), word)
            else:
                head = chance.choice(np.flatnonzero(addable[0]).tolist())
                arcs.add(Arc(head, int(word[0]), "a"))
                for state in states:
                    state.add(one(0), one(head), word)
        assert not states[0].definition.faults(length, list(arcs))


def test_a_fault_names_its_words_without_recursion():
    ring = [Arc(word % 1500 + 1, word, "a") for word in range(1, 1501)]
    (fault,) = STRUCTURES["tree"].definition.faults(1500, ring)
    assert fault.name == "cycle"
    assert "1490 more" in fault.message


def test_an_unknown_structure_lists_the_known_ones():
    with pytest.raises(InputError, match="rooted-dag"):
        structure_named("forest")
