"""Constraints and rules together, proved both ways against brute force."""

import random
from itertools import product

import networkx as nx
import pytest

from constrained_dpsg import Arc, Constraints, Unsatisfiable
from constrained_dpsg.encodings.decisions import Inventory
from constrained_dpsg.encodings.dpsg import Dpsg
from constrained_dpsg.steering.breaches import sentence_breaches
from constrained_dpsg.steering.machine import Grammar
from constrained_dpsg.steering.rules import Rules
from constrained_dpsg.structures import STRUCTURES
from tests.support import ONE_LABEL, TWO_LABELS, arcs_of, blank_sentence, every_output, legal_graphs


def is_subtree(arcs, first, last):
    span = set(range(first, last + 1))
    tied = {w for h, d, _ in arcs if (h in span) != (d in span) for w in (h, d)} & span
    inside = nx.DiGraph([(h, d) for h, d, _ in arcs if {h, d} <= span])
    inside.add_nodes_from(span)
    return len(tied) <= 1 and any(
        len(nx.descendants(inside, w)) == len(span) - 1 for w in tied or span
    )


def meets(arcs, known):
    def has(head, word, label):
        return any(d == word and head in (None, h) and label in (None, r) for h, d, r in arcs)

    return (
        all(has(known.heads.get(w), w, known.labels.get(w)) for w in {*known.heads, *known.labels})
        and (known.root is None or has(0, known.root, None))
        and all(has(*arc) for arc in known.arcs)
        and not any(has(head, word, None) for head, word in known.forbidden_arcs)
        and not any(has(None, w, r) for w, labels in known.forbidden_labels.items() for r in labels)
        and all(is_subtree(arcs, *span) for span in known.spans)
    )


def random_constraints(chance, length, labels):
    def some(make):
        return [make() for _ in range(chance.choice([0, 0, 1, 1, 2]))]

    def word():
        return chance.randint(1, length)

    def head():
        return chance.randint(0, length)

    return Constraints(
        heads=dict(some(lambda: (word(), head()))),
        labels=dict(some(lambda: (word(), chance.choice(labels)))),
        root=chance.choice([None, None, None, word()]),
        forbidden_arcs=some(lambda: (head(), word())),
        forbidden_labels=dict(some(lambda: (word(), [chance.choice(labels)]))),
        spans=some(lambda: tuple(sorted((word(), word())))),
    )


@pytest.mark.parametrize("label_first", [False, True])
@pytest.mark.parametrize(
    ("structure", "length", "inventory", "stops"),
    [
        ("tree", 4, TWO_LABELS, False),
        ("projective", 4, TWO_LABELS, False),
        ("tree", 3, TWO_LABELS, True),
        ("dag", 3, TWO_LABELS, False),
        *[(name, 2, TWO_LABELS, True) for name in ("dag", "rooted", "graph")],
        *[(name, 3, ONE_LABEL, True) for name in ("dag", "rooted-dag", "rooted", "graph")],
    ],
)
def test_the_machine_writes_just_the_graphs_that_meet_the_constraints(
    structure, length, inventory, stops, label_first
):
    grammar = Grammar(Dpsg(inventory, stops, label_first), STRUCTURES[structure])
    graphs = legal_graphs(structure, length, inventory, one_head=not stops)
    chance, possible = random.Random(label_first), 0
    for _ in range(25):
        known = random_constraints(chance, length, inventory.labels)
        if expected := {graph for graph in graphs if meets(graph, known)}:
            machine = grammar.machine([blank_sentence(length)], [known])
            assert {arcs_of(each, inventory) for each in every_output(machine)} == expected, known
            possible += 1
        else:
            with pytest.raises(Unsatisfiable):
                grammar.machine([blank_sentence(length)], [known])
    assert 3 < possible < 25


@pytest.mark.parametrize("label_first", [False, True])
def test_with_one_label_for_a_pair_as_in_sdp(label_first):
    grammar = Grammar(Dpsg(TWO_LABELS, True, label_first, parallel_arcs=False), STRUCTURES["dag"])
    graphs = [g for g in legal_graphs("dag", 3, TWO_LABELS) if len({a[:2] for a in g}) == len(g)]
    chance = random.Random(0)
    for known in [Constraints(), *(random_constraints(chance, 3, "ab") for _ in range(20))]:
        if expected := {graph for graph in graphs if meets(graph, known)}:
            outputs = every_output(grammar.machine([blank_sentence(3)], [known]))
            assert {arcs_of(output, TWO_LABELS) for output in outputs} == expected, known


@pytest.mark.parametrize(
    ("length", "labels", "tags"),
    [
        (3, ["nsubj", "det", "conj", "punct"], ["NOUN", "DET", "PUNCT"]),
        (3, ["advmod", "goeswith", "dep"], ["NOUN", "X"]),
        (4, ["obl", "nsubj", "dep"], ["NOUN"]),
        (4, ["punct", "dep"], ["NOUN", "PUNCT"]),
    ],
)
def test_with_rules_it_writes_just_the_tagged_trees_that_obey_them(length, labels, tags):
    rules, inventory = Rules.load("ud"), Inventory(["root"], labels, tags)
    grammar = Grammar(Dpsg(inventory), STRUCTURES["tree"], rules)
    valid = set()
    for tree, tagging in product(
        legal_graphs("tree", length, inventory), product(tags, repeat=length)
    ):
        sentence = blank_sentence(length)
        for head, position, label in tree:
            word = sentence.words[position - 1]
            word.head, word.deprel, word.upos = head, label, tagging[position - 1]
        if not sentence_breaches(rules, sentence):
            valid.add((tree, tagging))
    chance = random.Random(0)
    for known in [Constraints(), *(random_constraints(chance, length, labels) for _ in range(6))]:
        sentence = blank_sentence(length)
        given = sentence.words[-1].upos = chance.choice(tags) if known else None
        expected = {(t, g) for t, g in valid if meets(t, known) and given in (None, g[-1])}
        if expected:
            written = {
                (arcs_of(output, inventory), tuple(tags[unit.tag] for unit in output.units))
                for output in every_output(grammar.machine([sentence], [known]))
            }
            assert written == expected, known


@pytest.mark.parametrize(
    ("structure", "known", "message"),
    [
        ("tree", Constraints(heads={1: 2, 2: 1}), "cycle joins words 1 and 2"),
        ("tree", Constraints(heads={3: 0}, root=30), "words 3 and 30 are both roots"),
        ("tree", Constraints(labels={3: "root", 9: "root"}), "words 3 and 9"),
        ("tree", Constraints(heads={3: 3}), "word 3 no head"),
        ("tree", Constraints(heads={3: 0}, labels={3: "a"}), "word 3 cannot have both"),
        ("tree", Constraints(forbidden_arcs=[(0, w) for w in range(1, 41)]), "from the root"),
        ("tree", Constraints(heads={2: 9, 3: 9}, spans=[(2, 3)]), "words 2 and 3"),
        ("projective", Constraints(heads={1: 3, 2: 4}), "3->1 and 4->2 cross"),
        ("dag", Constraints(arcs=[Arc(1, 2, "a"), Arc(2, 1, "a")]), "words 1 and 2"),
        ("rooted", Constraints(heads={5: 1}, forbidden_arcs=[(1, 5)]), "word 5"),
    ],
)
def test_a_conflict_in_a_long_sentence_names_its_words(structure, known, message):
    kind = STRUCTURES[structure]
    grammar = Grammar(Dpsg(TWO_LABELS, not kind.definition.single_head), kind)
    with pytest.raises(Unsatisfiable, match=message):
        grammar.machine([blank_sentence(40)], [known])
