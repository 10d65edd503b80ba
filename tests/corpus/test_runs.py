"""`dpsg parse` on many files, past bad sentences, and after a failure."""

import errno
import gzip
import shutil

import pytest
from filelock import FileLock

from constrained_dpsg import read
from constrained_dpsg.corpus import journal, paths, run
from constrained_dpsg.models.folder import BUNDLED
from constrained_dpsg.models.storage import Model
from tests.support import SAMPLE, from_conllu, table

PROSE = "Owls hunt mice. Gulls cry at dawn.\n\nThe ferry can't leave. "


@pytest.fixture(autouse=True)
def quick(en_fast, monkeypatch, tmp_path):
    load = Model.load
    monkeypatch.setattr(
        Model, "load", lambda n, *a, **k: en_fast.model if n == "en" else load(n, *a, **k)
    )
    monkeypatch.setattr(run, "LEG_WORDS", 12)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def corpus(tmp_path):
    (tmp_path / "in/sub").mkdir(parents=True)
    (tmp_path / "in/a.txt").write_text(PROSE * 3)
    (tmp_path / "in/empty.txt").write_text("")
    (tmp_path / "in/.hidden").write_bytes(b"\xff")
    (tmp_path / "in/sub/b.conllu").write_text(SAMPLE.read_text() + "1\tbroken\n\n")
    (tmp_path / "in/sub/c.txt.gz").write_bytes(gzip.compress(PROSE.encode() * 2))
    return ["parse", "in", "--on-error", "skip"]


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def fail_at(monkeypatch, write, error):
    """Returns what is written from now on."""
    real, written = journal._Journal.write, []

    def failing(self, text):
        written.append(text)
        real(self, text[:9] if len(written) == write else text)
        if len(written) == write:
            raise error

    monkeypatch.setattr(journal._Journal, "write", failing)
    return written


def test_a_folder_gives_a_file_for_each_or_one_for_all(dpsg, corpus, tmp_path):
    assert dpsg(*corpus, "-o", "out")[0] == dpsg(*corpus, "-o", "all.conllu")[0] == 0
    names = ["a.conllu", "empty.conllu", "sub/b.conllu", "sub/c.conllu.gz"]
    assert set(contents(tmp_path / "out")) == {*names, "dpsg.skipped"}
    apart = [sentence for name in names for sentence in read(tmp_path / "out" / name)]
    assert apart == list(read("all.conllu")) == from_conllu(dpsg(*corpus)[1])
    assert len({sentence.comment("sent_id") for sentence in apart}) == len(apart) == 9 + 8 + 6


@pytest.mark.parametrize("error", [KeyboardInterrupt, OSError(errno.ENOSPC, "No space left")])
@pytest.mark.parametrize(
    ("output", "write"), [("out/", 7), ("out/", 21), ("out/", 24), ("out/all.jsonl.gz", 13)]
)
def test_a_broken_run_carries_on_to_the_same_bytes(
    dpsg, corpus, tmp_path, monkeypatch, output, write, error
):
    (tmp_path / "out").mkdir()
    dpsg(*corpus, "-o", output, "--confidence")
    unbroken = contents(tmp_path / "out")
    shutil.rmtree("out")
    (tmp_path / "out").mkdir()
    written = fail_at(monkeypatch, write, error)
    assert dpsg(*corpus, "-o", output, "--confidence")[0] != 0
    assert dpsg(*corpus, "-o", output, "--confidence")[0] == 0
    assert contents(tmp_path / "out") == unbroken
    assert len([text for text in written if text]) <= 23 + 3


@pytest.mark.parametrize("change", ["the input", "--beam", "the model"])
def test_a_changed_run_starts_again(dpsg, corpus, tmp_path, monkeypatch, change):
    fail_at(monkeypatch, 9, KeyboardInterrupt)
    dpsg(*corpus, "-o", "out.conllu")
    if change == "the input":
        (tmp_path / "in/a.txt").write_text(PROSE.replace("Owls", "Bats") * 3)
    more = {"--beam": ["--beam", 1], "the model": ["-m", BUNDLED / "en"]}
    command = [*corpus, *more.get(change, [])]
    assert f"unfinished run differs in {change}" in dpsg(*command, "-o", "out.conllu")[2]
    assert (tmp_path / "out.conllu").read_text() == dpsg(*command)[1]


