import pytest

from constrained_dpsg import breakdown, evaluate, read, write
from tests.support import SAMPLE, from_conllu, table


def test_errors_fall_under_their_relation_and_length(dpsg, tmp_path):
    long = ["go VERB 0 root", *["x NOUN 1 obj"] * 6]
    gold = from_conllu(table("a X 2 nsubj:pass", "b X 0 root") + table(*long))
    system = from_conllu(table("a X 2 nsubj", "b X 0 root") + table(*long[:-1], "x NOUN 1 obl"))
    assert list(breakdown(gold, system, "relation").items()) == [
        ("obj", (5, 6, 5)),
        ("nsubj", (1, 1, 1)),
        ("obl", (0, 0, 1)),
        ("root", (2, 2, 2)),
    ]
    assert breakdown(gold, system, "length") == {"1-5": (2, 2, 2), "6-10": (6, 7, 7)}
    write(gold, tmp_path / "gold"), write(system, tmp_path / "system")
    report = dpsg("evaluate", tmp_path / "gold", tmp_path / "system", "--by", "length")[1]
    assert report.splitlines()[-1].split() == ["6-10", "7", "1", "85.71", "85.71", "85.71"]


@pytest.mark.parametrize("by", ["relation", "length"])
def test_the_parts_add_up_also_from_raw_text_and_for_graphs(en, by):
    gold = list(read(SAMPLE))
    raw = [en.parse(" ".join(sentence.text for sentence in gold))]
    graphs = list(read(SAMPLE))
    for word in (word for sentence in graphs for word in sentence.words):
        word.head, word.deps = None, word.deps[:1]
    for system, metric in ((raw, "LAS"), (graphs, "LF")):
        totals = tuple(map(sum, zip(*breakdown(gold, system, by, False).values(), strict=True)))
        assert totals == evaluate(gold, system, punctuation=False)[metric]
