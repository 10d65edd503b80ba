import subprocess
import sys
from dataclasses import replace
from itertools import count, islice

import networkx as nx
import pytest

from benchmarks.sentences import made_up_sentences
from constrained_dpsg import ConstrainedParser, DpsgWarning, InputError, Sentence
from constrained_dpsg.steering.breaches import sentence_breaches
from constrained_dpsg.structures import STRUCTURES
from tests.support import faults, from_conllu, table

HERON = ["The", "heron", "watched", "the", "pond", "."]


def test_the_papers_example(en):
    sentence = en.parse("Ms. Haag plays Elianti.")
    assert sentence.forms == ["Ms.", "Haag", "plays", "Elianti", "."]
    assert sentence.arcs[2:] == [(0, 3, "root"), (3, 4, "obj"), (3, 5, "punct")]
    assert (sentence.words[3].upos, sentence.words[3].start, sentence.words[3].end) == (
        "PROPN",
        15,
        22,
    )
    assert nx.is_arborescence(sentence.to_networkx())


def test_importing_and_light_commands_load_no_torch():
    code = "import sys, constrained_dpsg.cli; print({'torch', 'transformers'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_empty_input_keeps_its_slot(en):
    parses = list(en.parse_many(["", HERON, " \n", []]))
    assert [len(parse) for parse in parses] == [0, 6, 0, 0]
    assert parses[0].to_conllu() == ""
    assert list(en.parse_text("\n \n")) == list(en.parse_many([])) == []


@pytest.mark.parametrize("word", ["", "  ", "one\ttwo", "three\nfour", "\ud83d", None])
def test_a_word_that_no_file_could_hold_is_named(en, word):
    with pytest.raises(InputError, match="word 2"):
        en.parse(["Kettles", word, "whistle"])


@pytest.mark.parametrize(
    "words",
    [
        ["The", "oven", "beeped", ".", "Nobody", "moved", ".", "It", "burned", "."],
        ["A", "fine", "kettle", "to", "own", "but", "sadly", "the", "cheap", "one", "leaks"],
        ["He", "gave", "the", "cook", "the", "pan", "the", "lid"],
        ["El", "niño", "vive", "aquí"],
        ["Rain", "\u200b", "fell", "\u200d", "\ufeff"],
        ["A", "\ufb01ne", "½", "day", "…", "cafe\u0301"],
        ["Type", "</s>", "or", "<pad>", "or", "<unk>", "<extra_id_0>"],
        ["#", "root", "0", "[", "]", "_", "1-2", "|", "[SPT]"],
        ["It", "weighs", "12 500", "tons"],
        ["?", "!", "?"],
    ],
)
def test_awkward_words_come_back_in_one_valid_tree(en, words):
    parse = en.parse(words)
    assert not faults(parse) + sentence_breaches(en.model.rules, parse)
    (reread,) = from_conllu(parse.to_conllu())
    assert (reread.forms, reread.arcs) == (words, parse.arcs)


@pytest.mark.parametrize(
    "text",
    [
        "?!?!?",
        "The fog—so they say—lifts at “ten”…",
        "The water\u00admill \u200cturns\u0007 \u0000slowly",
        "Gulls circled.\nBoats\treturned.\r\n\r\nRain came.\t",
        "   Moss  grows   slowly. ",
        "\ufeff Frost settled.\r\n",
        pytest.param("Zm9v" * 25_000, id="giant"),
    ],
)
def test_awkward_text_keeps_its_characters_and_offsets(en, text):
    for parses in ([en.parse(text)], list(en.parse_text(text))):
        words = [word for parse in parses for word in parse.words]
        assert [text[word.start : word.end] for word in words] == [word.form for word in words]
        assert "".join(word.form for word in words) == "".join(text.lstrip("\ufeff").split())
        assert all(parse.words and not faults(parse) for parse in parses)
        assert len(from_conllu("".join(parse.to_conllu() for parse in parses))) == len(parses)


def test_no_final_punctuation(en):
    last = en.parse("the bus leaves at dawn").words[-1]
    assert (last.form, last.deprel) == ("dawn", "obl")


def test_an_unreadable_script_parses_with_a_warning(en):
    with pytest.warns(DpsgWarning, match="cannot read"):
        assert not faults(en.parse(["犬", "が", "走る"]))


def test_the_longest_sentence_parses_and_leaves_its_neighbours_alone(en):
    others = made_up_sentences(30, 40)
    first, longest, *rest, last = en.parse_many([HERON, ["very"] * 2000, *others, HERON])
    assert len(longest) == 2000
    assert not faults(longest) + sentence_breaches(en.model.rules, longest)
    assert first.arcs == last.arcs == en.parse(HERON).arcs
    assert [parse.to_conllu() for parse in rest] == [en.parse(s).to_conllu() for s in others]


def test_the_rules_leave_a_long_sentence_its_parse(en):
    words = [form for sentence in made_up_sentences(100, 25) for form in sentence.forms]
    lawless = ConstrainedParser(replace(en.model, rules=None)).parse(words)
    parse = en.parse(words)
    assert len(words) > 600
    assert sentence_breaches(en.model.rules, lawless)
    assert not sentence_breaches(en.model.rules, parse)
    assert len(set(parse.arcs) & set(lawless.arcs)) > 0.85 * len(words)


@pytest.mark.parametrize("sentence", [["very"] * 2001, "very " * 2001], ids=["words", "string"])
def test_a_longer_one_is_refused_by_name(en, sentence):
    with pytest.raises(InputError, match="very very.*limit of 2,000 words"):
        en.parse(sentence)


def test_parse_many_is_lazy_and_refuses_a_bare_string(en):
    endless = (["Boat", str(number)] for number in count())
    assert [parse.forms[1] for parse in islice(en.parse_many(endless), 3)] == ["0", "1", "2"]
    with pytest.raises(InputError, match="parse_text"):
        en.parse_many("Owls hunt.")
    with pytest.raises(InputError, match="parse_many"):
        en.parse_text(["She runs", "He walks"])
    with pytest.raises(InputError, match="differ in number"):
        list(en.parse_many([HERON, HERON], [None]))


def test_given_tags_stay_and_the_given_sentence_is_untouched(en):
    text = table("Owls PROPN 2 dep Number=Plur", "hunt _ 1 dep", "mice OWN 9 _")
    (given,) = from_conllu(text)
    with pytest.warns(DpsgWarning, match="unknown-upos"):
        parse = en.parse(given)
    assert given.to_conllu() == text
    assert [word.upos for word in parse.words] == ["PROPN", "VERB", "OWN"]
    assert (parse.words[0].feats, parse.words[0].deprel) == ("Number=Plur", "nsubj")
    assert en.parse(given, retag=True).words[2].upos == "NOUN"


@pytest.mark.parametrize("structure", [*STRUCTURES, "networkx:tree"])
@pytest.mark.parametrize("layers", ["tree", "graph"])
def test_any_structure_can_be_asked_of_any_model(trained, layers, structure):
    parser = ConstrainedParser.from_pretrained(trained(layers=layers), structure=structure)
    for parse in parser.parse_many([Sentence(), *made_up_sentences(6, 12)]):
        assert not faults(parse, structure)


def test_the_networkx_version_gives_the_same_parses(trained):
    fast, plain = (
        ConstrainedParser.from_pretrained(trained(layers="tree,graph"), structure=name, rules=False)
        for name in ("projective,rooted", "networkx:projective,networkx:rooted")
    )
    assert fast.parse(HERON) == plain.parse(HERON)
