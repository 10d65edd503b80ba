"""`dpsg encode` and `dpsg decode`."""

import subprocess
import sys

import pytest

from constrained_dpsg import read
from constrained_dpsg.encodings.codecs import ENCODINGS
from constrained_dpsg.encodings.labels import LABELLINGS
from tests.support import ROOT, SAMPLE, from_conllu, table


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_treebank_comes_back(dpsg, tmp_path, encoding):
    assert dpsg("encode", SAMPLE, "--encoding", encoding, "-o", tmp_path / "encoded")[0] == 0
    status, output, errors = dpsg("decode", tmp_path / "encoded")
    assert (status, errors) == (0, "")
    for ours, gold in zip(from_conllu(output), read(SAMPLE), strict=True):
        assert (ours.forms, ours.text) == (gold.forms, gold.text)
        assert ours.arcs == (gold.enhanced if encoding in LABELLINGS else gold.tree)
    assert dpsg("decode", tmp_path / "encoded", "--onto", SAMPLE)[1] == SAMPLE.read_text("utf-8")


@pytest.mark.parametrize("encoding", ["dpsg", "brackets"])
def test_awkward_words_stay_words(dpsg, tmp_path, encoding):
    text = table("# X 0 root", "[SPT] X 1 a", "_ X 1 NULL", "a~b X 1 a|b").replace("~", " ")
    (tmp_path / "in.conllu").write_text(text, "utf-8")
    dpsg("encode", tmp_path / "in.conllu", "--encoding", encoding, "-o", tmp_path / "encoded")
    assert dpsg("decode", tmp_path / "encoded")[1] == text.replace("X\t", "_\t")


def test_arcs_beyond_k_planes_are_named(dpsg):
    status, output, errors = dpsg("encode", SAMPLE, "--encoding", "4k-bit", "-k", 1)
    assert status == 0
    assert "# dpsg_lost = " in output
    assert "need more planes" in errors and "sample.conllu:" in errors


def test_foreign_labels_are_repaired_and_counted(dpsg, tmp_path):
    (tmp_path / "labels").write_text("1 a <  x\r\n2 b \\\\> root\r\n3 c / _\r\n\r\n1 d > root")
    assert "--encoding" in dpsg("decode", tmp_path / "labels")[2]
    _, output, errors = dpsg("decode", tmp_path / "labels", "--encoding", "brackets")
    assert from_conllu(output)[0].enhanced == [(2, 1, "x"), (0, 2, "root")]
    assert "2 repairs in 1 of 2 sentences" in errors
    _, output, errors = dpsg(
        "decode", tmp_path / "labels", "--encoding", "brackets", "--layer", "tree"
    )
    assert from_conllu(output)[0].tree[2] == (2, 3, "dep")
    assert "3 repairs" in errors
    status, _, errors = dpsg("decode", tmp_path / "labels", "--encoding", "4k-bit")
    assert status == 1
    assert "labels:1: the label '<'" in errors


def test_an_ill_formed_string_is_kept_with_its_reason(dpsg, tmp_path):
    (tmp_path / "strings").write_text("a b\ta [x] 9 [SPT]\nc\tc [root] 1 [SPT]\n")
    _, output, errors = dpsg("decode", tmp_path / "strings", "--encoding", "dpsg")
    bad, good = from_conllu(output)
    assert (bad.raw, bad.arcs, good.arcs) == ("a [x] 9 [SPT]", [], [(0, 1, "root")])
    assert "1 of 2 strings" in errors


def test_the_input_is_not_replaced(dpsg, tmp_path):
    (tmp_path / "in.conllu").write_bytes(SAMPLE.read_bytes())
    assert "--overwrite" in dpsg("encode", tmp_path / "in.conllu", "-o", tmp_path / "in.conllu")[2]
    assert (tmp_path / "in.conllu").read_bytes() == SAMPLE.read_bytes()


def test_encoding_needs_no_torch():
    code = f"""
import sys
from constrained_dpsg.cli import main
sys.exit(main(["encode", {str(SAMPLE)!r}]) or main(["grammar", "a"]) or "torch" in sys.modules)"""
    assert (
        subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True).returncode == 0
    )


def test_onto_never_passes_the_treebanks_own_arcs_off_as_decoded(dpsg, tmp_path):
    (tmp_path / "gold.conll").write_text(table("a X 2 x", "b X 0 root"))
    (tmp_path / "labels").write_text("1 a 0 root\n2 b 1 y\n")
    options = ["--encoding", "absolute", "--layer", "tree", "--onto", tmp_path / "gold.conll"]
    for more in ([], ["--from", "conllx"]):
        dpsg("decode", tmp_path / "labels", *options, *more, "-o", tmp_path / "out.conll")
        assert next(read(tmp_path / "out.conll")).arcs == [(0, 1, "root"), (1, 2, "y")]
