"""Runs a stock decoder's own layers on a run of tokens for each row, with no padding between them.

transformers' forward pass keeps one cache length for the whole batch, so rows whose forced runs
differ in length cannot share it.
"""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from constrained_dpsg.arrays import Ints

Map = Callable[[Tensor], Tensor]
_SAME = nn.Identity()
_SPARE = 32  # places in the cache, so that it seldom grows


class Attention(NamedTuple):
    query: Map
    key: Map
    value: Map
    out: Map
    before: Map  # T5 normalises before a branch, and BART after it
    after: Map


class Block(NamedTuple):
    own: Attention
    cross: Attention
    feed_forward: Map  # with its residual


class Parts(NamedTuple):
    """One family's decoder, taken apart."""

    embed: Callable[[Tensor, Tensor], Tensor]  # tokens and their places
    blocks: list[Block]
    finish: Map  # to the output layer's input
    heads: int
    scale: float | None
    bias_by_age: Callable[[int], Tensor] | None  # [heads, ages]


def parts_of(network: Any) -> Parts | None:
    families = {"t5": _t5_parts, "mt5": _t5_parts, "bart": _bart_parts}
    family = families.get(network.config.model_type)
    return family(network.get_decoder(), network.config) if family else None


def _t5_parts(decoder: Any, config: Any) -> Parts:
    def attention(inner: Any, norm: Map) -> Attention:
        return Attention(inner.q, inner.k, inner.v, inner.o, norm, _SAME)

    def bias_by_age(ages: int) -> Tensor:
        first = decoder.block[0].layer[0].SelfAttention
        bias: Tensor = first.compute_bias(1, ages, past_seen_tokens=ages - 1)
        return bias[0, :, 0].flip(-1)

    blocks = [
        Block(
            attention(own.SelfAttention, own.layer_norm),
            attention(cross.EncDecAttention, cross.layer_norm),
            feed_forward,
        )
        for own, cross, feed_forward in (block.layer for block in decoder.block)
    ]
    factor = config.d_model**-0.5 if getattr(config, "scale_decoder_outputs", False) else 1.0
    return Parts(
        lambda tokens, _: decoder.embed_tokens(tokens),
        blocks,
        lambda state: decoder.final_layer_norm(state) * factor,
        config.num_heads,
        1.0,
        bias_by_age,
    )


def _bart_parts(decoder: Any, config: Any) -> Parts:
    def attention(inner: Any, norm: Map) -> Attention:
        return Attention(inner.q_proj, inner.k_proj, inner.v_proj, inner.out_proj, _SAME, norm)

    def block(layer: Any) -> Block:
        return Block(
            attention(layer.self_attn, layer.self_attn_layer_norm),
            attention(layer.encoder_attn, layer.encoder_attn_layer_norm),
            lambda x: layer.final_layer_norm(x + layer.fc2(layer.activation_fn(layer.fc1(x)))),
        )

    def embed(tokens: Tensor, places: Tensor) -> Any:
        table = decoder.embed_positions
        # A graph can outrun the learnt places; it goes on at the last, and stays legal.
        placed = table.weight[(places + table.offset).clamp(max=len(table.weight) - 1)]
        return decoder.layernorm_embedding(decoder.embed_tokens(tokens) + placed)

    blocks = list(map(block, decoder.layers))
    return Parts(embed, blocks, _SAME, config.decoder_attention_heads, None, None)


