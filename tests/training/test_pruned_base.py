"""The recipe that cuts a parser's encoder down to `en-fast`'s base."""

import torch
from transformers import T5EncoderModel

from constrained_dpsg.models.storage import Model
from recipes import pruned_base
from tests.support import SAMPLE


def prune(source, folder, heads, neurons):
    sizes = ["--layers", 1, "--heads", heads, "--neurons", neurons]
    pruned_base.main(list(map(str, [source, SAMPLE, folder, *sizes])))
    return str(folder)


def test_keeping_everything_reorders_the_encoder_and_changes_nothing(trained, tmp_path):
    whole = Model.load(trained(), "cpu").generator.network.encoder.pretrained
    kept = T5EncoderModel.from_pretrained(prune(trained(), tmp_path, heads=2, neurons=64))
    pieces = torch.tensor([[37, 1782, 7, 9601, 1]])
    assert torch.allclose(kept(pieces)[0], whole(pieces)[0], atol=1e-5)


def test_a_pruned_base_trains(trained, tmp_path):
    model = Model.load(trained(base=prune(trained(), tmp_path, heads=1, neurons=16)), "cpu")
    config = model.generator.network.encoder.pretrained.config
    assert (config.num_heads, config.d_ff) == (1, 16)
