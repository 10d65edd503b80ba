"""The compact layout: the encoder reads only the words, and a decoder takes one step a unit."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from constrained_dpsg.arrays import Floats, Ints
from constrained_dpsg.encodings.decisions import STOP, UNKNOWN
from constrained_dpsg.encodings.dpsg import HEAD, LABEL, TAG, Dpsg, DpsgMachine
from constrained_dpsg.models.compact_network import CompactNetwork
from constrained_dpsg.models.generator import (
    Example,
)
from constrained_dpsg.models.spec import ModelSpec
from constrained_dpsg.models.unit_decoder import Cache, Memory, Steps, UnitDecoder
from constrained_dpsg.models.word_encoder import WordEncoder
from constrained_dpsg.models.word_model import WordModel, copy_weights, row_sources, summed_loss
from constrained_dpsg.sentence import Sentence

_TAG_WEIGHT = 0.5


class CompactGenerator(WordModel):
    network: CompactNetwork

    @classmethod
    def new_network(cls, spec: ModelSpec, encoder: WordEncoder) -> CompactNetwork:
        return CompactNetwork(encoder, [spec.encoding(layer) for layer in range(len(spec.layers))])

    def take_over(self, other: Self) -> None:
        def after_none(rows: dict[int, int]) -> dict[int, int]:
            return {0: 0} | {ours + 1: theirs + 1 for ours, theirs in rows.items()}

        trees = row_sources(*(each.spec.layers[0].inventory.labels for each in (other, self)))
        for index, layer in enumerate(self.spec.layers):
            source = min(index, len(other.spec.layers) - 1)
            old, new = other.spec.layers[source].inventory, layer.inventory
            labels = row_sources(old.labels, new.labels)
            by_row = {"label_out": labels, "tag_out": row_sources(old.tags, new.tags)}
            by_row |= dict.fromkeys(["previous_label", "tag_label"], after_none(labels))
            by_row |= dict.fromkeys(
                ["tree_reader.label", "tree_reader.child_gate"], after_none(trees)
            )
            copy_weights(other.network.decoder_of(source), self.network.decoder_of(index), by_row)

    def encoding(self, layer: int) -> Dpsg:
        return self.network.encodings[layer]

    def _context(self, layer: int, sentences: Sequence[Sentence]) -> dict[str, Tensor]:
        """The sentences' lengths and, for a graph beside a tree, their trees."""
        context = {"lengths": torch.tensor([len(s) for s in sentences], device=self.device)}
        if layer:
            index = self.encoding(0).inventory.label_index
            tree = np.full((len(sentences), 1 + max(map(len, sentences)), 2), (0, UNKNOWN))
            for row, sentence in enumerate(sentences):
                for head, word, label in sentence.tree:
                    tree[row, word] = head, index.get(label, UNKNOWN)
            context["tree"] = torch.from_numpy(tree).to(self.device)
        return context

    @torch.inference_mode()
    def scorer(
        self, layer: int, states: Sequence[Tensor], sentences: Sequence[Sentence]
    ) -> "CompactScorer":
        decoder = self.network.decoder_of(layer)
        padded = pad_sequence(list(states), batch_first=True)
        return CompactScorer(decoder, decoder.remember(padded, **self._context(layer, sentences)))

    def generate_inputs(self, sentences: Sequence[Sentence], layer: int = 0) -> dict[str, Any]:
        return self._inputs(sentences) | self._context(layer, sentences)

    def loss(self, examples: Sequence[Example], piece_dropout: float) -> Tensor:
        sentences = [example.sentence for example in examples]
        words = self.encode_for_training(sentences, piece_dropout)
        loss = torch.zeros((), device=self.device)
        for layer, encoding in enumerate(self.network.encodings):
            memory = self.network.decoder_of(layer).remember(
                words, **self._context(layer, sentences)
            )
            forced = self.network.force(
                layer, memory, [example.units[layer] for example in examples]
            )
            first = 0 if encoding.stops else 1
            heads = (forced.head - first).clamp(min=UNKNOWN)
            loss = loss + summed_loss(forced.head_logits[..., first:], heads)
            loss = loss + summed_loss(forced.label_logits, forced.label)
            if forced.tag_logits is not None:
                loss = loss + _TAG_WEIGHT * summed_loss(forced.tag_logits, forced.tag)
        return loss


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
