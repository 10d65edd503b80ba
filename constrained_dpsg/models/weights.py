"""A network's weights in a safetensors file: each once, in 32 bits or 8."""

from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save
from torch import nn

_SCALE = ":scale"
_SMALLEST_QUANTISED = 4096  # smaller tensors, such as position biases, are few and sensitive


def save_weights(network: nn.Module, path: Path, bits: int) -> None:
    """In 8 bits, each row of a matrix has its own scale."""
    tensors = {}
    for name, parameter in network.named_parameters():  # lists a shared weight once
        weight = parameter.detach().float().cpu().contiguous()
        if bits == 8 and weight.ndim == 2 and weight.numel() >= _SMALLEST_QUANTISED:
            scale = weight.abs().amax(1, keepdim=True).clamp(min=1e-12) / 127
            tensors[name], tensors[name + _SCALE] = (weight / scale).round().to(torch.int8), scale
        else:
            tensors[name] = weight
    stored_as = {parameter: name for name, parameter in network.named_parameters()}
    every = network.named_parameters(remove_duplicate=False)
    aliases = {name: stored_as[parameter] for name, parameter in every if name not in tensors}
    path.write_bytes(save(tensors, aliases))  # `save_file` makes a file that only its owner reads


def load_weights(network: nn.Module, path: Path) -> None:
    """Fill a network whose weights may be uninitialised. The file says which ones are shared."""
    with safe_open(path, "pt") as file:
        names, aliases = set(file.keys()), file.metadata() or {}
        loaded: dict[str, nn.Parameter] = {}
        for name, old in list(network.named_parameters(remove_duplicate=False)):
            stored = aliases.get(name, name)
            if stored not in loaded:
                weight = file.get_tensor(stored).to(torch.float32, copy=True)
                if stored + _SCALE in names:
                    weight *= file.get_tensor(stored + _SCALE)
                loaded[stored] = nn.Parameter(weight)
            if loaded[stored].shape != old.shape:
                raise ValueError(f"{name} has the wrong shape")
            owner, _, attribute = name.rpartition(".")
            setattr(network.get_submodule(owner), attribute, loaded[stored])
