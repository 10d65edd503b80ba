"""Walking a parse, and its records."""

import json

import pytest

from constrained_dpsg import InputError, read, write
from tests.support import SAMPLE, from_conllu, table


def forms(words):
    return " ".join(word.form for word in words)


def test_walking_a_tree_and_a_cyclic_graph():
    (sentence,) = from_conllu(
        table("the DET 2 det", "owl NOUN 0 root", "that PRON 4 nsubj", "hunts VERB 2 acl")
    )
    owl = sentence.words[1]
    assert (forms(sentence.children(owl)), sentence.children(0)) == ("the hunts", [owl])
    assert forms(sentence.subtree(4)) == "that hunts"
    assert (sentence.head_of(4), sentence.head_of(owl)) == (owl, None)
    for word in sentence.words:
        word.deps, word.head = ((word.head, word.deprel),), None
    owl.deps += ((4, "nsubj"),)
    assert sentence.enhanced_heads(owl) == [(None, "root"), (sentence.words[3], "nsubj")]
    assert sentence.subtree(4) == sentence.words
    with pytest.raises(InputError, match="no word -1"):
        sentence.children(-1)


def test_json_lines_have_a_flat_record_for_each_word(tmp_path):
    sentences = list(read(SAMPLE))
    write(sentences, tmp_path / "words.jsonl")
    rows = list(map(json.loads, (tmp_path / "words.jsonl").read_text().splitlines()))
    assert [(row["sentence"], row["form"], row["head"]) for row in rows] == [
        (number, word.form, word.head) for number, s in enumerate(sentences, 1) for word in s.words
    ]
    assert rows[0] == {"sentence": 1, **sentences[0].to_records()[0]}
    assert rows[0]["deps"] == [{"head": 2, "deprel": sentences[0].words[0].deps[0][1]}]
