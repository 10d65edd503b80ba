from hypothesis import given
from hypothesis import strategies as st

from constrained_dpsg.encodings.decisions import UNKNOWN
from constrained_dpsg.models.lemmas import CASINGS, Edits, learn_edits

words = st.text("abİßA -", min_size=1, max_size=6).filter(lambda text: text == text.strip())


def lemmas(edits, form):
    return {edits.edited(form, edit) for edit in edits.candidates(form)}


@given(st.lists(st.tuples(words, words), min_size=1, max_size=8))
def test_every_pair_has_an_edit_that_fits_its_form(pairs):
    edits = Edits(learn_edits(pairs))
    for form, lemma in pairs:
        edit, casing = edits.choices(form, lemma)
        assert edit in edits.candidates(form)
        assert casing != UNKNOWN or lemma != lemma.lower() or "İ" in form
        assert casing == UNKNOWN or edits.lemma(form, edit, casing) == lemma


@given(st.lists(st.tuples(words, words), max_size=8), words)
def test_any_choice_gives_a_lemma_that_a_file_can_hold(pairs, form):
    edits = Edits(learn_edits(pairs))
    assert form in lemmas(edits, form)
    for edit in edits.candidates(form):
        for casing in range(len(CASINGS)):
            lemma = edits.lemma(form, edit, casing)
            assert lemma == lemma.strip() != ""


def test_an_edit_generalises_only_if_several_forms_need_it():
    pairs = [("gemacht", "machen"), ("gesagt", "sagen"), ("teh", "the"), ("mice", "mouse")]
    edits = Edits(learn_edits(pairs))
    assert lemmas(edits, "gelacht") == {"gelacht", "lachen"}
    assert lemmas(edits, "Mice") == {"Mice", "mouse"}
    assert lemmas(edits, "pumice") == {"pumice"}
