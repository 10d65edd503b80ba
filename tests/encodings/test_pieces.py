import pytest
from hypothesis import given
from hypothesis import strategies as st

from constrained_dpsg.encodings.pieces import PieceSplitter


@pytest.fixture(scope="module")
def splitter(en):
    own = en.model.generator.splitter
    return PieceSplitter(own.tokenizer_json, own.unknown_id, stand_ins=True)


def test_unknown_characters_are_told_apart(splitter):
    forms = ["mañana", "{", "}", "<", "😀", "Москва", "東京", "~", "\\"]
    pieces = [splitter.word(form) for form in forms]
    assert len(set(pieces)) == len(forms)
    assert not any(splitter.unknown_id in own for own in pieces)
    assert splitter.word("👍🏽") == splitter.word(":)")


def test_a_script_read_through_stand_ins_still_counts_as_unknown(splitter):
    assert splitter.unknown_share(["東京", "Tokyo"]) == 0.5


@given(st.lists(st.sampled_from(["</s>", "＜", "<extra_id_0>", "≺"]) | st.text(max_size=3)))
def test_stand_ins_never_spell_a_control_token_or_nothing(splitter, parts):
    pieces = splitter.word("".join(parts))
    assert pieces
    assert not splitter.holds_control(pieces)
