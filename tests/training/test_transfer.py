"""Intermediate fine-tuning, and starting from a trained parser."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from constrained_dpsg import ConstrainedParser, InputError, ModelError, adapt, read, train
from constrained_dpsg.encodings.pieces import PieceSplitter
from constrained_dpsg.models.weights import StoredWeights, dithered
from constrained_dpsg.training.adaptation import Corruption, hidden_pieces
from tests.support import SAMPLE, faults, table
from tests.tiny_models import byte_tokenizer

QUICK = {"epochs": 1, "evaluations": 1, "precision": "fp32"}
STILL = QUICK | {"learning_rate": 1e-9, "weight_decay": 0}


@given(st.integers(1, 128))
def test_about_fifteen_percent_is_hidden(count):
    torch.manual_seed(count)
    hidden = hidden_pieces(count)
    assert (len(hidden), sum(hidden)) == (count, max(1, round(0.15 * count)))


def test_each_family_is_corrupted_in_its_own_way(monkeypatch):
    splitter = PieceSplitter(byte_tokenizer(framed=True).backend_tokenizer.to_str(), 3)
    hidden = [False, True, True, False, True]
    monkeypatch.setattr("constrained_dpsg.training.adaptation.hidden_pieces", lambda _: hidden)
    pieces = [10, 11, 12, 13, 14]
    assert Corruption(splitter, [90, 91], None, True)(pieces) == (
        [0, 10, 90, 13, 91, 2],
        [0, 90, 11, 12, 91, 14, 2],
    )
    assert Corruption(splitter, [], 4, True)(pieces) == ([0, 10, 4, 13, 4, 2], [0, *pieces, 2])
    assert Corruption(splitter, [], 4, False)(pieces) == (
        [0, 10, 4, 4, 13, 4, 2],
        [-100, -100, 11, 12, -100, 14, -100],
    )


@pytest.mark.parametrize(
    ("family", "layout"), [("t5", "compact"), ("t5", "paper"), ("bart", "paper")]
)
def test_an_adapted_base_has_learnt_and_trains(base_of, tmp_path, dpsg, family, layout):
    (tmp_path / "notes.txt").write_text("Owls hunt mice at night </s>.\n\n" * 4, "utf-8")
    options = ["--base", base_of(family), "--epochs", 10, "--learning-rate", 0.02]
    status, _, log = dpsg("adapt", tmp_path / "notes.txt", "-o", tmp_path / "base", *options)
    losses = [float(line.split()[-1]) for line in log.splitlines() if "loss" in line]
    assert status == 0
    assert losses[-1] < losses[0]
    train(SAMPLE, tmp_path / "model", base=str(tmp_path / "base"), layout=layout, **QUICK)
    assert not faults(
        ConstrainedParser.from_pretrained(tmp_path / "model", rules=False).parse("a b")
    )
    with pytest.raises(ModelError, match="not empty"):
        adapt(SAMPLE, tmp_path / "base", base=base_of(family))


@pytest.mark.parametrize("layout", ["compact", "paper"])
def test_a_tree_parser_becomes_a_graph_parser(trained, tmp_path, layout):
    source = trained(layout=layout)
    train(SAMPLE, tmp_path, start_from=str(source), layers="graph", **STILL)
    old, new = (ConstrainedParser.from_pretrained(each, rules=False) for each in (source, tmp_path))
    labels = {arc.label for sentence in read(SAMPLE) for arc in sentence.enhanced}
    assert labels <= set(new.grammars[0].encoding.inventory.labels)
    assert labels - set(old.grammars[0].encoding.inventory.labels)
    name = next(name for name, _ in old.network.named_parameters() if name.endswith(".q.weight"))
    assert torch.allclose(old.network.get_parameter(name), new.network.get_parameter(name))
    assert not faults(new.parse("a b c"), "rooted")


def test_en_keeps_its_knowledge_tokenizer_and_labels_when_its_labels_shift(en, tmp_path):
    (tmp_path / "new.conllu").write_text(
        table("Owls NOUN 2 nsubj", "hunt VERB 0 root", "nights NOUN 2 advmod:a")
    )
    train(tmp_path / "new.conllu", tmp_path / "model", start_from="en", **STILL)
    tuned, text = ConstrainedParser.from_pretrained(tmp_path / "model"), "Haag doesn't play it."
    assert "advmod:a" in tuned.grammars[0].encoding.inventory.labels
    assert [
        (w.form, w.upos, w.head, w.deprel.partition(":")[0]) for w in tuned.parse(text).words
    ] == [(w.form, w.upos, w.head, w.deprel) for w in en.parse(text).words]


def test_a_change_smaller_than_8_bits_can_show_survives_rounding_on_average():
    def rounded(weight):
        return StoredWeights.of({"w": weight}, {}, 8).floats("w")

    chance = np.random.default_rng(0)
    stored = rounded(chance.normal(size=(300, 300)).astype(np.float32))
    change = np.float32(0.001)  # a twenty-fifth of a step
    assert abs((rounded(stored + change) - stored).mean()) < change / 10
    assert (rounded(dithered(stored, chance) + change) - stored).mean() == pytest.approx(
        change, rel=0.15
    )


def test_another_scheme_replaces_the_labels(trained, tmp_path):
    (tmp_path / "new.conllu").write_text(table("Owls N 2 SBJ", "hunt V 0 ROOT"))
    train(tmp_path / "new.conllu", tmp_path / "model", start_from=str(trained()), **QUICK)
    parse = ConstrainedParser.from_pretrained(tmp_path / "model").parse("a b c")
    assert {arc.label for arc in parse.arcs} == {"SBJ", "ROOT"}
    with pytest.raises(InputError, match="sets the base and the layout"):
        train(SAMPLE, tmp_path / "other", start_from=str(trained()), layout="paper")


def test_the_papers_variants_stay_on(trained, tmp_path):
    source = trained(layout="paper", no_positions=True, gold_tags=True)
    train(SAMPLE, tmp_path, start_from=str(source), **QUICK)
    spec = ConstrainedParser.from_pretrained(tmp_path).model.generator.spec
    assert (spec.prompt_positions, "NOUN" in spec.prompt_tags) == (False, True)
