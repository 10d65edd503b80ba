from benchmarks.sentences import made_up_sentences
from constrained_dpsg import Sentence
from constrained_dpsg.models.segmenter import Segmenter
from constrained_dpsg.sentence import MultiwordToken
from constrained_dpsg.training.segmenter import learn_lexicon, train_segmenter


def test_a_treebank_with_no_spacing_still_teaches_where_tokens_end():
    sentences = made_up_sentences(500, 25)
    segmenter = Segmenter(train_segmenter(sentences, sentences[:20], epochs=2, width=16))
    assert segmenter.model
    assert segmenter.sentence("She found them, but nobody watched.").forms == [
        *["She", "found", "them", ",", "but", "nobody", "watched", "."]
    ]


def test_the_lexicon_keeps_abbreviations_whole_and_splits_clitics():
    sentence = Sentence.from_words(["Capt.", "Reed", "’s", "boat", "sank", "."])
    sentence.multiword_tokens.append(MultiwordToken(2, 3, "Reed’s"))
    lexicon = learn_lexicon([sentence] * 11)
    assert lexicon == (["Capt."], ["'s"])
    ((found, _),) = Segmenter(None, lexicon).sentences(["Capt. Moss left."], 500)
    assert found.forms == ["Capt.", "Moss", "left", "."]


def test_the_bundled_tokenizer_splits_any_possessive(en):
    forms = en.model.segmenter.sentence("Ray's and the company’s plans").forms
    assert forms == ["Ray", "'s", "and", "the", "company", "’s", "plans"]
