"""The paper's layout: families, variants, jump-forward decoding and the paper's own decoding."""

import json
import shutil

import pytest
import torch

from constrained_dpsg import ConstrainedParser, Constraints, DpsgWarning, InputError, read, train
from constrained_dpsg.models import ragged_decoder
from tests.support import SAMPLE, blank_sentence, faults, table

VARIANTS = [
    {"encoding": "prufer"},
    {"encoding": "bracket-tree"},
    {"no_positions": True},
    {"no_positions": True, "gold_tags": True},
    {"plain_relations": True},
    {"plain_relations": True, "layers": "graph", "structure": "dag", "skip_illegal": True},
]
SENTENCES = [sentence.bare(keep_tags=True) for sentence in read(SAMPLE)]
OWLS = table("Owls NOUN 2 nsubj", "hunt VERB 0 root", "mice NOUN 2 obj")


def load(folder):
    return ConstrainedParser.from_pretrained(folder, rules=False)


def assert_matches_generate(parser):
    processor = parser.prepare(SENTENCES)
    stock = processor.parses(parser.network.generate(**processor.generate_kwargs))
    ours = list(parser.parse_many(SENTENCES, beam=1))
    assert [parse.arcs for parse in ours] == [parse.arcs for parse in stock]
    assert not any(faults(parse, parser.structures[0]) for parse in ours)


@pytest.mark.parametrize("family", ["t5", "mt5", "bart", "marian"])
def test_each_family_gives_generates_parses_and_scores_its_own(trained, base_of, family):
    parser = load(trained(layout="paper", base=base_of(family)))
    assert_matches_generate(parser)
    for parse in parser.nbest(SENTENCES[0], 3):
        assert parser.score(parse) == pytest.approx(parse.log_prob, abs=1e-3)


@pytest.mark.parametrize("family", ["t5", "mt5", "bart"])
def test_ragged_runs_give_the_stock_forward_passes_scores(trained, base_of, family, monkeypatch):
    parser = load(trained(layout="paper", base=base_of(family)))

    def log_probs():
        return [each.log_prob for parses in parser.nbest_many(SENTENCES[:3], 2) for each in parses]

    ragged = log_probs()
    monkeypatch.setattr("constrained_dpsg.models.paper_scorer.parts_of", lambda _: None)
    assert ragged == pytest.approx(log_probs(), abs=1e-3)


def test_a_tree_takes_two_decoder_passes_a_word(trained, monkeypatch):
    parser = load(trained(layout="paper"))
    fed, feed = [], ragged_decoder.RaggedDecoder.feed
    monkeypatch.setattr(
        ragged_decoder.RaggedDecoder,
        "feed",
        lambda self, runs: fed.append(runs) or feed(self, runs),
    )
    list(parser.parse_many([list("abcde"), list("ab")], beam=1))
    assert [len(runs) for runs in fed] == [2] * 4 + [1] * 6


@pytest.mark.filterwarnings("ignore:left out")
@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_each_variant_is_legal_untrained(trained, variant):
    parser = load(trained(layout="paper", **variant))
    assert_matches_generate(parser)
    for parse in parser.sample(SENTENCES[0], 3, seed=0):
        assert not faults(parse, parser.structures[0])
        assert parser.score(parse) == pytest.approx(parse.log_prob, abs=1e-3)


@pytest.mark.parametrize(
    ("variant", "prompt"),
    [
        ({"gold_tags": True}, "Owls [POS NOUN] 1 [SPT]"),
        ({}, "Owls [POS] 1 [SPT]"),
        ({"no_positions": True, "gold_tags": True}, "Owls [POS NOUN] [SPT]"),
        ({"no_positions": True}, "Owls [SPT]"),
    ],
)
def test_prompts(trained, variant, prompt):
    parser = load(trained(layout="paper", **variant))
    sentence = blank_sentence(1)
    sentence.words[0].form, sentence.words[0].upos = "Owls", "NOUN"
    ids = parser.prepare([sentence]).generate_kwargs["input_ids"][0].tolist()
    assert parser.model.generator.splitter.decode(ids) == prompt + " </s>"


