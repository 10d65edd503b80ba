"""The compact network as plain functions of tensors, which torch runs and onnxruntime gets.

A saved model's graphs are made from these. If what one takes or gives changes, so must
`exported.graphs.INTERFACE`.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from constrained_dpsg.arrays import Floats
from constrained_dpsg.models.bf16 import arithmetic
from constrained_dpsg.models.compact_network import CompactNetwork
from constrained_dpsg.models.unit_decoder import Cache, Memory, Steps


def encode(network: CompactNetwork, _: int, *pieces: Tensor) -> Sequence[Tensor]:
    return [network.encoder(*pieces).last_hidden_state]


def remember(network: CompactNetwork, layer: int, *inputs: Tensor) -> Sequence[Tensor]:
    return network.decoder_of(layer).remember(*inputs)


def head(
    network: CompactNetwork, layer: int, sentences: Tensor, *inputs: Tensor
) -> Sequence[Tensor]:
    """One step: the heads' log-probabilities, its state, and its keys and values."""
    steps, times = Steps(*inputs[:4]), inputs[4]
    decoder, cache, memory = network.decoder_of(layer), Cache(*inputs[5:7]), Memory(*inputs[7:])
    state, own = decoder.step(memory, sentences, steps, times, cache)
    logits = decoder.head_logits(memory, sentences, steps, state)
    first = 0 if network.encodings[layer].stops else 1
    return [_normalised(logits[..., first:]), state, *(part[:, :, 0].float() for part in own)]


def label(network: CompactNetwork, layer: int, *inputs: Tensor) -> Sequence[Tensor]:
    logits = network.decoder_of(layer).label_logits(Memory(*inputs[4:]), *inputs[:4])
    return [_normalised(logits)]


def tag(network: CompactNetwork, layer: int, state: Tensor, label: Tensor) -> Sequence[Tensor]:
    return [_normalised(network.decoder_of(layer).tag_logits(state, label))]


def columns(network: CompactNetwork, _: int, *inputs: Tensor) -> Sequence[Tensor]:
    assert network.column_head is not None
    return [*network.column_head(*inputs).values()]


def starts(network: CompactNetwork, _: int, words: Tensor) -> Sequence[Tensor]:
    assert network.start_head is not None
    return [network.start_head(words)]


def _normalised(logits: Tensor) -> Tensor:
    return logits[:, 0].log_softmax(-1)


STAGES: dict[str, Callable[..., Sequence[Tensor]]] = {
    "encode": encode,
    "remember": remember,
    "head": head,
    "label": label,
    "tag": tag,
    "columns": columns,
    "starts": starts,
}


class TorchStages:
    def __init__(self, network: CompactNetwork, precision: str) -> None:
        self.network, self.device, self.precision = network, network.device, precision

    @torch.inference_mode()
    def run(self, stage: str, layer: int, *inputs: Any) -> Sequence[Tensor]:
        tensors = (torch.as_tensor(each, device=self.device) for each in inputs)
        with arithmetic(self.device, self.precision):
            return STAGES[stage](self.network, layer, *tensors)

    def zeros(self, *shape: int) -> Tensor:
        with torch.inference_mode(False):  # or the caller could not write to it
            return torch.zeros(shape, device=self.device)

    def to_numpy(self, array: Tensor) -> Floats:
        return array.float().cpu().numpy()
