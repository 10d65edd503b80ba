"""Constraints, n-best lists, samples and confidence, through the parser."""

import math

import pytest

from benchmarks.official import as_document, validator_errors
from benchmarks.sentences import made_up_sentences
from constrained_dpsg import (
    Arc,
    ConstrainedParser,
    Constraints,
    DpsgWarning,
    InputError,
    SearchLimit,
    Unsatisfiable,
)
from constrained_dpsg.steering import puzzle
from constrained_dpsg.steering.breaches import sentence_breaches
from tests.support import faults, from_conllu, legal_graphs, table

pytestmark = pytest.mark.filterwarnings("error::constrained_dpsg.DpsgWarning")
TELESCOPE = "She saw the man with the telescope ."
WORDS = TELESCOPE.split()


def test_a_pinned_head_brings_the_label_that_suits_it(en):
    for head, label in ((2, "obl"), (4, "nmod")):
        assert en.parse(WORDS, Constraints(heads={7: head})).arcs[6] == (head, 7, label)


def test_each_kind_of_constraint(en):
    assert en.parse(WORDS, Constraints(root=4)).words[3].deprel == "root"
    assert en.parse(WORDS, Constraints(tags={2: "NOUN"})).words[1].upos == "NOUN"
    assert en.parse(WORDS, Constraints(forbidden_arcs=[(2, 1)])).words[0].head != 2
    assert en.parse(WORDS, Constraints(forbidden_labels={4: "obj"})).words[3].deprel != "obj"
    assert en.parse(WORDS, Constraints(spans=[(4, 7)])).words[6].head == 4
    assert en.parse(WORDS, Constraints(spans=[(1, 4)])).words[6].head == 2


def test_a_forced_arc_does_not_look_certain(en):
    free, forced = en.parse(WORDS), en.parse(WORDS, Constraints(heads={3: 7}))
    assert forced.words[2].confidence < 0.1 < 0.9 < free.words[2].confidence
    assert forced.confidence < free.confidence
    assert forced.log_prob < free.log_prob - 3


@pytest.mark.parametrize(
    ("known", "message"),
    [
        (Constraints(labels={1: "subject"}), "word 1: .* label 'subject'"),
        (Constraints(tags={1: "NN"}), "word 1: .* tag 'NN'"),
        (Constraints(heads={2: 9}), "head 9 of word 2 does not exist"),
        (Constraints(root=0), "word 0 does not exist"),
        (Constraints(spans=[(5, 2)]), "backwards"),
        (Constraints(heads={1: 2, 2: 1}), "She saw.*cycle joins words 1 and 2"),
    ],
)
def test_impossible_constraints_name_their_words(en, known, message):
    with pytest.raises(Unsatisfiable, match=message):
        en.parse(WORDS, known)


def test_a_search_that_hits_its_bound_says_so(en, monkeypatch):
    monkeypatch.setattr(puzzle, "FIRST_SOLUTION_WORK", 300)
    monkeypatch.setattr(puzzle, "FEWEST_FIRST_CHECKS", 2)
    known = Constraints(spans=[(1, 3), (2, 5), (4, 8), (3, 6)])
    with pytest.raises(SearchLimit, match="span"):
        en.parse(WORDS, known)


@pytest.mark.parametrize(
    ("known", "rule"),
    [
        (Constraints(arcs=[Arc(2, 1, "nsubj"), Arc(2, 4, "nsubj")]), "too-many-subjects"),
        (Constraints(labels={1: "conj"}), "right-to-left-conj"),
        (Constraints(labels={4: "aux"}, tags={4: "NOUN"}), "rel-upos-aux"),
    ],
)
def test_the_users_arc_wins_over_a_rule_with_a_warning(en, known, rule):
    with pytest.warns(DpsgWarning, match=rule):
        parse = en.parse(WORDS, known)
    assert all(parse.words[word - 1].deprel == label for _, word, label in known.required())
    assert [error for _, error in validator_errors(as_document([parse]))] == [rule]