@pytest.mark.parametrize("encoding", ["dpsg", "prufer", "bracket-tree"])
def test_the_full_loss_teaches_the_whole_string(base_of, tmp_path, encoding):
    (tmp_path / "owls.conllu").write_text(OWLS, "utf-8")
    settings = {"epochs": 120, "learning_rate": 0.003, "dropout": 0, "evaluations": 1}
    settings |= {"layout": "paper", "loss": "full", "encoding": encoding, "precision": "fp32"}
    train(tmp_path / "owls.conllu", tmp_path / "model", base=base_of("bart"), **settings)
    parse = load(tmp_path / "model").parse(["Owls", "hunt", "mice"], constrained=False)
    assert (parse.fault, parse.raw) == (None, None)
    assert parse.arcs == [(2, 1, "nsubj"), (0, 2, "root"), (2, 3, "obj")]


def test_an_ill_formed_output_comes_back_with_its_reason_and_can_be_scored(trained, dpsg):
    folder, gold = trained(layout="paper"), list(read(SAMPLE))
    with pytest.warns(DpsgWarning, match="--loss full"):
        parses = list(load(folder).parse_many(gold, constrained=False))
    assert all(parse.fault.startswith("ill-formed") and parse.raw for parse in parses)
    assert not any(parse.tree for parse in parses)
    assert load(folder).parse(parses[0]).fault is None
    status, report, _ = dpsg("evaluate", SAMPLE, "-m", folder, "--unconstrained")
    assert status == 0
    assert f"{len(gold)} of {len(gold)} parses are illegal" in report
    assert "LAS             0.00" in report


def test_a_well_formed_cycle_is_named(trained):
    parser = load(trained(layout="paper"))
    tokens = parser.model.generator.tokens.table
    nsubj = tokens.relations[parser.grammars[0].encoding.inventory.label_index["nsubj"]]
    units = (
        tokens.copy(w) + nsubj + tokens.position(h) + tokens.separator
        for w, h in zip("ab", (2, 1), strict=True)
    )
    (parse,) = parser.prepare([["a", "b"]]).read(torch.tensor([[0, *sum(units, ()), tokens.end]]))
    assert parse.raw == "a [nsubj] 2 [SPT] b [nsubj] 1 [SPT]"
    assert parse.fault.startswith("no tree") and "cycle" in parse.fault
    assert [word.head for word in parse.words] == [2, 1]


def test_the_compact_layout_unconstrained(trained, en):
    parses = list(load(trained()).parse_many(SENTENCES, constrained=False))
    assert [bool(parse.fault) for parse in parses] == [True] * len(parses)
    assert all(parse.raw == parse.to_dpsg() for parse in parses)
    assert en.parse("Owls hunt.", constrained=False).fault is None
    with pytest.raises(InputError, match="unconstrained"):
        en.parse("Owls hunt.", Constraints(heads={1: 2}), constrained=False)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"layout": "paper", "encoding": "prufer", "layers": "graph"}, "only trees"),
        (
            {"layout": "paper", "encoding": "bracket-tree", "structure": "projective"},
            "cannot enforce",
        ),
        ({"layout": "paper", "encoding": "prufer", "rules": "ud"}, "cannot steer"),
        ({"loss": "full"}, "--loss is for --layout paper"),
    ],
)
def test_combinations_that_make_no_sense_are_refused(trained, settings, reason):
    with pytest.raises(InputError, match=reason):
        trained(**settings)


def test_constraints_are_refused_and_not_ignored_by_a_tree_encoding(trained):
    with pytest.raises(InputError, match="cannot steer"):
        load(trained(layout="paper", encoding="prufer")).parse("a b", Constraints(heads={1: 2}))


def test_a_prompt_beyond_barts_positions_is_refused(trained, base_of):
    with pytest.raises(InputError, match="limit of 300"):
        load(trained(layout="paper", base=base_of("bart"))).parse(blank_sentence(100))


def test_a_folder_of_format_version_1_opens(trained, tmp_path):
    folder = shutil.copytree(trained(layout="paper"), tmp_path / "old")
    fields = json.loads((folder / "parser.json").read_text("utf-8")) | {"format_version": 1}
    for name in ("serialization", "prompt_positions", "plain_relations", "planes", "full_loss"):
        del fields[name]
    (folder / "parser.json").write_text(json.dumps(fields), "utf-8")
    assert load(folder).parse(SENTENCES[0]) == load(trained(layout="paper")).parse(SENTENCES[0])
