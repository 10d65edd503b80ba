"""The tagger and the biaffine parser."""

from itertools import product

import numpy as np
import pytest

from benchmarks.sentences import made_up_sentences
from constrained_dpsg import (
    Arc,
    ConstrainedParser,
    Constraints,
    DpsgWarning,
    InputError,
    read,
    train,
)
from constrained_dpsg.encodings.labels import LABELLINGS
from constrained_dpsg.models import bilstm
from constrained_dpsg.models.biaffine import spanning_tree
from constrained_dpsg.structures import STRUCTURES
from tests.support import SAMPLE, faults

pytestmark = pytest.mark.filterwarnings("ignore:.*do not fit")
MODELS = [{"layout": "biaffine"}, *({"layout": "tagger", "encoding": name} for name in LABELLINGS)]
GOLD = [sentence for sentence in read(SAMPLE) if not sentence.empty_nodes]


class SmallLstm(bilstm.BiLstmConfig):
    embedding_size: int = 32
    hidden_size: int = 64
    layers: int = 1


def name_of(model):
    return model.get("encoding", "biaffine")


@pytest.mark.parametrize("layer", ["tree", "graph"])
@pytest.mark.parametrize("model", MODELS, ids=name_of)
def test_each_model_fits_the_sample(trained, model, layer, monkeypatch):
    monkeypatch.setattr(bilstm, "BiLstmConfig", SmallLstm)
    folder = trained(
        base="bilstm",
        layers=layer,
        epochs=150,
        learning_rate=0.01,
        dropout=0,
        piece_dropout=0,
        **model,
    )
    parser = ConstrainedParser.from_pretrained(folder, rules=False)
    given = [sentence.forms for sentence in GOLD]
    wanted = [{arc[:2] for arc in (s.tree if layer == "tree" else s.enhanced)} for s in GOLD]
    for how in ({}, {"beam": 2}, {"constrained": False}):
        assert [{arc[:2] for arc in p.arcs} for p in parser.parse_many(given, **how)] == wanted
    parse = parser.parse(given[0])
    assert parser.score(parse) == pytest.approx(parse.log_prob, abs=1e-3)


@pytest.mark.parametrize(
    ("layer", "structure"), [("tree", "tree"), *product(["graph"], ["tree", "dag", "rooted"])]
)
@pytest.mark.parametrize("model", MODELS, ids=name_of)
def test_an_untrained_model_is_legal(trained, model, layer, structure):
    folder = trained(layers=layer, **model)
    parser = ConstrainedParser.from_pretrained(folder, structure=structure, rules=False)
    sentences = made_up_sentences(3, 9)
    for parse in [*parser.parse_many(sentences), *parser.nbest(sentences[1], 2)]:
        assert not faults(parse, structure)
        assert parse.fault is None


def test_unconstrained_labels_are_repaired_and_say_so(trained):
    parser = ConstrainedParser.from_pretrained(trained(layout="tagger", layers="tree"))
    parse = parser.parse(GOLD[0].forms, constrained=False)
    assert "repair" in parse.fault
    assert not faults(parse)


def test_constraints_steer_where_they_can_and_are_refused_elsewhere(trained):
    known = Constraints(heads={1: 3}, labels={1: "obj"})
    for model in MODELS[:3]:
        parser = ConstrainedParser.from_pretrained(trained(layers="tree", **model), rules=False)
        assert parser.parse(list("abcd"), known).arcs[0] == (3, 1, "obj")
    with pytest.raises(InputError, match="cannot steer"):
        ConstrainedParser.from_pretrained(trained(layers="tree", **MODELS[3])).parse("a b c", known)


def test_training_reports_the_share_that_does_not_fit(tiny_base, tmp_path):
    settings = {"layout": "tagger", "encoding": "4k-bit", "planes": 1, "layers": "graph"}
    with pytest.warns(DpsgWarning, match=r"training arcs \([1-9].*%\).*higher -k"):
        train(SAMPLE, tmp_path, base=tiny_base, epochs=1, evaluations=1, **settings)


@pytest.mark.parametrize("layout", ["tagger", "compact"])
def test_a_bilstm_needs_no_checkpoint_and_ignores_its_batch(trained, layout, monkeypatch):
    monkeypatch.setattr(bilstm, "BiLstmConfig", SmallLstm)
    settings = {"epochs": 60, "learning_rate": 0.01, "dropout": 0, "piece_dropout": 0}
    folder = trained(layout=layout, base="bilstm", **settings)
    parser = ConstrainedParser.from_pretrained(folder, rules=False)
    together = list(parser.parse_many(sentence.forms for sentence in GOLD))
    assert [parse.arcs for parse in together] == [parser.parse(s.forms).arcs for s in GOLD]
    right = sum(
        a == b
        for p, s in zip(together, GOLD, strict=True)
        for a, b in zip(p.arcs, s.arcs, strict=True)
    )
    assert right > 0.5 * sum(map(len, GOLD))


@pytest.mark.parametrize("seed", range(5))
def test_the_spanning_tree_is_the_best_tree_with_one_root(seed):
    scores = -5 * np.random.default_rng(seed).random((4, 5)) - 1
    scores[:, 0] += 1
    scores[np.arange(4), np.arange(1, 5)] = -1e4
    trees = [
        heads
        for heads in product(range(5), repeat=4)
        if not STRUCTURES["tree"].definition.faults(
            4, [Arc(h, w, "a") for w, h in enumerate(heads, 1)]
        )
    ]
    assert tuple(spanning_tree(scores)) == max(
        trees, key=lambda heads: scores[range(4), heads].sum()
    )
