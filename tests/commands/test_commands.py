import gzip
import subprocess
import sys

import pytest

from benchmarks.official import official_scores, validator_errors
from constrained_dpsg import ConstrainedParser, read
from tests.support import DATA, ROOT, SAMPLE, from_conllu, needs_data, table

COMMAND = [sys.executable, "-m", "constrained_dpsg"]
ANNOTATED = (
    "# newdoc id = d\n# a remark\n# note = x = y\n# note = again\n"
    "1\tBats\tbat\tNOUN\tNNS\tNumber=Plur\t{}\t1.1:nsubj\tZ=1|Bare|Q=a=b\n"
    "1.1\tdo\t_\t_\t_\t_\t_\t_\t0:root\t_\n"
    "2\tfly\tfly\tVERB\tVBP\t_\t{}\t1.1:xcomp\tSpaceAfter=No\n\n"
)


@pytest.fixture
def file(tmp_path):
    def file(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return file


def test_standard_input_to_valid_conllu():
    text = "\ufeffMs. Haag plays Elianti. She can't stop.\r\n\r\nA café opened."
    done = subprocess.run([*COMMAND, "parse"], input=text.encode(), capture_output=True, check=True)
    assert done.stderr == b""
    assert validator_errors(done.stdout.decode()) == []
    assert [s.comments for s in from_conllu(done.stdout.decode())] == [
        ["# newdoc", "# newpar", "# sent_id = 1", "# text = Ms. Haag plays Elianti."],
        ["# sent_id = 2", "# text = She can't stop."],
        ["# newpar", "# sent_id = 3", "# text = A café opened."],
    ]


def test_lines_words_gzip_and_charset(dpsg, file, tmp_path):
    path = file("in.txt.gz", gzip.compress("It ran. It didn't stop\n\nA  café\n".encode("latin-1")))
    for name, first in (("lines", "It ran . It did n't stop"), ("words", "It ran. It didn't stop")):
        out = tmp_path / "out.conllu.gz"
        assert dpsg("parse", path, path, "--from", name, "--charset", "latin-1", "-o", out)[0] == 0
        assert [" ".join(s.forms) for s in read(out)] == [first, "A café"] * 2
        assert validator_errors(gzip.decompress(out.read_bytes()).decode()) == []


def test_only_head_and_deprel_change(dpsg, file):
    path = file("in.conllu", ANNOTATED.format("2\tdep", "1\tdep"))
    expected = ANNOTATED.format("2\tnsubj", "0\troot")
    assert dpsg("parse", path, "--layers", "tree") == (0, expected, "")
    assert dpsg("parse", path, "--layers", "graph,lemma,xpos") == (0, expected, "")


def test_a_graph_model_leaves_deps_beside_empty_nodes(dpsg, file, trained):
    text = ANNOTATED.format("2\tnsubj", "0\troot")
    assert dpsg("parse", file("in.conllu", text), "-m", trained(layers="graph"))[1] == text


@pytest.mark.parametrize("separator", ["\t", " "])
def test_columns_are_never_parsed_as_prose(dpsg, file, separator):
    status, output, errors = dpsg(
        "parse", file("in.txt", table("Stop X 0 root").replace("\t", separator))
    )
    assert (status, output) == (1, "")
    assert "in.txt:1" in errors and "--from conllu" in errors


def test_the_input_is_overwritten_only_on_request(dpsg, file):
    path = file("in.conllu", before := table("Stop _ _ _"))
    assert "--overwrite" in dpsg("parse", path, "-o", path)[2]
    assert path.read_text() == before
    assert dpsg("parse", path, "-o", path, "--overwrite")[0] == 0
    assert next(read(path)).arcs == [(0, 1, "root")]


def test_an_error_is_one_line_and_leaves_no_output_file(dpsg, file, tmp_path):
    path = file("in.txt", "Owls hunt .\n" * 600 + "very " * 2001)
    status, _, errors = dpsg("parse", path, "--from", "words", "-o", tmp_path / "out.conllu")
    assert (status, errors.count("\n")) == (1, 1)
    assert "in.txt:601: 2,001 words" in errors
    assert list(tmp_path.iterdir()) == [path]


def test_keep_completes_the_given_arcs(dpsg, file):
    rows = ["Stack _ 0 _", "boxes _ _ _", "by _ _ _", "size _ 2 nmod"]
    (parse,) = from_conllu(dpsg("parse", file("a.conllu", table(*rows)), "--keep")[1])
    assert parse.arcs == [(0, 1, "root"), (1, 2, "obj"), (4, 3, "case"), (2, 4, "nmod")]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["a _ 2 dep", "b _ 1 dep"], "cycle joins words 1 and 2"),
        (["a _ 9 obj"], "head 9 of word 1"),
    ],
)
def test_conflicting_arcs_matter_only_when_kept(dpsg, file, rows, message):
    path = file("a.conllu", table(*rows))
    assert dpsg("parse", path)[0] == 0
    status, _, errors = dpsg("parse", path, "--keep")
    assert status == 1
    assert message in errors and "a.conllu:1" in errors


