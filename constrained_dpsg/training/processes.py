"""The processes of a run: one, or several under `accelerate launch`."""

import os
from collections.abc import Sequence
from datetime import timedelta

import torch
from accelerate import PartialState
from accelerate.utils import broadcast_object_list, reduce
from torch import nn

# The others wait while the first trains the tokenizer or scores the dev set.
_PATIENCE = timedelta(hours=12)


def processes() -> PartialState:
    # accelerate cannot join processes on Apple's GPU: each would think itself the only one.
    can_join = torch.accelerator.is_available() and not torch.backends.mps.is_available()
    on_cpus = int(os.environ.get("WORLD_SIZE", 1)) > 1 and not can_join
    return PartialState(cpu=on_cpus, timeout=_PATIENCE)


def from_first[Value](value: Value) -> Value:
    """The first process's value, in each."""
    shared: Value = broadcast_object_list([value])[0]
    return shared


def sum_gradients(parameters: Sequence[nn.Parameter]) -> None:
    """Over the processes. DistributedDataParallel would need every loss to come from `forward`."""
    for parameter in parameters:
        if parameter.grad is None:
            parameter.grad = torch.zeros_like(parameter)
    if processes().num_processes > 1:
        gradients = [each.grad for each in parameters if each.grad is not None]
        total = reduce(torch.cat([each.flatten() for each in gradients]), "sum")
        for own, part in zip(gradients, total.split([g.numel() for g in gradients]), strict=True):
            own.copy_(part.view_as(own))
