"""The two papers' experiments run from end to end, on a tiny base."""

import pytest

from benchmarks import encodings, paper, soak
from benchmarks.rigged import Anything
from constrained_dpsg import InputError
from constrained_dpsg.encodings.dpsg import Dpsg
from constrained_dpsg.steering.machine import Grammar
from constrained_dpsg.structures import STRUCTURES
from tests.support import SAMPLE


def test_the_papers_experiments(base_of, tmp_path, capsys):
    def run(experiment, *more, minutes=0.001):
        corpus = ["--train", SAMPLE, "--test", SAMPLE, "--work", tmp_path, "--every", 9]
        budget = ["--preset", "small", "--minutes", minutes, "--base", base_of("bart")]
        paper.main([experiment, *map(str, [*corpus, *budget, *more])])
        return [line for line in capsys.readouterr().out.splitlines() if str(SAMPLE) in line]

    assert len(run("variants", "--only", "dpsg", "prufer")) == 2
    off, on = run("legality")
    assert off.endswith("| 0.00 | 0.00 |") and on.endswith("| 100.00 | 100.00 |")
    assert len(run("domain", "--unlabelled", SAMPLE)) == 2
    assert len(run("few-shot", "--source", SAMPLE)) == len(paper.SHOTS)
    assert "from a tree parser" in (tmp_path / "few-shot.svg").read_text("utf-8")
    with pytest.raises(InputError, match="other data or settings"):
        run("main", minutes=0.002)


@pytest.mark.filterwarnings("ignore:.*do not fit")
def test_the_posters_experiments(tiny_base, tmp_path, capsys):
    encodings.main(["coverage", str(SAMPLE)])
    assert "| 6k-bit, k = 4 | 100.00 | 100.00 |" in capsys.readouterr().out
    corpus = ["--train", SAMPLE, "--test", SAMPLE, "--work", tmp_path, "--base", tiny_base]
    encodings.main(["parsers", *map(str, corpus), "--minutes", "0.001", "--only", "relative"])
    repaired, constrained = (row.split(" | ") for row in capsys.readouterr().out.splitlines()[2:4])
    assert repaired[5] != "100.00"
    assert constrained[5:7] == ["100.00", "100.00"]
    assert "relative" in (tmp_path / "encodings.svg").read_text("utf-8")


def test_a_short_soak_passes_and_would_see_an_illegal_parse(capsys):
    assert soak.main(["--sentences", "100", "--longest", "9"]) == 0
    assert "6k-bit, k = 3; rooted" in capsys.readouterr().out
    lax = type("Lax", (Anything,), {"definition": STRUCTURES["dag"].definition})
    combination = soak.Combination("lax", Grammar(Dpsg(soak.UNTAGGED, True), lax))
    assert soak.soak(combination, 16, 9, 0)["illegal"] > 0
