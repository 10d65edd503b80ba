import pytest
import spacy
from spacy import displacy
from spacy.matcher import DependencyMatcher
from spacy.tokens import Doc

import constrained_dpsg.spacy_component  # noqa: F401  (a checkout has no entry point)


@pytest.fixture(scope="module")
def nlp():
    nlp = spacy.blank("en")
    nlp.add_pipe("dpsg")
    return nlp


def test_the_matcher_and_displacy_work(nlp):
    doc = nlp("Haag plays Elianti.  The owls don't\nhunt mice.")
    assert [sentence.root.text for sentence in doc.sents] == ["plays", "hunt"]
    matcher = DependencyMatcher(nlp.vocab)
    verb = {"RIGHT_ID": "verb", "RIGHT_ATTRS": {"POS": "VERB"}}
    object_ = {"LEFT_ID": "verb", "REL_OP": ">", "RIGHT_ID": "o", "RIGHT_ATTRS": {"DEP": "obj"}}
    matcher.add("objects", [[verb, object_]])
    assert [doc[match[1]].text for _, match in matcher(doc)] == ["Elianti", "mice"]
    assert "nsubj" in displacy.render(doc, jupyter=False)
    assert 0.5 < Doc(nlp.vocab).from_bytes(doc.to_bytes())[2]._.dpsg_confidence <= 1


def test_spaces_and_empty_documents_in_a_batch(nlp):
    texts = ["", " \n ", "\n\nOwls hunt.\n\n\tBats do too. ", "Hi"]
    docs = list(nlp.pipe(texts))
    assert [doc.text for doc in docs] == texts
    assert [[each.text.strip() for each in doc.sents] for doc in docs] == [
        [],
        [""],
        ["Owls hunt.", "Bats do too."],
        ["Hi"],
    ]


def test_given_sentence_boundaries_stand(nlp):
    doc = Doc(nlp.vocab, ["Owls", "hunt", "bats", "fly"], sent_starts=[True, False, True, False])
    assert [each.text for each in nlp(doc).sents] == ["Owls hunt", "bats fly"]
