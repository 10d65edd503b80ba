"""Cuts a trained parser's T5 encoder down to a smaller one, for `dpsg train --base`.

    python recipes/pruned_base.py MODEL TREEBANK FOLDER --layers 4 --heads 4 --neurons 512

It keeps the lowest layers, and in them the attention heads and feed-forward neurons that the
parser's loss on TREEBANK depends on most.
"""

import argparse
import copy
import random
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedTokenizerFast, T5EncoderModel

from constrained_dpsg import Sentence, read
from constrained_dpsg.models.storage import Model
from constrained_dpsg.training.data import example

BATCHES, BATCH_PIECES = 100, 800


def importances(
    model: Model, sentences: Sequence[Sentence], readers: Sequence[nn.Linear]
) -> list[Tensor]:
    """For each input of each of `readers`, what silencing it would cost, to first order."""
    generator = model.generator.in_torch()
    learnt = [*(layer.name for layer in generator.spec.layers), *generator.spec.columns]
    batches = list(generator.batches(sentences, BATCH_PIECES))
    weights = [reader.weight for reader in readers]
    totals = [torch.zeros_like(weight[0]) for weight in weights]
    for batch in random.Random(0).sample(batches, min(BATCHES, len(batches))):
        examples = [example(sentences[at], generator, model.rules, learnt) for at in batch]
        gradients = torch.autograd.grad(generator.loss(examples, 0), weights)
        for total, weight, gradient in zip(totals, weights, gradients, strict=True):
            total += (weight.detach() * gradient).sum(0).abs()
    return totals


def pruned(model: Model, sentences: Sequence[Sentence], args: argparse.Namespace) -> Any:
    whole = model.generator.in_torch().network.encoder.pretrained
    blocks, config = whole.encoder.block[: args.layers], copy.deepcopy(whole.config)
    readers = [block.layer[0].SelfAttention.o for block in blocks]
    readers += [block.layer[1].DenseReluDense.wo for block in blocks]
    found = importances(model, sentences, readers)
    # All layers keep the same heads, since they share one position bias for each.
    by_head = torch.stack(found[: len(blocks)]).view(len(blocks), config.num_heads, -1)
    heads = by_head.sum((0, 2)).topk(args.heads).indices
    channels = torch.arange(by_head[0].numel()).view(by_head[0].shape)[heads.cpu()].flatten()
    state = whole.state_dict()
    for level, importance in enumerate(found[len(blocks) :]):
        neurons, prefix = importance.topk(args.neurons).indices, f"encoder.block.{level}.layer."
        for name in (name for name in state if name.startswith(prefix)):
            role = name.split(".")[-2]
            if role in ("q", "k", "v") or role.startswith("wi"):
                state[name] = state[name][neurons if role.startswith("wi") else channels]
            elif role in ("o", "wo", "relative_attention_bias"):
                state[name] = state[name][:, {"o": channels, "wo": neurons}.get(role, heads)]
    config.update({"num_layers": len(blocks), "num_heads": args.heads, "d_ff": args.neurons})
    small = T5EncoderModel(config)
    small.load_state_dict({name: state[name] for name in small.state_dict()})
    return small


def main(argv: Sequence[str] | None = None) -> None:
    options = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name in ("model", "treebank", "folder"):
        options.add_argument(name)
    for name in ("--layers", "--heads", "--neurons"):
        options.add_argument(name, type=int, required=True)
    args = options.parse_args(argv)
    model = Model.load(args.model, precision="fp32")
    pruned(model, list(read(args.treebank)), args).save_pretrained(args.folder)
    pieces = model.generator.splitter.tokenizer
    unknown = pieces.id_to_token(model.generator.spec.unknown_id)
    PreTrainedTokenizerFast(tokenizer_object=pieces, unk_token=unknown).save_pretrained(args.folder)


if __name__ == "__main__":
    main()
