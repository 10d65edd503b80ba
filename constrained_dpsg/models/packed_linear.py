"""Linear layers that parse through oneDNN, in the same fp32.

torch's default, MKL, leaves AVX-512 unused on AMD processors and repacks the weights at each call.
"""

from typing import Any, Self

import torch
from torch import Tensor, nn

_USUAL_ROWS = 128


class PackedLinear(nn.Linear):
    """A plain nn.Linear outside inference mode: in training, and under stock `generate`."""

    _packed: tuple[tuple[int, int], Tensor] | None = None

    def forward(self, input: Tensor) -> Tensor:
        weight = self.weight
        is_plain = input.is_cpu and input.dtype == weight.dtype == torch.float32
        is_plain &= not torch.is_autocast_enabled("cpu")
        if not (is_plain and input.numel() and torch.is_inference_mode_enabled()):
            return super().forward(input)
        stamp, packed = (weight.data_ptr(), weight._version), self._packed
        if packed is None or packed[0] != stamp:
            reordered = torch.ops.mkldnn._reorder_linear_weight(weight.detach(), _USUAL_ROWS)
            packed = self._packed = stamp, reordered
        # The operator that torch.compile's CPU backend emits for a linear layer.
        output: Tensor = torch.ops.mkldnn._linear_pointwise(
            input, packed[1], self.bias, "none", [], ""
        )
        return output

    def train(self, mode: bool = True) -> Self:
        self._packed = None  # a fused optimiser changes weights without a new version
        return super().train(mode)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_packed": None}


def pack_linear_layers(network: nn.Module) -> None:
    if torch.backends.mkldnn.is_available() and "AVX" in torch.backends.cpu.get_cpu_capability():
        for module in network.modules():
            if type(module) is nn.Linear and not module.weight.is_inference():
                module.__class__ = PackedLinear
