"""The paper's experiments run from end to end, on a tiny base."""

import pytest

from benchmarks import paper
from constrained_dpsg import InputError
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
