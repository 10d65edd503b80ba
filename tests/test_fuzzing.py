"""Any input gives a result or a DpsgError. Inputs are valid ones, cut up and spliced."""

import os
import re
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from constrained_dpsg import DpsgError, codec, read
from constrained_dpsg.encodings.codecs import ENCODINGS
from constrained_dpsg.formats import encoded, tables
from constrained_dpsg.steering.breaches import sentence_breaches
from constrained_dpsg.steering.rules import GRAMMARS, Rules
from tests.support import SAMPLE

fuzzing = settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", 40)))
SENTENCES = list(read(SAMPLE))[2:5]
SPARE_PARTS = [
    *("", " ", "\t", "\n", "\n\n", "_", "0", "-1", "99", "9" * 5000, "٣", "²", "1-2", "1.1", "0:"),
    *("|", "=", ":", "#", "%", "%FF", "[", "]", "(", ")", "{", "*", "<", ">", "/", "\\", '"', "+"),
    *("[SPT]", "[NO]", "[" * 3000, "{a=" * 3000, "(" * 3000, "a{99999999999}", "\0", "\u2028"),
]


@st.composite
def damaged(draw, text):
    parts = re.findall(r"\w+|\W", text)
    for _ in range(draw(st.integers(1, 4))):
        at, size = draw(st.integers(0, len(parts))), draw(st.sampled_from([0, 1, 1, 2, 20]))
        parts[at : at + size] = [draw(st.sampled_from(SPARE_PARTS + parts[:40]))]
    return "".join(parts)


@pytest.mark.parametrize("name", tables.FORMATS)
@fuzzing
@given(data=st.data())
def test_what_a_reader_accepts_is_written_and_read_back_the_same(name, data):
    format = tables.FORMATS[name]
    text = data.draw(damaged("".join(map(format.format_sentence, SENTENCES))))
    try:
        sentences = list(format.read(text.split("\n"), "in"))
        written = "".join(map(format.format_sentence, sentences))
    except DpsgError as error:
        assert re.match(r"in:\d+: ", str(error))
        return
    again = list(format.read(written.split("\n"), "out"))
    assert [(s.forms, s.arcs) for s in again] == [(s.forms, s.arcs) for s in sentences]
    for sentence in sentences:
        for target in tables.OUTPUT_FORMATS:
            with suppress(DpsgError):
                tables.formatted(sentence, 1, target)


@pytest.mark.parametrize("name", ENCODINGS)
@fuzzing
@given(data=st.data())
def test_an_inverse_gives_arcs_between_the_words(name, data):
    sentence = data.draw(st.sampled_from(SENTENCES))
    text = data.draw(damaged(codec(name).serialize(sentence.forms, sentence.tree)))
    with suppress(DpsgError):
        for head, word, _ in codec(name).deserialize(sentence.forms, text):
            assert 0 <= head <= len(sentence) and 0 < word <= len(sentence)


@fuzzing
@given(
    damaged("# a = b\n1\tOwls\t<\tnsubj\n2\thunt\t\\>\troot\n\n") | damaged("# c\na b\ta [x] 2\n")
)
def test_encoded_files_give_words(text):
    for reader in (encoded.read_labels, encoded.read_strings):
        with suppress(DpsgError):
            assert all(each.sentence.words for each in reader(text.split("\n"), "in"))


RULES = re.sub(r"(?m)^#.*\n", "", (GRAMMARS / "ud.toml").read_text("utf-8"))


@fuzzing
@given(damaged("\n\n".join(RULES.split("\n\n")[:6])))
def test_rules_that_load_can_judge_a_tree(text):
    with suppress(DpsgError):
        breaches = sentence_breaches(Rules.parse(text), SENTENCES[0])
        assert all(0 < breach.word <= len(SENTENCES[0]) for breach in breaches)


@pytest.mark.parametrize(
    "text",
    ["a = " + "[" * 3000, "label_pattern = 'a{99999999999}'", f"label_pattern = '{'(' * 3000}'"],
    ids=["nested", "repeat", "groups"],
)
def test_rules_that_overwhelm_a_library(text):
    with pytest.raises(DpsgError, match="not a rules file"):
        Rules.parse(text)
