import pytest
from hypothesis import given
from hypothesis import strategies as st

from constrained_dpsg import InputError
from constrained_dpsg.models.segmenter import Segmenter

pieces = st.sampled_from(
    [" ", "\n", "\r\n\r\n", "can’t", "Don't", ". ", "\0", "\u00a0", "\u2028", "#"]
)
texts = st.lists(pieces | st.text(st.characters(exclude_categories=["Cs"]), max_size=6)).map(
    "".join
)


def surfaces(sentences, text):
    spans = dict.fromkeys((word.start, word.end) for s in sentences for word in s.words)
    return [text[start:end] for start, end in spans]


@given(texts)
def test_no_character_is_lost_and_offsets_index_the_text(en, text):
    visible = "".join(text.removeprefix("\ufeff").split())
    for segmenter in (en.model.segmenter, Segmenter()):
        for sentences in (
            [s for s, _ in segmenter.sentences([text], 500)],
            [segmenter.sentence(text)],
        ):
            assert "".join("".join(surfaces(sentences, text)).split()) == visible
            for sentence in sentences:
                sentence.require_writable()


def test_contractions_keep_their_own_characters_and_their_tokens_span(en):
    text = "  We can't row; they won’t  sail."
    sentence = en.model.segmenter.sentence(text)
    assert sentence.forms == ["We", "ca", "n't", "row", ";", "they", "wo", "n’t", "sail", "."]
    assert [token.form for token in sentence.multiword_tokens] == ["can't", "won’t"]
    assert [text[w.start : w.end] for w in sentence.words[6:]] == ["won’t", "won’t", "sail", "."]


def test_a_long_text_splits_alike_however_it_arrives(en_fast):
    text = "Gulls circled the boat. It didn't rain, though. " * 1200 + "\r\n\r\nThe end"
    whole = list(en_fast.split_text(text))
    assert whole == list(en_fast.split_text(text[i : i + 777] for i in range(0, len(text), 777)))
    assert len(whole) == 2401
    assert [s.comment("sent_id") for s in whole if "# newpar" in s.comments] == ["1", "2401"]
    assert "".join(surfaces(whole, text)) == "".join(text.split())


def test_text_with_no_full_stops_is_split(en_fast):
    sentences = list(en_fast.split_text("and then we walked down to the harbour " * 1000))
    assert sum(map(len, sentences)) == 8000
    assert max(map(len, sentences)) <= 500


def test_a_lone_surrogate_is_refused_by_its_offset(en):
    with pytest.raises(InputError, match="offset 7"):
        en.parse("A torn \ud83d glyph")
    with pytest.raises(InputError, match="offset 11"):
        list(en.parse_text("Hi\n\nA torn \ud83d glyph"))