GOOD, CYCLE = table("Stop _ _ _").encode(), table("a _ 2 dep", "b _ 1 dep").encode()


@pytest.mark.parametrize(
    ("options", "good", "bad", "line"),
    [
        (["--from", "conllu"], GOOD, b"# id = 3\n1\tOwls\towl\n\n", 6),
        (["--from", "conllu"], GOOD, GOOD.replace(b"Stop", b"caf\xe9"), 5),
        (["--from", "conllu", "--keep"], GOOD, CYCLE, 5),
        (["--from", "words"], b"Stop\n", b"very " * 2001 + b"\n", 3),
        (["--from", "lines"], b"Stop\n", b"caf\xe9 shut\n", 3),
        (["--from", "text"], b"Stop\n\n", b"The caf\xe9 shut\n\n", 5),
    ],
    ids=["columns", "bytes", "unsatisfiable", "long", "line", "text"],
)
def test_a_bad_sentence_stops_the_run_or_is_set_aside(dpsg, tmp_path, options, good, bad, line):
    (tmp_path / "in").write_bytes(good * 2 + bad + good * 3)
    status, _, errors = dpsg("parse", "in", *options, "-o", "out")
    assert (status, f"in:{line}:" in errors) == (1, True)
    status, _, errors = dpsg("parse", "in", *options, "-o", "out", "--on-error", "skip")
    assert (status, f"skipped in:{line}:" in errors, "1 of 6" in errors) == (0, True, True)
    assert [sentence.forms for sentence in read("out")] == [["Stop"]] * 5
    assert bad.strip() in (tmp_path / "out.skipped").read_bytes()


def test_what_is_no_sentences_fault_is_never_skipped(dpsg, tmp_path):
    (tmp_path / "cut.conllu.gz").write_bytes(gzip.compress(SAMPLE.read_bytes())[:-20])
    for arguments in (["cut.conllu.gz"], [SAMPLE, "--beam", 0]):
        status, _, errors = dpsg("parse", *arguments, "--on-error", "skip", "-o", "out.conllu")
        assert (status, "skipped" in errors, (tmp_path / "out.conllu").exists()) == (
            1,
            False,
            False,
        )


def test_outputs_never_clash(dpsg, corpus, tmp_path):
    assert "is also the input" in dpsg(*corpus, "-o", "in/")[2]
    (tmp_path / "in/a.conllu").write_text("")
    assert "would both be written" in dpsg(*corpus, "-o", "out/")[2]
    with FileLock(tmp_path / ".out.conllu.unfinished/lock"):
        assert "another run" in dpsg(*corpus, "-o", "out.conllu")[2]


def test_a_run_never_reads_its_own_output(dpsg, corpus, tmp_path, monkeypatch):
    assert dpsg(*corpus, "-o", "in/z.conllu")[0] == 0
    assert "would be read as part of in" in dpsg(*corpus, "-o", "in/z.conllu", "--overwrite")[2]
    redirected = (tmp_path / "in/z.conllu").stat()
    monkeypatch.setattr(paths.os, "fstat", lambda _: redirected)
    assert not any("z.conllu" in name for name in paths.plan(["in"], "-", None).inputs)


def test_a_kill_while_tidying_up_or_a_lost_state_costs_no_output(
    dpsg, corpus, tmp_path, monkeypatch
):
    def half_done(work, **_):
        (work / "0").unlink()
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(journal.shutil, "rmtree", half_done)
        dpsg(*corpus, "-o", "out/")
    good = (tmp_path / "out/a.conllu").read_text()
    assert not (tmp_path / "out/.unfinished/state.json").exists()
    (tmp_path / "out/.unfinished/state.json").touch()
    assert dpsg(*corpus, "-o", "out/")[0] == 0
    assert (tmp_path / "out/a.conllu").read_text() == good != ""
