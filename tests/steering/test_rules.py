import random
from itertools import islice

import numpy as np
import pytest

from benchmarks.official import as_document, validator_errors
from benchmarks.steering import refused_gold_trees
from constrained_dpsg import InputError, read
from constrained_dpsg.decoding.search import Search, search
from constrained_dpsg.encodings.decisions import Inventory
from constrained_dpsg.encodings.dpsg import Dpsg
from constrained_dpsg.steering import cells
from constrained_dpsg.steering.breaches import sentence_breaches
from constrained_dpsg.steering.machine import Grammar
from constrained_dpsg.steering.rules import Rules
from constrained_dpsg.structures import STRUCTURES
from tests.support import (
    DATA,
    RandomScorer,
    blank_sentence,
    from_conllu,
    needs_data,
    table,
)

UD = Rules.load("ud")
RELATIONS = sorted(UD.rules[0].word.not_relations - {"root"})
TAGS = sorted(UD.rules[1].word.not_upos)


def random_tree(chance):
    sentence = blank_sentence(chance.randint(2, 7))
    labels = [*chance.sample(RELATIONS, 2), "dep", "punct", chance.choice(["nsubj:outer", "obl"])]
    attached = []
    for word in chance.sample(sentence.words, len(sentence)):
        word.head = chance.choice(attached or [0])
        word.deprel = chance.choice(labels) if attached else "root"
        word.upos = (
            "PUNCT" if word.deprel == "punct" and chance.random() < 0.9 else chance.choice(TAGS)
        )
        word.feats = chance.choice(
            [None] * 4 + ["ExtPos=ADV", "Polarity=Neg", "Poss=Yes", "Typo=Yes"]
        )
        attached.append(word.id)
    sentence.words[chance.randrange(len(sentence))].feats = "Number=Sing"
    return sentence


def test_random_trees_break_the_rules_just_when_the_validator_fails_them():
    chance = random.Random(0)
    sentences = [random_tree(chance) for _ in range(3000)]
    errors = validator_errors(as_document(sentences))
    failing = {int(number) for number, _ in errors}
    assert 300 < len(failing) < 2700
    for number, sentence in enumerate(sentences, 1):
        assert bool(sentence_breaches(UD, sentence)) == (number in failing), sentence.to_conllu()
    found = {breach.name for sentence in sentences for breach in sentence_breaches(UD, sentence)}
    assert {name for _, name in errors} <= found


@pytest.mark.parametrize("how", [Search(), Search(3), Search(2, seed=1)])
def test_random_scores_give_no_validator_error(how):
    inventory = Inventory(["root"], RELATIONS, [*TAGS, "ADP|ExtPos=ADV"])
    sentences = [blank_sentence(length) for length in [*range(1, 16), 40]]
    machine = Grammar(Dpsg(inventory), STRUCTURES["tree"], UD).machine(sentences)
    for sentence, found in zip(sentences, search(machine, RandomScorer(0), how), strict=True):
        cells.fill(sentence, found.parses[-1].units, inventory, False, UD)
    assert len({word.deprel for sentence in sentences for word in sentence.words}) > 20
    assert validator_errors(as_document(sentences)) == []


@needs_data
def test_gold_trees_replay_through_the_masks(en):
    gold = list(islice(read(DATA / "ud/en_ewt/train.conllu.gz"), 200))
    assert refused_gold_trees(en, gold) == []


def test_a_tree_that_breaks_a_rule_does_not_replay(en):
    gold = from_conllu(table("Owls NOUN 3 nsubj", "bats NOUN 3 nsubj", "hunt VERB 0 root"))
    assert refused_gold_trees(en, gold) == gold


def test_a_scheme_of_ones_own(tmp_path):
    path = tmp_path / "own.toml"
    path.write_text('[[forbid]]\nname = "head-final"\nhead_is = ["left"]\n')
    inventory = Inventory(["top"], ["mod"])
    machine = Grammar(Dpsg(inventory), STRUCTURES["tree"], Rules.load(path)).machine(
        [blank_sentence(9)]
    )
    (found,) = search(machine, RandomScorer(0), Search())
    heads = np.array([unit.head for unit in found.parses[0].units])
    assert heads[-1] == 0
    assert (heads[:-1] > np.arange(1, 9)).all()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[forbid]", "line 1"),
        ("[[forbid]]\nword.relations = ['a']", "no name"),
        ("[[forbid]]\nname = 'x'\nword.relation = ['a']", "unknown key 'relation'"),
        ("[[forbid]]\nname = 'x'\nword.tags = 'NOUN'", "list of strings"),
        ("[[forbid]]\nname = 'x'\nhead_is = ['up']", "head_is"),
        ("forbid = 3", "not a rules file"),
    ],
)
def test_a_bad_rules_file_gets_its_reason(text, message):
    with pytest.raises(InputError, match=message):
        Rules.parse(text)
