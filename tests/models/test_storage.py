import json
import pickle
import shutil

import pytest
import torch
from huggingface_hub import ModelCard
from safetensors.numpy import load_file

from benchmarks.tiny_t5 import tiny_t5
from constrained_dpsg import ConstrainedParser, ModelError
from constrained_dpsg.encodings.decisions import Inventory
from constrained_dpsg.models.folder import BUNDLED
from constrained_dpsg.models.paper import PaperGenerator
from constrained_dpsg.models.segmenter import Segmenter
from constrained_dpsg.models.spec import TREE, Layer, ModelSpec
from constrained_dpsg.models.storage import Model
from tests.support import SAMPLE

TEXT = "The heron didn't watch the pond."


@pytest.mark.parametrize("name", ["en", "en-fast"])
def test_the_bundled_models_are_small_credited_and_in_8_bits(name):
    folder = BUNDLED / name
    assert sum(path.stat().st_size for path in folder.iterdir()) <= 45_000_000
    assert sum(path.stat().st_size for path in BUNDLED.glob("*/*")) <= 60_000_000
    weights = load_file(folder / "model.safetensors").values()
    assert sum(w.size for w in weights if w.itemsize == 1) > 0.99 * sum(w.size for w in weights)
    card = (folder / "README.md").read_text("utf-8")
    assert all(word in card for word in ("t5-small", "Apache", "English Web Treebank", "CC BY-SA"))


def test_saving_keeps_the_parses_the_structure_and_the_rules(en, tmp_path):
    ConstrainedParser(en.model, "projective").save_pretrained(tmp_path)
    loaded = ConstrainedParser.from_pretrained(tmp_path)
    assert loaded.parse(TEXT).to_conllu() == en.parse(TEXT).to_conllu()
    assert loaded.parse(TEXT).log_prob == pytest.approx(en.parse(TEXT).log_prob, abs=1e-4)
    assert (loaded.structures, en.structures) == (["projective", "rooted"], ["tree", "rooted"])
    assert loaded.model.rules.text == en.model.rules.text
    with pytest.raises(ModelError, match="overwrite=True"):
        en.save_pretrained(tmp_path)


def test_an_output_layer_of_its_own_survives_new_tokens_and_saving(tmp_path):
    """As flan-t5 has."""
    network, tokenizer = tiny_t5()
    network.config.scale_decoder_outputs = False
    network.lm_head.weight = torch.nn.Parameter(torch.randn_like(network.lm_head.weight))
    before = network.lm_head.weight.detach()[: len(tokenizer)].clone()
    inventory = Inventory(["root"], [f"label{number}" for number in range(40)])
    spec = ModelSpec("paper", "tiny", [Layer(TREE, "tree", inventory)])
    model = Model(PaperGenerator.from_network(spec, network, tokenizer), Segmenter())
    model.save(tmp_path)
    loaded = ConstrainedParser.from_pretrained(tmp_path)
    assert len(loaded.network.lm_head.weight) > 32128
    assert torch.equal(loaded.network.lm_head.weight[: len(before)], before)
    assert loaded.parse(TEXT).log_prob == pytest.approx(
        ConstrainedParser(model).parse(TEXT).log_prob
    )


def test_embeddings_in_4_bits_take_half_a_byte_and_save_again_unchanged(trained, tmp_path):
    exact, small = trained(), trained(embedding_bits=4)
    parser = ConstrainedParser.from_pretrained(small)
    parser.save_pretrained(tmp_path)
    before, after, again = (
        ConstrainedParser.from_pretrained(each).model.generator.frozen_embeddings
        for each in (exact, small, tmp_path)
    )
    (packed,) = (w for w in load_file(small / "model.safetensors").values() if w.itemsize == 1)
    assert 2 * packed.size == before.numel()
    assert ((after - before).abs().amax(1) <= before.abs().amax(1) / 13.99).all()
    assert torch.allclose(after, again)


def test_a_parser_can_be_pickled(trained):
    parser = ConstrainedParser.from_pretrained(trained())
    assert pickle.loads(pickle.dumps(parser)).parse(TEXT) == parser.parse(TEXT)


@pytest.mark.parametrize(
    "name", ["parser.json", "model.safetensors", "tokenizer.json", "rules.toml"]
)
@pytest.mark.parametrize("size", [0, 700])
def test_a_missing_or_truncated_file_is_a_clear_error(trained, name, size, tmp_path):
    folder = shutil.copytree(trained(), tmp_path / "model")
    (folder / name).write_bytes((folder / name).read_bytes()[:size])
    for _ in range(2):
        with pytest.raises(ModelError, match=f"cannot load the model in .*: {name}: "):
            ConstrainedParser.from_pretrained(folder)
        (folder / name).unlink(missing_ok=True)


def test_a_newer_format_and_an_unknown_name(trained, tmp_path):
    folder = shutil.copytree(trained(), tmp_path / "model")
    (folder / "parser.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(ModelError, match="upgrade"):
        ConstrainedParser.from_pretrained(folder)
    with pytest.raises(ModelError, match=r"bundled model \(en, en-fast\)"):
        ConstrainedParser.from_pretrained("klingon")


@pytest.mark.parametrize("layout", ["compact", "paper"])
def test_a_folder_that_release_0_1_0_saved_parses_as_it_did(layout, tmp_path):
    folder = SAMPLE.parent / "saved_models" / "1" / layout
    before = folder.with_suffix(".conllu").read_text("utf-8")
    ConstrainedParser.from_pretrained(folder).save_pretrained(tmp_path)
    for parser in map(ConstrainedParser.from_pretrained, (folder, tmp_path)):
        parses = parser.parse_text("Owls hunt mice. The heron watched the pond and slept.", beam=1)
        assert "".join(parse.to_conllu() for parse in parses) == before


def test_a_hub_id_is_fetched_through_huggingface_hub(trained, monkeypatch):
    def download(name, filename=None, **options):
        if name != "someone/parser":
            raise OSError("404")
        return trained()

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    assert len(ConstrainedParser.from_pretrained("someone/parser").parse(["Owls", "hunt"])) == 2
    with pytest.raises(ModelError, match="nor a parser on the Hugging Face Hub: 404"):
        ConstrainedParser.from_pretrained("someone/else")


def test_revisions_load_offline_from_huggingface_hubs_cache(trained, tmp_path):
    repository = tmp_path / "models--someone--parser"
    (repository / "refs").mkdir(parents=True)
    for digit, (revision, layer) in enumerate([("main", "tree"), ("v2", "graph")]):
        (repository / "refs" / revision).write_text(str(digit) * 40)
        shutil.copytree(trained(layers=layer), repository / "snapshots" / (str(digit) * 40))

    def load(**options):
        options |= {"cache_dir": tmp_path, "local_files_only": True}
        return ConstrainedParser.from_pretrained("someone/parser", **options)

    assert (load().layers, load(revision="v2").layers) == (["tree"], ["graph"])
    with pytest.raises(ModelError, match="Hugging Face Hub"):
        load(revision="v3")
    with pytest.raises(ModelError, match="no revision"):
        ConstrainedParser.from_pretrained("en", revision="v2")


def test_the_model_card_has_the_hubs_metadata(trained):
    metadata = ModelCard.load(trained() / "README.md").data
    assert (metadata.library_name, metadata.base_model) == ("constrained-dpsg", None)
