"""The compact layout as a transformers model, which stock `generate` can drive."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from transformers import (
    GenerationMixin,
    PreTrainedConfig,
    PreTrainedModel,
)
from transformers.modeling_outputs import BaseModelOutput, Seq2SeqLMOutput

from constrained_dpsg.encodings.decisions import END, START, STOP, UNKNOWN, Inventory, Unit
from constrained_dpsg.encodings.dpsg import Dpsg
from constrained_dpsg.models.spec import ModelSpec
from constrained_dpsg.models.unit_decoder import IMPOSSIBLE, Memory, Steps, UnitDecoder
from constrained_dpsg.models.word_encoder import WordEncoder
from constrained_dpsg.models.word_heads import ColumnHead, StartHead
from constrained_dpsg.sentence import MAX_WORDS

# Training hides this share of the earlier words' arcs: in parsing they may be wrong.
_HISTORY_DROPOUT = 0.5


class CompactConfig(PreTrainedConfig):
    model_type = "dpsg-compact"


class Forced(NamedTuple):
    """Logits and targets of every decision of given units, [rows, units, ...] each."""

    head_logits: Tensor
    label_logits: Tensor
    tag_logits: Tensor | None
    head: Tensor  # 0 is the stop and 1 the root
    label: Tensor
    tag: Tensor


class CompactNetwork(PreTrainedModel, GenerationMixin):
    config_class = CompactConfig

    def __init__(self, encoder: WordEncoder, spec: ModelSpec) -> None:
        encodings = [spec.encoding(layer) for layer in range(len(spec.layers))]
        inventories: list[Inventory] = [encoding.inventory for encoding in encodings]
        settings: dict[str, Any] = {
            "is_encoder_decoder": True,
            "vocab_size": max(inventory.first_head for inventory in inventories) + MAX_WORDS + 1,
            "decoder_start_token_id": START,
            "pad_token_id": START,
            "eos_token_id": END,
        }
        super().__init__(CompactConfig(**settings))
        self.encodings, self.encoder = encodings, encoder
        self.decoders = nn.ModuleList(
            UnitDecoder(
                encoder.width,
                len(inventory.labels),
                len(inventory.tags),
                tree_labels=len(inventories[0].labels) if layer else 0,
            )
            for layer, inventory in enumerate(inventories)
        )
        self.column_head = ColumnHead(encoder.width, spec) if spec.columns else None
        self.start_head = StartHead(encoder.width) if spec.scores_starts else None
        self.generation_config.use_cache = False

    def get_encoder(self, modality: str | None = None) -> WordEncoder:
        return self.encoder

    def decoder_of(self, layer: int) -> UnitDecoder:
        decoder = self.decoders[layer]
        assert isinstance(decoder, UnitDecoder)
        return decoder

    def force(self, layer: int, memory: Memory, rows: Sequence[Sequence[Unit]]) -> Forced:
        """Score all units at once, as in training."""
        table = pad_sequence([_step_table(units) for units in rows], True, UNKNOWN).to(self.device)
        word, previous_head, previous_label, continues, head, label, tag, own_label = table.unbind(
            -1
        )
        if self.training:
            hidden = (torch.rand(word.shape, device=self.device) < _HISTORY_DROPOUT) & (
                continues < 1
            )
            previous_head = torch.where(hidden, word - 1, previous_head)
            previous_label = previous_label.masked_fill(hidden, UNKNOWN)
        steps = Steps(word.clamp(min=0), previous_head.clamp(min=0), previous_label, continues > 0)
        sentences = torch.arange(len(rows), device=self.device)
        times = torch.arange(table.shape[1], device=self.device)[None]
        decoder = self.decoder_of(layer)
        state, _ = decoder.step(memory, sentences, steps, times, None)
        return Forced(
            decoder.head_logits(memory, sentences, steps, state),
            decoder.label_logits(memory, sentences, steps.word, state, (head - 1).clamp(min=0)),
            decoder.tag_logits(state, own_label) if self.encodings[layer].inventory.tags else None,
            head,
            label,
            tag,
        )

    def forward(
        self,
        decoder_input_ids: Tensor,
        encoder_outputs: BaseModelOutput,
        lengths: Tensor,
        tree: Tensor | None = None,
        input_ids: Tensor | None = None,
        piece_mask: Tensor | None = None,
        word_edges: Tensor | None = None,
        **_: Any,
    ) -> Seq2SeqLMOutput:
        """The next token's logits, from the whole prefix. Given a `tree`, those of its graph."""
        layer = int(tree is not None)
        encoding = self.encodings[layer]
        inventory = encoding.inventory
        assert encoder_outputs.last_hidden_state is not None
        memory = self.decoder_of(layer).remember(encoder_outputs.last_hidden_state, lengths, tree)
        prefixes = zip(decoder_input_ids[:, 1:].tolist(), lengths.tolist(), strict=True)
        rows, kinds = zip(*(_next_decision(encoding, *prefix) for prefix in prefixes), strict=True)
        forced = self.force(layer, memory, rows)
        logits = torch.full((len(rows), 1, self.config.vocab_size), IMPOSSIBLE, device=self.device)
        for row, (units, kind) in enumerate(zip(rows, kinds, strict=True)):
            last = len(units) - 1
            if kind == "head":
                stop, heads = forced.head_logits[row, last].tensor_split([1])
                logits[row, 0, STOP] = stop[0] if encoding.stops else IMPOSSIBLE
                logits[row, 0, inventory.first_head :][: len(heads)] = heads
            elif kind == "label":
                labels = slice(inventory.first_label, inventory.first_head)
                logits[row, 0, labels] = forced.label_logits[row, last]
            elif kind == "tag" and forced.tag_logits is not None:
                tags = slice(inventory.first_tag, inventory.first_label)
                logits[row, 0, tags] = forced.tag_logits[row, last]
            else:
                logits[row, 0, END] = 0
        return Seq2SeqLMOutput(logits=logits)


def _step_table(units: Sequence[Unit]) -> Tensor:
    """[units, 8]: each step's inputs and targets. A word with no known head stands in for it."""
    table = []
    last_word, last_head, last_label = 0, 0, UNKNOWN
    for word, head, label, tag in units:
        inputs = (word, last_head, last_label, word == last_word)
        if head is None:
            table.append((*inputs, 0, UNKNOWN, tag, last_label if word == last_word else UNKNOWN))
            continue
        targets = (UNKNOWN, UNKNOWN) if head == UNKNOWN else (head + 1, label)
        table.append((*inputs, *targets, tag, label))
        last_word, last_head, last_label = word, word if head == UNKNOWN else head, label
    return torch.tensor(table)


def _next_decision(encoding: Dpsg, prefix: list[int], length: int) -> tuple[list[Unit], str]:
    """The units so far, the last being the one that the next decision belongs to."""
    units = encoding.read(prefix).units
    # Beam search also feeds illegal prefixes, and those of finished rows.
    if not length or any(word > length or (head or 0) > length for word, head, _, _ in units):
        return [Unit(0, UNKNOWN)], "end"
    if not units:
        return [Unit(1, UNKNOWN)], "head"
    word, head, label, tag = units[-1]
    if head is not None and label == UNKNOWN:
        return units, "label"
    if head is not None and encoding.stops:
        return [*units, Unit(word, UNKNOWN)], "head"
    if encoding.inventory.tags and tag == UNKNOWN:
        return units, "tag"
    return ([*units, Unit(word + 1, UNKNOWN)], "head") if word < length else (units, "end")
