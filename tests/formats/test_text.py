from constrained_dpsg import read
from constrained_dpsg.formats.text import running_text, split_at_spaces
from tests.support import SAMPLE


def test_words_split_at_any_space_but_a_no_break_one_in_a_number():
    line = "It\u00a0costs\t 12\u00a0500  crowns\r\n"
    assert split_at_spaces(line).forms == ["It", "costs", "12\u00a0500", "crowns"]


def test_tokens_spell_their_sentences_text():
    sentences = list(read(SAMPLE))
    assert running_text(sentences).strip() == " ".join(sentence.text for sentence in sentences)
