"""The compact decoder's scores, a decision at a time, as the search asks for them."""

import numpy as np
import torch
from torch import Tensor

from constrained_dpsg.arrays import Floats, Ints
from constrained_dpsg.encodings.decisions import STOP, UNKNOWN
from constrained_dpsg.encodings.dpsg import HEAD, LABEL, TAG, DpsgMachine
from constrained_dpsg.models.unit_decoder import Cache, Memory, Steps, UnitDecoder


class CompactScorer:
    """Runs the decoder once a unit, with a cache; labels and tags reuse that step's state."""

    def __init__(self, decoder: UnitDecoder, memory: Memory) -> None:
        self.decoder, self.memory = decoder, memory
        count, nodes, width = memory.words.shape
        self.cache = decoder.new_cache(count, nodes)
        self.state = memory.words.new_zeros((count, 1, width))
        self.rows = np.arange(count)  # the cache's row for each of ours, until the next step

    def select(self, rows: Ints) -> None:
        self.rows = self.rows[rows]

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.state.device)

    @torch.inference_mode()
    def log_probs(self, machine: DpsgMachine) -> Floats:
        inventory = machine.encoding.inventory
        first_label, first_head = inventory.first_label, inventory.first_head
        scores = np.full(
            (len(self.rows), first_head + machine.structure.width), -np.inf, np.float32
        )
        for_head, for_label, for_tag = (
            np.flatnonzero(machine.expects == e) for e in (HEAD, LABEL, TAG)
        )

        def column(array: np.ndarray, rows: Ints) -> Tensor:
            return self._tensor(array[rows, None])

        if len(for_label):
            logits = self.decoder.label_logits(
                self.memory,
                self._tensor(machine.sentences[for_label]),
                column(machine.word, for_label),
                self.state[self.rows[for_label]],
                column(machine.pending, for_label),
            )
            scores[for_label, first_label:first_head] = _normalised(logits)
        if len(for_tag):
            label = column(np.where(machine.has_arc, machine.label, UNKNOWN), for_tag)
            logits = self.decoder.tag_logits(self.state[self.rows[for_tag]], label)
            scores[for_tag, inventory.first_tag : first_label] = _normalised(logits)
        if len(for_head):
            logits = self._step(machine)[for_head]
            if machine.encoding.stops:
                both = _normalised(logits)
                scores[for_head, STOP], scores[for_head, first_head:] = both[:, 0], both[:, 1:]
            else:
                scores[for_head, first_head:] = _normalised(logits[..., 1:])
        return scores

    def _step(self, machine: DpsgMachine) -> Tensor:
        """Steps every row, since a row in mid-unit just repeats its step; returns head logits."""
        needed, capacity = int(machine.units_written.max()) + 1, self.cache.keys.shape[2]
        if np.array_equal(self.rows, np.arange(len(self.rows))) and needed <= capacity:
            self.cache = Cache._make(part[: len(self.rows)] for part in self.cache)
        else:
            old, rows = self.cache, self._tensor(self.rows)
            self.cache = self.decoder.new_cache(len(rows), min(needed + 8, 2 * needed))
            for new_part, old_part in zip(self.cache, old, strict=True):
                new_part[:, :, : min(needed, capacity)] = old_part[rows, :, :needed]
        self.rows = np.arange(len(self.rows))
        inputs = (machine.word, machine.head, machine.label, machine.has_arc)
        steps = Steps._make(self._tensor(array[:, None]) for array in inputs)
        sentences = self._tensor(machine.sentences)
        filled = Cache._make(part[:, :, :needed] for part in self.cache)
        times = self._tensor(machine.units_written[:, None])
        self.state = self.decoder.step(self.memory, sentences, steps, times, filled)
        return self.decoder.head_logits(self.memory, sentences, steps, self.state)


def _normalised(logits: Tensor) -> Floats:
    return logits[:, 0].log_softmax(-1).cpu().numpy()
