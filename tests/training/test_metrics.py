import random
from itertools import islice

import pytest

from benchmarks.official import official_scores
from constrained_dpsg import InputError, Sentence, Word, evaluate, read
from constrained_dpsg.formats.text import running_text
from constrained_dpsg.sentence import MultiwordToken
from tests.support import DATA, SAMPLE, from_conllu, needs_data, table


def assert_official(gold, system):
    ours, official = evaluate(gold, system), official_scores(gold, system)
    shared = ours.keys() & official.keys()
    assert shared >= {"Tokens", "Sentences", "Words", "UPOS", "UAS", "LAS", "CLAS"}
    assert {name: ours[name].f1 for name in shared} == pytest.approx(
        {n: official[n] for n in shared}
    )
    return ours


def random_analysis(text, chance):
    """Random sentences, tokens, multiword tokens, trees and graphs over the same characters."""
    sentences = []
    while text:
        sentence = Sentence()
        while text and len(sentence) < chance.randint(1, 8):
            size = chance.randint(1, 3)
            token, text, first = text[:size], text[size:], len(sentence) + 1
            forms = (
                chance.choices("aAb", k=chance.randint(2, 3)) if chance.random() < 0.3 else [token]
            )
            sentence.words += [Word(first + i, form) for i, form in enumerate(forms)]
            if len(forms) > 1:
                sentence.multiword_tokens.append(MultiwordToken(first, len(sentence), token))
        for word in sentence.words:
            labels = ["obl", "obl:in", "det"]
            word.head, word.deprel = chance.randrange(word.id > 1, word.id), chance.choice(labels)
            word.deps = tuple(
                (word.head, label) for label in chance.sample(labels, chance.randint(1, 2))
            )
            word.upos, word.xpos, word.lemma = (
                chance.choice("XY"),
                "x",
                chance.choice(["a", "b", None]),
            )
            word.feats = chance.choice([None, "Case=Nom", "Case=Nom|Typo=Yes"])
        sentences.append(sentence)
    return sentences


@pytest.mark.parametrize("seed", range(5))
def test_equal_to_the_official_scorer_on_random_analyses(seed):
    chance = random.Random(seed)
    text = "".join(chance.choices("ab", k=2000))
    scores = assert_official(random_analysis(text, chance), random_analysis(text, chance))
    assert all(0 < scores[name].f1 < 100 for name in ("LAS", "ELAS", "EULAS", "Lemmas", "UFeats"))


@needs_data
@pytest.mark.parametrize("treebank", ["en_ewt", "fr_sequoia"])
def test_equal_to_the_official_scorer_on_real_output(en_fast, treebank):
    gold = list(islice(read(DATA / "ud" / treebank / "dev.conllu.gz"), 100))
    assert_official(gold, list(en_fast.parse_many([sentence.bare() for sentence in gold])))
    assert_official(gold, list(en_fast.parse_text(running_text(gold))))


def test_graph_scores_pool_arcs_and_count_tops():
    gold, system = list(read(SAMPLE))[3:5], list(read(SAMPLE))[3:5]
    system[0].words[0].deps = ((2, "obj"), (0, "root"))  # of 2:nsubj and 4:nsubj
    scores = evaluate(gold, system)
    assert (scores["UF"], scores["LF"], scores["Exact"]) == ((12, 13, 13), (11, 13, 13), (1, 2, 2))


def test_different_texts_are_refused_at_the_first_difference():
    gold = from_conllu(table("Owls X 2 dep", "hunt X 0 root"))
    with pytest.raises(InputError, match="'hunt' .*:2.*'sleep'"):
        evaluate(gold, from_conllu(table("Owls X 2 dep", "sleep X 0 root")))