class RaggedDecoder:
    """Caches are [blocks * 2, rows, heads, places, width]: each block's keys, then its values."""

    def __init__(self, parts: Parts, states: Sequence[Tensor]) -> None:
        self.parts, self.device = parts, states[0].device
        self.sizes = np.array([len(state) for state in states])
        packed, (rows, places) = torch.cat(list(states)), self._spread(self.sizes)
        maps = [each for block in parts.blocks for each in (block.cross.key, block.cross.value)]
        self.cross: list[Tensor] = []
        for project in maps:
            projected = project(packed).unflatten(1, (parts.heads, -1))
            shape = len(states), parts.heads, self.sizes.max(), projected.shape[-1]
            self.cross.append(projected.new_zeros(shape))
            self.cross[-1][rows, :, places] = projected
        self.own = [torch.zeros_like(each) for each in self.cross]  # about as long as the prompt
        self.bias = parts.bias_by_age and parts.bias_by_age(self.own[0].shape[2])
        self.lengths = np.zeros(len(states), np.int64)
        self.sentences = np.arange(len(states))

    def _tensor(self, array: Any) -> Tensor:
        return torch.as_tensor(array, device=self.device)

    def _spread(self, counts: Ints) -> tuple[Tensor, Tensor]:
        """The row of each packed token, and its place among that row's."""
        rows, places = np.nonzero(np.arange(counts.max()) < counts[:, None])
        return self._tensor(rows), self._tensor(places)

    def select(self, rows: Ints) -> None:
        """Copies only the rows that change place."""
        moved = rows != np.arange(len(rows))
        self.own = self._selected(self.own, rows, moved, int(self.lengths.max()))
        sentences = self.sentences[rows]
        moved = sentences != np.resize(self.sentences, len(rows))
        self.cross = self._selected(self.cross, rows, moved, int(self.sizes.max()))
        self.lengths, self.sizes, self.sentences = self.lengths[rows], self.sizes[rows], sentences

    def _selected(self, caches: list[Tensor], rows: Ints, moved: Any, used: int) -> list[Tensor]:
        if len(rows) > len(caches[0]):
            return [cache[self._tensor(rows)] for cache in caches]
        if moved.any():
            targets, sources = self._tensor(np.flatnonzero(moved)), self._tensor(rows[moved])
            for cache in caches:
                cache[targets, :, :used] = cache[sources, :, :used]
        return [cache[: len(rows)] for cache in caches]

    def feed(self, runs: Sequence[Sequence[int]]) -> Tensor:
        """[rows, width]: the output layer's input after each row's last token."""
        parts, counts = self.parts, np.array([len(run) for run in runs])
        starts = self._tensor(self.lengths)
        self.lengths = self.lengths + counts
        longest, widest = int(self.lengths.max()), int(self.sizes.max())
        if longest > self.own[0].shape[2]:
            more = longest - self.own[0].shape[2] + max(_SPARE, longest // 4)
            self.own = [functional.pad(cache, (0, 0, 0, more)) for cache in self.own]
            self.bias = parts.bias_by_age and parts.bias_by_age(self.own[0].shape[2])
        rows, offsets = self._spread(counts)
        places = starts[rows] + offsets
        state = parts.embed(self._tensor(list(chain.from_iterable(runs))), places)
        own_mask = self._own_mask(starts[:, None] + self._tensor(np.arange(counts.max())), longest)
        cross_mask = self._tensor(np.where(np.arange(widest) < self.sizes[:, None], 0, -np.inf))
        cross_mask = cross_mask.to(state.dtype)[:, None, None]
        spread = (rows, offsets, int(counts.max()))
        for index, (own, cross, feed_forward) in enumerate(parts.blocks):
            pair = slice(2 * index, 2 * index + 2)
            normed = own.before(state)
            for cache, project in zip(self.own[pair], (own.key, own.value), strict=True):
                cache[rows, :, places] = project(normed).unflatten(1, (parts.heads, -1))
            if index == len(parts.blocks) - 1:  # no later block reads the forced tokens' states
                last = self._tensor(counts.cumsum() - 1)
                state, normed, spread = state[last], normed[last], (rows, offsets, 1)
                own_mask = self._own_mask(self._tensor(self.lengths - 1)[:, None], longest)
            state = own.after(state + self._attend(own, normed, spread, self.own[pair], own_mask))
            attended = self._attend(
                cross, cross.before(state), spread, self.cross[pair], cross_mask
            )
            state = feed_forward(cross.after(state + attended))
        return parts.finish(state)

    def _own_mask(self, places: Tensor, longest: int) -> Tensor:
        """[rows, heads or 1, queries, keys]."""
        ages = places[..., None] - torch.arange(longest, device=self.device)
        if self.bias is None:
            return (ages >= 0)[:, None]
        table = functional.pad(self.bias[:, :longest], (1, 0), value=-torch.inf)
        return table[:, (ages + 1).clamp(0, longest)].transpose(0, 1)

    def _attend(
        self,
        attention: Attention,
        normed: Tensor,
        spread: tuple[Tensor, Tensor, int],
        caches: list[Tensor],
        mask: Tensor,
    ) -> Tensor:
        rows, offsets, longest_run = spread
        queries = attention.query(normed).unflatten(1, (self.parts.heads, -1))
        padded = queries[:, :, None]
        if longest_run > 1:
            padded = queries.new_zeros((len(mask), queries.shape[1], longest_run, queries.shape[2]))
            padded[rows, :, offsets] = queries
        keys, values = (cache[:, :, : mask.shape[-1]] for cache in caches)
        mixed = functional.scaled_dot_product_attention(
            padded, keys, values, mask, scale=self.parts.scale
        )
        mixed = mixed[rows, :, offsets] if longest_run > 1 else mixed
        return attention.out(mixed.flatten(1))