def test_a_second_round_leaves_nothing_stale(dpsg, file):
    first = dpsg("parse", file("a.txt", "She saw the men."), "--confidence")[1]
    corrected = file(
        "b.conllu", first.replace("\tdet\t", "\tnummod\t").replace("\tPRON\t", "\tPROPN\t")
    )
    _, second, errors = dpsg("parse", corrected, "--keep", "--confidence")
    assert (errors, validator_errors(second)) == ("", [])
    assert (second.count("ArcConfidence="), second.count("parse_confidence")) == (5, 1)
    words = from_conllu(second)[0].words
    assert (words[0].upos, words[2].deprel) == ("PROPN", "nummod")
    assert words[2].misc.startswith("ArcConfidence=0.0")
    assert "onfidence" not in dpsg("parse", corrected, "--keep")[1]


def test_nbest_writes_valid_ranked_parses(dpsg, file):
    output = dpsg("parse", file("a.txt", "I saw her duck. It flew."), "--nbest", 3, "--beam", 8)[1]
    assert [s.comment("parse_rank") for s in from_conllu(output)] == ["1", "2", "3"] * 2
    assert validator_errors(output) == []


def test_evaluate_hides_gold_columns_and_equals_the_official_scorer(dpsg, file, en):
    gold = list(read(SAMPLE))
    for word in gold[0].words:
        word.upos = "X"
    path = file("gold.conllu", "".join(sentence.to_conllu() for sentence in gold))
    expected = official_scores(gold, en.parse_many([sentence.bare() for sentence in gold]))
    title, _, *rows = dpsg("evaluate", path)[1].splitlines()
    scores = {row.split()[0]: row.split()[-1] for row in rows}
    assert scores.keys() - expected.keys() == {"UF", "LF", "Exact"}
    assert all(scores[name] == f"{expected[name]:.2f}" for name in scores.keys() & expected.keys())
    assert float(scores["UPOS"]) < 95 and "tags" not in title
    with_tags = dpsg("evaluate", path, "--gold-tags")[1]
    assert "gold tags" in with_tags and "UPOS          100.00" in with_tags
    assert "raw text" in dpsg("evaluate", path, "--raw")[1]
    assert "LF            100.00" in dpsg("evaluate", path, path)[1]


def test_check_lists_faults_by_line(dpsg, file):
    assert dpsg("check", SAMPLE) == (0, "8 of 8 sentences are legal\n", "")
    assert (
        "in the graph, a cycle joins words 2 and 4"
        in dpsg("check", SAMPLE, "--structure", "dag")[1]
    )
    subjects = table("a NOUN 3 nsubj", "b NOUN 3 nsubj", "c VERB 0 root")
    path = file("a.conllu", subjects + table("a X 2 dep", "b X 1 dep") + table("a X _ _"))
    status, output, _ = dpsg("check", path)
    found = [(line.split(":")[1], line.split()[-1]) for line in output.splitlines()[:-1]]
    assert status == 1
    assert found == [("2", "(too-many-subjects)"), ("5", "(cycle)"), ("8", "(incomplete)")]
    assert "1 of 3" in dpsg("check", path, "--rules", "none")[1]


