import pytest

from constrained_dpsg import DpsgWarning, InputError, evaluate, read, write
from tests.support import SAMPLE

PTB = (
    "1\tOwls\t_\tNOUN\tNNS\t_\t2\tnsubj\t2\tsbj\n"
    "2\thunt\t_\tVERB\tVBP\t_\t0\troot\t_\t_\n"
    "3\t$\t_\tSYM\t$\t_\t2\tdobj\t_\t_\n"
    "4\t.\t_\t.\t.\t_\t2\tpunct\t_\t_\n\n"
)


@pytest.fixture
def ptb(tmp_path):
    (tmp_path / "wsj.conllx").write_text(PTB, "utf-8")
    return tmp_path / "wsj.conllx"


def test_a_file_is_a_tree_and_comes_back_the_same(ptb, tmp_path):
    (sentence,) = read(ptb)
    assert (sentence.tree[0], sentence.enhanced, sentence.words[0].xpos) == (
        (2, 1, "nsubj"),
        [],
        "NNS",
    )
    write([sentence], tmp_path / "out.conllx")
    assert (tmp_path / "out.conllx").read_text("utf-8") == PTB


def test_eight_columns_are_enough(ptb):
    (full,) = read(ptb)
    ptb.write_text("\n".join(" ".join(line.split()[:8]) for line in PTB.splitlines()))
    assert next(read(ptb)).tree == full.tree


def test_conllu_is_not_mistaken_for_it():
    with pytest.raises(InputError, match="CoNLL-U"):
        list(read(SAMPLE, "conllx"))


def test_scoring_without_punctuation(ptb, dpsg, tmp_path):
    (gold,), (system,) = read(ptb), read(ptb)
    system.words[2].head = system.words[3].head = 1
    assert evaluate([gold], [system])["LAS"] == (2, 4, 4)
    assert evaluate([gold], [system], punctuation=False)["LAS"] == (2, 3, 3)
    write([system], tmp_path / "system.conllx")
    assert "66.67" in dpsg("evaluate", ptb, tmp_path / "system.conllx", "--no-punct")[1]


def test_check_takes_it_as_a_tree(ptb, dpsg):
    assert dpsg("check", ptb)[:2] == (0, "1 of 1 sentences are legal\n")


def test_tags_of_another_scheme_leave_the_parse_alone(en):
    plain = en.parse("The old keeper painted a very small boat.")
    tagged = plain.bare()
    for word, tag in zip(tagged.words, "DT JJ NN VBD DT RB JJ NN .".split(), strict=True):  # noqa: SIM905
        word.upos = tag
    with pytest.warns(DpsgWarning, match="without the rules"):
        parse = en.parse(tagged)
    assert (parse.arcs, parse.words[0].upos) == (plain.arcs, "DT")
