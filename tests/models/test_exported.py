"""The int8 path: it agrees with torch, needs no torch, and gives each sentence one parse."""

import gc
import json
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest

from benchmarks.sentences import made_up_sentences
from constrained_dpsg import ConstrainedParser, InputError, ModelError, Sentence, read
from constrained_dpsg.models import layouts
from constrained_dpsg.models.exported import export, saturation
from constrained_dpsg.models.folder import BUNDLED
from constrained_dpsg.models.segmenter import Segmenter
from constrained_dpsg.models.spec import ModelSpec
from constrained_dpsg.models.storage import Model
from tests.support import DATA, ROOT, SAMPLE, faults, needs_data


def test_every_stage_agrees_with_torch(trained, real_export, tmp_path, monkeypatch):
    source = Model.load(trained()).generator
    columns = {"xpos": ["A", "B"], "feats": ["_", "Case=Gen"]}
    spec = ModelSpec(**vars(source.spec) | {"columns": columns, "scores_starts": True})
    model = Model(source.successor(spec), Segmenter())
    monkeypatch.setattr(export, "SMALLEST_IN_INT8", 2000)
    real_export(model)
    model.save(tmp_path)
    fast, exact = (ConstrainedParser.from_pretrained(tmp_path, precision=p) for p in (None, "fp32"))
    assert b"MatMulIntegerToFloat" in model.graphs.models["head-1.onnx"]
    assert not any(b".py" in graph for graph in model.graphs.models.values())
    given = [["Stop"], ["Owls", "hunt", "mice"]]
    chain = Sentence.from_words(["antidisestablishmentarianism"] * 160)  # in several windows
    for word in chain.words:
        word.head, word.deprel = word.id - 1, "obj" if word.id > 1 else "root"
        word.deps = ((word.head, word.deprel),)
    for parse in [*exact.parse_many(given, beam=1), chain]:
        assert fast.score(parse) == pytest.approx(exact.score(parse), rel=0.01)
        found = []
        for generator in (fast.model.generator, exact.model.generator):
            states = generator.encode([parse])
            logits = generator.column_logits(states, [parse])
            found.append(np.c_[logits["xpos"], logits["feats"], generator.start_logits(states)[0]])
        assert np.allclose(*found, atol=0.05)
    assert not any(faults(each, "rooted", each.enhanced) for each in fast.nbest(given[1]))


def test_the_largest_int8_products_are_exact_on_this_cpu():
    session = onnxruntime.InferenceSession(saturation._PRODUCT)
    for level in (127, -127):
        weights = saturation.within_range(np.full((4, 4), level, np.int8))
        (found,) = session.run(None, {"a": np.full((4, 4), 255, np.uint8), "b": weights})
        assert found * saturation.coarseness() == pytest.approx(4 * 255 * level, rel=0.01)


def test_parsing_leaves_the_garbage_collector_as_it_was(en):
    before = gc.get_threshold()
    with ThreadPoolExecutor(3) as pool:
        assert all(pool.map(en.parse, ["Owls hunt."] * 9))
    assert gc.get_threshold() == before


def test_parsing_imports_no_torch_and_starts_no_telemetry(tmp_path):
    environment = {"HOME": str(tmp_path), "PYTHONPATH": str(ROOT)}
    code = "from constrained_dpsg.cli import main; import sys; main(['parse', '--device', 'cpu'])"
    code += "; print(*{'torch', 'transformers'} & set(sys.modules), file=sys.stderr)"
    done = subprocess.run(
        [sys.executable, "-c", code], input=b"Owls hunt.", capture_output=True, env=environment
    )
    assert (b"nsubj" in done.stdout, done.stderr.strip()) == (True, b"")
    assert not list(tmp_path.iterdir())  # it would keep a device id there


def test_each_precision_gives_the_plain_parses(en, en_fp32):
    given = [sentence.forms for sentence in read(SAMPLE)]
    halved = ConstrainedParser.from_pretrained("en", device="cpu", precision="bf16")
    parses = [list(parser.parse_many(given)) for parser in (en, halved, en_fp32)]
    assert [[each.arcs for each in own] for own in parses[:2]] == [[s.arcs for s in parses[2]]] * 2
    assert len({own[0].log_prob for own in parses}) == 3


@needs_data
def test_a_parse_is_the_same_alone_in_a_batch_from_threads_and_after_pickling(en, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    given = [sentence.bare() for sentence in read(DATA / "ud/en_ewt/dev.conllu.gz")][::40]
    together = [each.to_conllu() for each in en.parse_many(given)]
    with ThreadPoolExecutor(3) as pool:
        alone = pool.map(pickle.loads(pickle.dumps(en)).parse, given)
    assert [each.to_conllu() for each in alone] == together


def test_the_parses_before_a_bad_sentence_come_first(en):
    found = en.parse_many([*(each.forms for each in made_up_sentences(3, 9)), ["a\tb"]])
    assert all(next(found).words for _ in range(3))
    with pytest.raises(InputError, match="holds a tab"):
        next(found)


def test_graphs_that_are_damaged_foreign_or_absent(trained, tmp_path):
    with pytest.raises(InputError, match="int8 needs"):
        ConstrainedParser.from_pretrained(trained(), precision="int8")
    folder = shutil.copytree(trained(), tmp_path / "model")
    fields = json.loads((folder / "parser.json").read_text("utf-8"))
    (folder / "parser.json").write_text(json.dumps(fields | {"parts": ["graphs.zip"]}))
    graphs = (BUNDLED / "en/graphs.zip").read_bytes()
    (folder / "graphs.zip").write_bytes(graphs)
    assert Model.load(folder, "cpu").generator.precision == "fp32"
    (folder / "graphs.zip").write_bytes(graphs[:-99])
    with pytest.raises(ModelError, match="cannot load the model"):
        Model.load(folder)


def test_weights_of_another_network_are_a_clear_error(trained, tmp_path):
    folder = shutil.copytree(BUNDLED / "en", tmp_path / "model")
    other = layouts.stored(Model.load(trained()).generator)
    (folder / "model.safetensors").write_bytes(other.to_bytes())
    with pytest.raises(ModelError, match="do not fit"):
        ConstrainedParser.from_pretrained(folder, device="cpu").parse("Owls hunt.")
