"""The compact decoder's scores, a decision at a time, as the search asks for them."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from constrained_dpsg.arrays import Floats, Ints
from constrained_dpsg.encodings.decisions import STOP, UNKNOWN
from constrained_dpsg.encodings.dpsg import HEAD, LABEL, TAG, DpsgMachine

_HEAD_WIDTH = 64


def attention_heads(width: int) -> int:
    return max(width // _HEAD_WIDTH, 1)


class Stages(Protocol):
    """Runs the functions in `stages.py`. Its own arrays index as numpy's do."""

    def run(self, stage: str, layer: int, *inputs: Any) -> Sequence[Any]:
        """Inputs are its own arrays or numpy's."""

    def zeros(self, *shape: int) -> Any: ...

    def to_numpy(self, array: Any) -> Floats: ...


class CompactScorer:
    """Runs the decoder once a unit, with a cache; labels and tags reuse that step's state."""

    def __init__(self, stages: Stages, layer: int, memory: Sequence[Any]) -> None:
        self.stages, self.layer, self.memory = stages, layer, memory
        count, nodes, self.width = memory[0].shape
        self.cache = self._new_cache(count, nodes)
        self.state = stages.zeros(count, 1, self.width)
        self.rows = np.arange(count)  # the cache's row for each of ours, until the next step

    def _new_cache(self, rows: int, capacity: int) -> list[Any]:
        heads = attention_heads(self.width)
        return [self.stages.zeros(rows, heads, capacity, self.width // heads) for _ in range(2)]

    def select(self, rows: Ints) -> None:
        self.rows = self.rows[rows]

    def log_probs(self, machine: DpsgMachine) -> Floats:
        stages, inventory = self.stages, machine.encoding.inventory
        first_label, first_head = inventory.first_label, inventory.first_head
        scores = np.full(
            (len(self.rows), first_head + machine.structure.width), -np.inf, np.float32
        )
        for_head, for_label, for_tag = (
            (machine.expects == kind).nonzero()[0] for kind in (HEAD, LABEL, TAG)
        )
        if len(for_label):
            (found,) = stages.run(
                "label",
                self.layer,
                machine.sentences[for_label],
                machine.word[for_label, None],
                self.state[self.rows[for_label]],
                machine.pending[for_label, None],
                *self.memory,
            )
            scores[for_label, first_label:first_head] = stages.to_numpy(found)
        if len(for_tag):
            label = np.where(machine.has_arc, machine.label, UNKNOWN)[for_tag, None]
            (found,) = stages.run("tag", self.layer, self.state[self.rows[for_tag]], label)
            scores[for_tag, inventory.first_tag : first_label] = stages.to_numpy(found)
        if len(for_head):
            found = stages.to_numpy(self._step(machine))[for_head]
            if machine.encoding.stops:
                scores[for_head, STOP], found = found[:, 0], found[:, 1:]
            scores[for_head, first_head:] = found
        return scores

    def _step(self, machine: DpsgMachine) -> Any:
        """Steps every row, since a row in mid-unit just repeats its step; scores the heads."""
        times, in_order = machine.units_written, np.arange(len(self.rows))
        needed, capacity = int(times.max()) + 1, self.cache[0].shape[2]
        if np.array_equal(self.rows, in_order) and needed <= capacity:
            self.cache = [part[: len(in_order)] for part in self.cache]
        else:
            old, self.cache = self.cache, self._new_cache(len(in_order), needed + min(8, needed))
            for new_part, old_part in zip(self.cache, old, strict=True):
                new_part[:, :, : min(needed, capacity)] = old_part[self.rows, :, :needed]
        self.rows = in_order
        steps = (machine.word, machine.head, machine.label, machine.has_arc, times)
        scores, self.state, *latest = self.stages.run(
            "head",
            self.layer,
            machine.sentences,
            *(array[:, None] for array in steps),
            *(part[:, :, :needed] for part in self.cache),
            *self.memory,
        )
        for part, own in zip(self.cache, latest, strict=True):
            part[in_order, :, times] = own
        return scores