@needs_data
@pytest.mark.parametrize(
    "name", ["ud/en_ewt/dev.conllu", "sdp2015/dm/sample.sdp", "semeval16/text/valid.conll"]
)
def test_check_passes_gold_files(dpsg, name):
    assert dpsg("check", DATA / f"{name}.gz")[0] == 0


@needs_data
def test_check_catches_the_conformance_files_with_a_bad_tree_or_graph(dpsg):
    second = "cyclic-deps invalid-deps invalid-deps-id invalid-deps-syntax invalid-head"
    second += " multiple-roots self-cycle-deps self-cycle-head uppercase-deprel"
    second += " uppercase-deps-deprel invalid-deps-order deprel-not-empty-in-empty"
    second += " head-not-empty-in-empty empty-node-nonempty"
    paths = [DATA / f"conformance/invalid/level2/{name}.conllu" for name in second.split()]
    paths += (DATA / "conformance/invalid/level3").iterdir()
    assert [path.name for path in paths if dpsg("check", path)[0] != 1] == []


def test_train_takes_settings_from_a_file_and_a_time_budget(dpsg, file, tiny_base, tmp_path):
    config = file("run.toml", f"base = '{tiny_base}'\nstructure = 'projective'\nepochs = 9999\n")
    status, _, log = dpsg(
        "train", SAMPLE, "-o", tmp_path / "m", "--config", config, "--minutes", 0.002
    )
    assert status == 0 and "dev LAS" in log
    assert ConstrainedParser.from_pretrained(tmp_path / "m").structures == ["projective", "rooted"]


def test_a_format_with_one_layer_gets_the_predicted_one(dpsg, file, tmp_path):
    gold = file("gold.sdp", "#SDP 2015\n#1\n1\tStop\tstop\tVB\t-\t-\t_\n\n")
    assert dpsg("parse", gold, "-o", tmp_path / "out.sdp")[0] == 0
    assert next(read(tmp_path / "out.sdp")).arcs == [(0, 1, "root")]
    dpsg("parse", SAMPLE, "-o", tmp_path / "out.conll", "--layers", "tree")
    assert all(len(s.arcs) == len(s) for s in read(tmp_path / "out.conll"))
    assert "writes trees" in dpsg("parse", gold, "--keep", "--layers", "tree")[2]
    assert "no arcs are scored" in dpsg("evaluate", gold, "--layers", "tree")[2]


def test_keep_pins_the_deps_that_a_user_wrote_and_not_the_predicted(dpsg, file, trained):
    options = ["-m", trained(layers="tree,graph"), "--keep", "--confidence"]
    (first,) = from_conllu(dpsg("parse", file("a.conllu", table(*["a _ _ _"] * 4)), *options)[1])
    first.words[3].deps = ((1, "ref"),)
    job = ConstrainedParser.from_pretrained(options[1])._predictor.job(first, keep=True)
    assert job.constraints[1].arcs == [(1, 4, "ref")]
    (second,) = from_conllu(dpsg("parse", file("b.conllu", first.to_conllu()), *options)[1])
    assert (1, 4, "ref") in second.enhanced


def test_ctrl_c_during_the_first_imports_ends_quietly():
    code = """if True:
        import sys
        def interrupt(event, arguments):
            if event == "import" and arguments[0] == "numpy":
                raise KeyboardInterrupt
        sys.addaudithook(interrupt)
        import constrained_dpsg.__main__
    """
    done = subprocess.run([sys.executable, "-c", code, "--help"], capture_output=True, cwd=ROOT)
    assert (done.returncode, done.stderr) == (130, b"")
