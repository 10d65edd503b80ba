from collections import Counter

import numpy as np
import pytest

from benchmarks import soak
from constrained_dpsg import Constraints
from constrained_dpsg.decoding.search import Search, search
from constrained_dpsg.encodings.dpsg import Dpsg
from constrained_dpsg.steering.machine import Grammar
from constrained_dpsg.steering.tree_puzzle import TreePuzzle
from constrained_dpsg.structures import STRUCTURES
from tests.support import ONE_LABEL, TWO_LABELS, blank_sentence, every_output


class TableScorer:
    """Scores that depend on the word and on the arc before it."""

    table = -3 * np.random.default_rng(0).random((4, 4, 12))

    def select(self, rows):
        pass

    def log_probs(self, machine):
        scores = self.table[machine.word, machine.head, : machine.allowed().shape[1]]
        return scores - np.logaddexp.reduce(scores, 1, keepdims=True)


@pytest.mark.parametrize(
    ("structure", "inventory"), [("tree", TWO_LABELS), ("rooted-dag", ONE_LABEL)]
)
def test_a_wide_beam_equals_exhaustive_search(structure, inventory):
    grammar = Grammar(Dpsg(inventory, structure != "tree"), STRUCTURES[structure])
    sentences = [blank_sentence(3)]
    scored = {}
    for output in every_output(grammar.plain_machine(sentences)):
        (found,) = search(
            grammar.replay_machine(sentences, [output.units]), TableScorer(), Search()
        )
        scored[tuple(output.units)] = found.parses[0].log_prob
    for how in (Search(200), Search(200, seed=0)):
        (found,) = search(grammar.plain_machine(sentences), TableScorer(), how)
        assert len(found.parses) == len(scored)
        assert {tuple(p.units): p.log_prob for p in found.parses} == pytest.approx(scored)
    (found,) = search(grammar.plain_machine(sentences), TableScorer(), Search(200))
    assert [p.log_prob for p in found.parses] == pytest.approx(
        sorted(scored.values())[::-1], abs=1e-5
    )


@pytest.mark.parametrize("scores", soak.SCORES)
def test_putting_off_the_look_ahead_keeps_parses_legal(scores):
    how = Search(3, best_only=True)
    for combination in (each for each in soak.combinations() if each.looks_ahead):
        tally = soak.try_batch(combination, [1, 3, 5], scores, how, seed=0)
        assert tally == Counter(sentences=3), combination.name


def test_putting_off_the_look_ahead_finds_the_same_best_parse_with_fewer_tests(monkeypatch):
    grammar = Grammar(Dpsg(TWO_LABELS), STRUCTURES["tree"])
    (free,) = search(grammar.plain_machine([blank_sentence(3)]), TableScorer(), Search(200))
    known = Constraints(forbidden_arcs=[(u.head, u.word) for u in free.parses[0].units[-1:]])
    after, calls = TreePuzzle.after, []
    monkeypatch.setattr(TreePuzzle, "after", lambda *given: calls.append(1) or after(*given))

    def best(how):
        calls.clear()
        (found,) = search(grammar.machine([blank_sentence(3)], [known]), TableScorer(), how)
        return found.parses, len(calls)

    (every, eager), (only, lazy) = best(Search(200)), best(Search(200, best_only=True))
    assert only == every[:1] != free.parses[:1]
    assert lazy < eager


def test_with_room_for_all_the_first_sample_follows_the_model_over_legal_parses():
    grammar = Grammar(Dpsg(ONE_LABEL), STRUCTURES["tree"])

    def parses(how):
        return search(grammar.plain_machine([blank_sentence(3)]), TableScorer(), how)[0].parses

    drawn = Counter(tuple(parses(Search(9, seed=seed))[0].units) for seed in range(500))
    every = parses(Search(9))
    weights = np.exp([parse.log_prob for parse in every])
    shares = [drawn[tuple(parse.units)] / 500 for parse in every]
    assert shares == pytest.approx(weights / weights.sum(), abs=0.06)
    assert shares[0] > 2 * shares[-1]
