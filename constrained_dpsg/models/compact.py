"""The compact layout: the encoder reads only the words, and a decoder takes one step a unit."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.nn.utils.rnn import pad_sequence

from constrained_dpsg.arrays import Floats
from constrained_dpsg.encodings.decisions import UNKNOWN
from constrained_dpsg.encodings.dpsg import Dpsg
from constrained_dpsg.models.compact_network import CompactNetwork
from constrained_dpsg.models.compact_scorer import CompactScorer
from constrained_dpsg.models.generator import Example
from constrained_dpsg.models.spec import GRAPH, ModelSpec
from constrained_dpsg.models.word_encoder import WordEncoder
from constrained_dpsg.models.word_model import WordModel, copy_weights, row_sources, summed_loss
from constrained_dpsg.sentence import LEMMA, Sentence

_TAG_WEIGHT = 0.5


class CompactGenerator(WordModel):
    network: CompactNetwork
    annotates = True

    @classmethod
    def new_network(cls, spec: ModelSpec, encoder: WordEncoder) -> CompactNetwork:
        return CompactNetwork(encoder, spec)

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
        if other.network.column_head and self.network.column_head:
            tags = row_sources(*(each.spec.layers[0].inventory.tags for each in (other, self)))
            by_row = dict.fromkeys(
                ["tree_reader.label", "tree_reader.child_gate"], after_none(trees)
            )
            by_row["tag"] = after_none(tags)
            for name, classes in self.spec.columns.items():
                old_rows = {each: row for row, each in enumerate(other.spec.columns.get(name, ()))}
                by_row[f"outputs.{name}"] = {
                    row: old_rows[each] for row, each in enumerate(classes) if each in old_rows
                }
            copy_weights(other.network.column_head, self.network.column_head, by_row)
        if other.network.start_head and self.network.start_head:
            copy_weights(other.network.start_head, self.network.start_head, {})

    def encoding(self, layer: int) -> Dpsg:
        return self.network.encodings[layer]

    def _context(self, layer: int, sentences: Sequence[Sentence]) -> dict[str, Tensor]:
        """The sentences' lengths and, for a graph beside a tree, their trees."""
        context = {"lengths": torch.tensor([len(s) for s in sentences], device=self.device)}
        return context | ({"tree": self._parsed(sentences)[..., :2]} if layer else {})

    def _parsed(self, sentences: Sequence[Sentence]) -> Tensor:
        """[sentences, 1 + words, 3]: each word's head, label and UPOS."""
        inventory = self.spec.layers[0].inventory
        labels, tags = inventory.label_index, inventory.tag_index
        table = np.full((len(sentences), 1 + max(map(len, sentences)), 3), (0, UNKNOWN, UNKNOWN))
        for row, sentence in enumerate(sentences):
            table[row, 1 : len(sentence) + 1, 2] = [
                tags.get(word.upos or "", UNKNOWN) for word in sentence.words
            ]
            if self.spec.layers[0].name != GRAPH and (arcs := sentence.tree):
                cells = [(head, labels.get(label, UNKNOWN)) for head, _, label in arcs]
                table[row, [arc.dependent for arc in arcs], :2] = cells
        return torch.from_numpy(table).to(self.device)

    def _column_logits(self, words: Tensor, sentences: Sequence[Sentence]) -> dict[str, Tensor]:
        assert self.network.column_head is not None
        parsed = self._parsed(sentences)
        width = parsed.shape[1]
        places = [row * width + w.id for row, each in enumerate(sentences) for w in each.words]
        logits: dict[str, Tensor] = self.network.column_head(
            words, parsed, torch.tensor(places, device=self.device)
        )
        return logits

    @torch.inference_mode()
    def column_logits(
        self, states: Sequence[Tensor], parses: Sequence[Sentence]
    ) -> dict[str, Floats]:
        logits = self._column_logits(pad_sequence(list(states), batch_first=True), parses)
        return {name: own.cpu().numpy() for name, own in logits.items()}

    @torch.inference_mode()
    def start_logits(self, states: Sequence[Tensor]) -> list[Floats]:
        assert self.network.start_head is not None
        logits = self.network.start_head(pad_sequence(list(states), batch_first=True)).cpu().numpy()
        return [row[: len(own) - 1] for row, own in zip(logits, states, strict=True)]

    @torch.inference_mode()
    def scorer(
        self, layer: int, states: Sequence[Tensor], sentences: Sequence[Sentence]
    ) -> CompactScorer:
        decoder = self.network.decoder_of(layer)
        padded = pad_sequence(list(states), batch_first=True)
        return CompactScorer(decoder, decoder.remember(padded, **self._context(layer, sentences)))

    def generate_inputs(self, sentences: Sequence[Sentence], layer: int = 0) -> dict[str, Any]:
        return self._inputs(sentences) | self._context(layer, sentences)

    def loss(self, examples: Sequence[Example], piece_dropout: float) -> Tensor:
        words = self.encode_for_training([example.sentence for example in examples], piece_dropout)
        loss = self._start_loss(words, examples)
        if rows := [row for row, example in enumerate(examples) if example.units]:
            examples = [examples[row] for row in rows]
            words = words[rows, : 1 + max(len(example.sentence) for example in examples)]
            loss = loss + self._arc_loss(words, examples) + self._column_loss(words, examples)
        return loss

    def _start_loss(self, words: Tensor, examples: Sequence[Example]) -> Tensor:
        if self.network.start_head is None:
            return torch.zeros((), device=self.device)
        starts, counts = np.zeros((2, len(examples), words.shape[1] - 1), np.float32)
        for row, example in enumerate(examples):
            starts[row, [position - 1 for position in example.starts]] = 1
            counts[row, 1 : len(example.sentence)] = 1
        right, weights = (torch.from_numpy(each).to(self.device) for each in (starts, counts))
        logits = self.network.start_head(words)
        return binary_cross_entropy_with_logits(logits, right, weights, reduction="sum")

    def _column_loss(self, words: Tensor, examples: Sequence[Example]) -> Tensor:
        loss, sentences = torch.zeros((), device=self.device), [each.sentence for each in examples]
        if self.network.column_head is None:
            return loss
        logits = self._column_logits(words, sentences)
        if LEMMA in logits:
            priors = self.columns.edit_priors([form for each in sentences for form in each.forms])
            logits[LEMMA] = logits[LEMMA] + torch.from_numpy(priors).to(self.device)
        for name, own in logits.items():
            right = [option for each in examples for option in (each.choices or {})[name]]
            loss = loss + _TAG_WEIGHT * summed_loss(own, torch.tensor(right, device=self.device))
        return loss

    def _arc_loss(self, words: Tensor, examples: Sequence[Example]) -> Tensor:
        loss, sentences = torch.zeros((), device=self.device), [each.sentence for each in examples]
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
