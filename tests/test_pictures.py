"""Arc diagrams, and `dpsg show`."""

from xml.etree import ElementTree

import pytest

from constrained_dpsg import InputError, Sentence, read, write
from tests.support import SAMPLE, from_conllu, table

SVG = "{http://www.w3.org/2000/svg}"
AWKWARD = ["<script>alert(1)</script>", "&amp;", '"><x', "\x1b[31m", "a\u202eb", "\x00"]


def owls():
    return from_conllu(
        table("Owls NOUN 2 nsubj", "hunt VERB 0 root", "grey ADJ 4 amod", "mice NOUN 2 obj")
    )[0]


def places(svg):
    texts = ElementTree.fromstring(svg).iter(SVG + "text")
    return {text.text: (float(text.get("x")), float(text.get("y"))) for text in texts}


def kinds(svg):
    return sorted(group.get("class") for group in ElementTree.fromstring(svg).iter(SVG + "g"))


def test_the_terminal_picture():
    sentence = owls()
    sentence.words[3].confidence, sentence.words[2].deps = 0.5, ((2, "xcomp"),)
    assert sentence.draw() == (
        "  ┌▶ nsubj     1 NOUN Owls\n"
        "─┬┴▶ root      2 VERB hunt\n"
        " │┌▶ amod      3 ADJ  grey  +2:xcomp\n"
        " └┴▶ obj? 0.50 4 NOUN mice\n"
    )


def test_the_tree_is_above_the_words_and_the_graphs_additions_below():
    sentence = owls()
    sentence.words[0].misc, sentence.words[2].deps = (
        "ArcConfidence=0.3",
        ((2, "xcomp"), (4, "amod")),
    )
    at = places(sentence.to_svg())
    assert at["root"][1] < at["obj"][1] < at["amod"][1] < at["grey"][1] < at["xcomp"][1]
    assert at["Owls"][0] < at["nsubj 0.30"][0] < at["hunt"][0]
    assert kinds(sentence.to_svg()) == ["enhanced", "plain", "plain", "plain", "unsure"]


def test_differences_from_gold():
    sentence = owls()
    sentence.words[2].head = 2
    assert kinds(sentence.to_svg(owls())) == ["missed", "plain", "plain", "plain", "wrong"]
    assert "amod ✗ 3 ADJ  grey  gold 4:amod" in sentence.draw(owls())
    with pytest.raises(InputError, match="differ in their words"):
        sentence.to_svg(Sentence.from_words("abcd"))


def test_right_to_left_words_run_leftwards():
    at = places(Sentence.from_words(["שלום", "עולם", "TV"]).to_svg())
    assert at["שלום"][0] > at["עולם"][0] > at["TV"][0]


def test_text_stays_text(dpsg, tmp_path):
    sentence = Sentence.from_words(AWKWARD)
    sentence.comments = ["# sent_id = <i>", "# text = </p><img src=x>"]
    for word in sentence.words:
        word.head, word.deprel, word.upos = word.id - 1, "<b>", "<u>"
    assert {*AWKWARD[:3], "\\x1b[31m", "a\\u202eb", "<b>"} <= places(sentence.to_svg()).keys()
    assert not {"\x1b", "\u202e", "\x00"} & set(sentence.draw())
    write([sentence], tmp_path / "<a>.conllu")
    page = dpsg("show", tmp_path / "<a>.conllu")[1]
    for markup in ("<script", "<img", "<i>", "<b>", "<u>", "<a>"):
        assert markup not in page + sentence._repr_html_()


@pytest.mark.parametrize("heads", [(), (None,), (1, 1), (2, 1), (0, 0)])
def test_illegal_and_unparsed_sentences_are_drawn_too(heads):
    sentence = Sentence.from_words("ab"[: len(heads)])
    for word, head in zip(sentence.words, heads, strict=True):
        word.head = head
    assert len(kinds(sentence.to_svg())) == len(sentence.arcs)
    assert sentence.draw().count("\n") == len(heads)


def test_the_command_marks_differences(dpsg, tmp_path):
    system = list(read(SAMPLE))
    system[1].words[0].deprel = "dep"
    write(system, tmp_path / "system.conllu")
    status, page, _ = dpsg("show", tmp_path / "system.conllu", "--gold", SAMPLE)
    assert (status, page.count("<svg"), page.count('class="differs"')) == (0, len(system), 1)
    assert (
        "1 word differs"
        in dpsg("show", tmp_path / "system.conllu", "--gold", SAMPLE, "--to", "text")[1]
    )
    write(system[:1], tmp_path / "one.conllu")
    assert "number of sentences" in dpsg("show", tmp_path / "one.conllu", "--gold", SAMPLE)[2]
    assert "exactly one sentence" in dpsg("show", SAMPLE, "--to", "svg")[2]
    dpsg("show", tmp_path / "one.conllu", "-o", tmp_path / "one.svg")
    assert (tmp_path / "one.svg").read_text("utf-8") == system[0].to_svg()
