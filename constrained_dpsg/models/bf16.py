"""Running torch in bf16, in training and in parsing."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

# Not cuDNN's, which plans anew for each shape: few of our batches or steps share one.
_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def is_faster_in_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    has = torch.cpu.get_capabilities().get
    # Only AMD has SSE4a. On Intel without AMX, AVX-512's bf16 product is slower than fp32's.
    return device.type == "cpu" and bool(has("amx_bf16") or has("avx512_bf16") and has("sse4a"))


@contextmanager
def arithmetic(device: torch.device, precision: str) -> Iterator[None]:
    with (
        torch.autocast(device.type, torch.bfloat16, enabled=precision == "bf16"),
        sdpa_kernel(_ATTENTION),
    ):
        yield
