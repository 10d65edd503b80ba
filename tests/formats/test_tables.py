import gzip

import conllu
import pytest

from constrained_dpsg import Arc, InputError, read, write
from constrained_dpsg.formats.empty_nodes import collapsed_graph
from tests.support import DATA, SAMPLE, from_conllu, needs_data, table

CLEAN = SAMPLE.read_text("utf-8")
CORPORA = sorted(str(path.relative_to(DATA)) for path in DATA.glob("*/*/*.gz"))
SDP = (
    "#SDP 2015\n#20001\n1\tOwls\towl\tNNS\t-\t-\tn:x|y=%\tARG1\t_\n"
    "2\thunt\thunt\tVBP\t+\t+\tv:e-i\t_\t_\n3\t.\t_\t.\t-\t+\t_\t_\t_\n\n"
)
SEMEVAL = (
    "1\t猫\t猫\tNN\tNN\t_\t2\tAgt\t_\t_\n1\t猫\t猫\tVV\tVV\t_\t3\tAgt\t_\t_\n"
    "2\t来\t来\tVV\tVV\t_\t0\tRoot\t_\t_\n3\t睡\t睡\tVV\tVV\t_\t2\teSucc\t_\t_\n\n"
)
ELLIPSIS = (
    "0.1\tso\t_\t_\t_\t_\t_\t_\t0:root\t_\n"
    "1\tOwls\t_\t_\t_\t_\t2\tnsubj\t0.1:nsubj|2.2:obj\t_\n"
    "2\thunt\t_\t_\t_\t_\t0\troot\t0:root|2.1:xcomp\t_\n"
    "2.1\thunt\t_\t_\t_\t_\t_\t_\t2:conj:and\t_\n"
    "2.2\thunt\t_\t_\t_\t_\t_\t_\t2.1:xcomp|2.2:dep\t_\n\n"
)


@needs_data
@pytest.mark.parametrize("name", CORPORA or ["absent"])
def test_every_corpus_comes_back_byte_for_byte(name, tmp_path):
    copy = tmp_path / name.rpartition("/")[2].removesuffix(".gz")
    write(read(DATA / name), copy)
    assert copy.read_bytes() == gzip.decompress((DATA / name).read_bytes())


@needs_data
def test_conformance_files_are_read_or_refused_by_line():
    for path in (DATA / "conformance/valid").iterdir():
        assert "".join(s.to_conllu() for s in read(path)).encode() == path.read_bytes()
    refusals = []
    for path in (DATA / "conformance/invalid").glob("*/*.conllu"):
        try:
            list(read(path))
        except InputError as error:
            refusals.append(str(error).removeprefix(f"{path}:"))
    assert refusals
    assert all(message[0].isdigit() for message in refusals)


def test_the_conllu_library_reads_what_we_read():
    for ours, theirs in zip(read(SAMPLE), conllu.parse(CLEAN), strict=True):
        words = [token for token in theirs if isinstance(token["id"], int)]
        assert ours.tree == [Arc(w["head"], w["id"], w["deprel"]) for w in words]
        assert ours.enhanced == [Arc(h, w["id"], label) for w in words for label, h in w["deps"]]


@pytest.mark.parametrize(
    "variant",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\n \n" + text.replace("\n\n", "\n\t\n\n\n"),
        lambda text: text.rstrip(),
        lambda text: text.replace("\t", "  "),
        lambda text: text.replace("_\n", "_ \t\n"),
    ],
)
@pytest.mark.parametrize(("suffix", "text"), [("conllu", CLEAN), ("sdp", SDP), ("conll", SEMEVAL)])
def test_files_as_people_save_them(variant, suffix, text, tmp_path):
    (tmp_path / f"in.{suffix}").write_bytes(variant(text).encode())
    write(read(tmp_path / f"in.{suffix}"), tmp_path / f"out.{suffix}.gz")
    assert gzip.decompress((tmp_path / f"out.{suffix}.gz").read_bytes()).decode() == text


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.conllu", "# a\n# b\n1\tOwls\towl\tNOUN\n", ":3: found 4 columns"),
        ("a.conllu", table("a X 0 root").strip() + "\n" + table("b X 0 root"), ":2: .*blank line"),
        ("a.conllu", table("a X one root"), ":1: the head 'one'"),
        ("a.conllu", table("a X 0 root").replace("X", ""), ":1: column 4 is empty"),
        ("a.conllu", "1-2\tab" + "\t_" * 8 + "\n" + table("a X 0 root"), ":1: the range runs past"),
        ("a.conllu", table("a X 0 root") + "# trailing\n", ":3: comments with no sentence"),
        ("a.conllu", b"# a\n# caf\xe9\n", ":2: not utf-8 text.*--charset"),
        ("a.conllu.gz", gzip.compress(CLEAN.encode())[:-20], "ended before"),
        ("a.sdp", SDP.replace("\tARG1", ""), ":3: found 8 columns .* 2 predicates"),
        ("a.conll", SEMEVAL.replace("3\t睡", "5\t睡"), ":4: found ID '5'"),
    ],
)
def test_a_malformed_file_gets_its_line_and_cause(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(InputError, match=message):
        list(read(tmp_path / name))


def test_graph_formats_give_their_arcs(tmp_path):
    (tmp_path / "a.sdp").write_text(SDP, "utf-8")
    (tmp_path / "a.conll").write_text(SEMEVAL, "utf-8")
    assert next(read(tmp_path / "a.sdp")).arcs == [Arc(2, 1, "ARG1"), Arc(0, 2, "root")]
    assert next(read(tmp_path / "a.conll")).arcs[:2] == [Arc(2, 1, "Agt"), Arc(3, 1, "Agt")]


def test_empty_nodes_survive_and_collapse_without_self_loops():
    (sentence,) = from_conllu(ELLIPSIS)
    assert sentence.to_conllu() == ELLIPSIS
    assert collapsed_graph(sentence) == [Arc(0, 1, "root"), Arc(2, 1, "obj"), Arc(0, 2, "root")]


@pytest.mark.parametrize("column", ["form", "lemma", "misc"])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(column, tmp_path):
    sentences, path = list(read(SAMPLE)), tmp_path / "out.conllu"
    setattr(sentences[-1].words[0], column, "a\tb")
    path.write_text("precious")
    with pytest.raises(InputError, match="word 1.*tab"):
        write(sentences, path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["precious"]
