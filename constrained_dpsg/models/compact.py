"""The compact layout: the encoder reads only the words, and a decoder takes one step a unit."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModelForTextEncoding, AutoTokenizer

from constrained_dpsg.arrays import Floats, Ints
from constrained_dpsg.encodings.decisions import STOP, UNKNOWN
from constrained_dpsg.encodings.dpsg import HEAD, LABEL, TAG, Dpsg, DpsgMachine
from constrained_dpsg.encodings.pieces import PieceSplitter
from constrained_dpsg.models.compact_network import CompactNetwork
from constrained_dpsg.models.generator import (
    Example,
    Generator,
    blocks_of,
    nearest_label,
    residual_dropout_only,
)
from constrained_dpsg.models.spec import ModelSpec
from constrained_dpsg.models.unit_decoder import Cache, Memory, Steps, UnitDecoder
from constrained_dpsg.models.word_encoder import encoder_inputs
from constrained_dpsg.sentence import Sentence

_WIDTH = 384
_WINDOW = 512
_TAG_WEIGHT = 0.5
_DECODER_DROPOUT_FACTOR = 1.5


class CompactGenerator(Generator):
    network: CompactNetwork

    @classmethod
    def from_base(cls, spec: ModelSpec) -> Self:
        tokenizer: Any = AutoTokenizer.from_pretrained(spec.base)
        pretrained = AutoModelForTextEncoding.from_pretrained(spec.base, dtype=torch.float32)
        config = pretrained.config
        reach = getattr(config, "max_position_embeddings", None) or 0
        masks = (tokenizer.mask_token_id, tokenizer.get_vocab().get("<extra_id_0>"))
        spec.unknown_id = tokenizer.unk_token_id
        spec.network = {
            "encoder": {**config.to_diff_dict(), "model_type": config.model_type},
            "width": min(_WIDTH, config.hidden_size),
            "window": min(_WINDOW, reach - 2) if reach > 0 else _WINDOW,  # RoBERTa skips two
            "mask_id": next((mask for mask in masks if mask is not None), spec.unknown_id or 0),
        }
        splitter = PieceSplitter(tokenizer.backend_tokenizer.to_str(), spec.unknown_id)
        return cls(spec, splitter, CompactNetwork(spec.network, _encodings(spec), pretrained))

    @classmethod
    def from_spec(cls, spec: ModelSpec, splitter: PieceSplitter) -> Self:
        return cls(spec, splitter, CompactNetwork(spec.network, _encodings(spec)))

    def successor(self, spec: ModelSpec) -> Self:
        spec.network, spec.unknown_id = self.spec.network, self.spec.unknown_id
        network = CompactNetwork(spec.network, _encodings(spec), self.network.encoder.pretrained)
        network.encoder = self.network.encoder
        trees = self.spec.layers[0].inventory.labels, spec.layers[0].inventory.labels
        for index, layer in enumerate(spec.layers):
            source = min(index, len(self.spec.layers) - 1)
            old, new = self.spec.layers[source].inventory, layer.inventory
            network.decoder_of(index).take_over(
                self.network.decoder_of(source),
                labels=_sources(old.labels, new.labels),
                tags=_sources(old.tags, new.tags),
                tree_labels=_sources(*trees),
            )
        return type(self)(spec, self.splitter, network)

    def encoding(self, layer: int) -> Dpsg:
        return self.network.encodings[layer]

    def size(self, sentence: Sentence) -> int:
        return 1 + sum(len(self.splitter.word(word.form)) for word in sentence.words)

    def _inputs(self, sentences: Sequence[Sentence]) -> dict[str, Tensor]:
        forms = [sentence.forms for sentence in sentences]
        inputs = encoder_inputs(forms, self.splitter, self.spec.network["window"])
        return {name: tensor.to(self.device) for name, tensor in inputs.items()}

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
    def encode(self, sentences: Sequence[Sentence]) -> list[Tensor]:
        states = self.network.encoder(**self._inputs(sentences)).last_hidden_state
        return [row[: len(s) + 1] for row, s in zip(states, sentences, strict=True)]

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
        inputs = self._inputs(sentences)
        ids = inputs["input_ids"]
        frame = torch.tensor([*self.splitter.opening, *self.splitter.closing]).to(ids)
        hidden = (torch.rand(ids.shape, device=self.device) < piece_dropout) & ~torch.isin(
            ids, frame
        )
        inputs["input_ids"] = ids.masked_fill(hidden, self.spec.network["mask_id"])
        words = self.network.encoder(**inputs).last_hidden_state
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
            loss = loss + _summed_loss(forced.head_logits[..., first:], heads)
            loss = loss + _summed_loss(forced.label_logits, forced.label)
            if forced.tag_logits is not None:
                loss = loss + _TAG_WEIGHT * _summed_loss(forced.tag_logits, forced.tag)
        return loss

    def prepare_for_training(self, dropout: float) -> list[list[nn.Parameter]]:
        pretrained = self.network.encoder.pretrained
        residual_dropout_only(pretrained, dropout)
        residual_dropout_only(self.network.decoders, dropout * _DECODER_DROPOUT_FACTOR)
        pretrained.requires_grad_(False)  # the embeddings stay frozen
        blocks = [list(block.requires_grad_().parameters()) for block in blocks_of(pretrained)]
        own = {*self.network.parameters()} - {*pretrained.parameters()}
        return [*blocks, [parameter for parameter in self.network.parameters() if parameter in own]]

    def usual_rate(self, parameter: nn.Parameter) -> float:
        """T5's weights are several times as large as BERT's and its kin's, and so are its steps."""
        config = self.spec.network["encoder"]
        if not config["model_type"].endswith("t5"):
            return 1.5e-4
        return 1.5e-3 if config.get("d_model", 512) <= 512 else 7e-4


def _sources(old: Sequence[str], new: Sequence[str]) -> dict[int, int]:
    """For each new name's index, that of the old one that it starts from."""
    nearest = {index: nearest_label(name, old) for index, name in enumerate(new)}
    return {index: old.index(name) for index, name in nearest.items() if name}


def _encodings(spec: ModelSpec) -> list[Dpsg]:
    return [spec.encoding(layer) for layer in range(len(spec.layers))]


def _summed_loss(logits: Tensor, targets: Tensor) -> Tensor:
    return cross_entropy(
        logits.flatten(0, 1), targets.flatten(), ignore_index=UNKNOWN, reduction="sum"
    )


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