def test_a_tag_from_the_first_round_does_not_block_a_correction(en):
    first = en.parse(WORDS)
    second = en.parse(first, Constraints(labels={3: "nummod"}))
    assert (first.words[2].upos, second.words[2].deprel) == ("DET", "nummod")
    assert validator_errors(as_document([second])) == []


@pytest.mark.parametrize("layout", ["compact", "paper"])
def test_an_untrained_model_breaks_no_rule(trained, layout):
    parser = ConstrainedParser.from_pretrained(trained(layout=layout))
    parses = [*parser.parse_many(made_up_sentences(12, 30)), *parser.sample(WORDS, 3, seed=0)]
    errors = validator_errors(as_document(parses)) if layout == "compact" else []
    assert not errors + [
        breach for p in parses for breach in sentence_breaches(parser.model.rules, p)
    ]


def test_nbest_is_distinct_ordered_and_scored_like_a_given_parse(en):
    parses = en.nbest(TELESCOPE, k=6)
    log_probs = [parse.log_prob for parse in parses]
    assert len({tuple(parse.arcs) for parse in parses}) == 6
    assert log_probs == sorted(log_probs, reverse=True)
    assert log_probs == pytest.approx([en.score(parse) for parse in parses], abs=1e-3)
    assert sum(map(math.exp, log_probs)) <= 1
    assert parses[0].arcs == en.parse(TELESCOPE).arcs
    assert not any(sentence_breaches(en.model.rules, parse) for parse in parses)


def test_samples_are_distinct_and_repeat_with_their_seed(en):
    drawn = [[tuple(parse.arcs) for parse in en.sample(WORDS, 8, seed)] for seed in (0, 0, 1)]
    assert drawn[0] == drawn[1] != drawn[2]
    assert len(set(drawn[0])) == 8


@pytest.mark.parametrize("layout", ["compact", "paper"])
def test_fewer_parses_come_back_where_fewer_exist(trained, layout):
    parser = ConstrainedParser.from_pretrained(trained(layout=layout), rules=False)
    trees = legal_graphs("tree", 2, parser.grammars[0].encoding.inventory)
    for parses in (parser.nbest(["a", "b"], 100), parser.sample(["a", "b"], 100, seed=0)):
        assert sorted(parse.arcs for parse in parses) == sorted(
            sorted(t, key=lambda a: a[1]) for t in trees
        )


@pytest.mark.parametrize("structure", ["dag", "rooted-dag", "rooted", "graph"])
def test_alternatives_for_graphs_under_constraints(trained, structure):
    parser = ConstrainedParser.from_pretrained(trained(layers="graph"), structure=structure)
    known = Constraints(arcs=[Arc(1, 4, "obj"), Arc(2, 4, "nsubj")], forbidden_arcs=[(3, 1)])
    for parses in (parser.nbest(WORDS, 4, known), parser.sample(WORDS, 4, 0, known)):
        assert len({tuple(parse.arcs) for parse in parses}) == 4
        for parse in parses:
            assert set(known.arcs) <= set(parse.arcs)
            assert (3, 1) not in [arc[:2] for arc in parse.arcs]
            assert not faults(parse, structure)
            assert parser.score(parse) == pytest.approx(parse.log_prob, abs=1e-2)


@pytest.mark.parametrize("arc", ["_ _", "1 dep", "2 subject"])
def test_only_a_whole_legal_parse_can_be_scored(en, arc):
    with pytest.raises(InputError, match="cannot score"):
        en.score(from_conllu(table(f"Owls _ {arc}", "hunt _ 0 root"))[0])


def test_constraints_given_as_iterators_count(en):
    head = en.parse(WORDS).words[6].head
    assert en.parse(WORDS, Constraints(forbidden_arcs=iter([(head, 7)]))).words[6].head != head


def test_strained_constraints_get_a_wider_search(en):
    known = Constraints(heads={7: 4}, labels={7: "obl"})
    assert en.parse(WORDS, known).log_prob > en.parse(WORDS, known, beam=1).log_prob + 5
