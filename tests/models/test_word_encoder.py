from hypothesis import given
from hypothesis import strategies as st

from constrained_dpsg.models.encoder_inputs import encoder_inputs

forms = st.sampled_from(
    ["a", "Elianti", "antidisestablishmentarianisms", "</s>", "\u200b", "<extra_id_0>"]
)


@given(
    st.lists(st.lists(forms, min_size=1, max_size=40), min_size=1, max_size=3), st.integers(12, 60)
)
def test_every_word_finds_its_own_pieces_in_some_window(en, sentences, window):
    splitter = en.model.generator.splitter
    inputs = encoder_inputs(sentences, splitter, window)
    assert inputs["input_ids"].shape[-1] <= window
    for ids, edges, words in zip(inputs["input_ids"], inputs["word_edges"], sentences, strict=True):
        found = [tuple(ids.flatten()[first : last + 1].tolist()) for first, last in edges]
        assert found[: len(words) + 1] == [(1,), *map(splitter.word, words)]


@given(st.text(min_size=1) | forms | st.sampled_from(["<pad>", "x</s>y", "\u2581", "\ufeff"]))
def test_a_word_gives_some_pieces_and_no_control_token(en, form):
    pieces = en.model.generator.splitter.word(form)
    assert 1 <= len(pieces) <= 6
    assert all(2 <= piece < 32000 for piece in pieces)
