"""The compact layout's decoder: one step a unit, which points at a head, then labels and tags."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from constrained_dpsg.models.compact_scorer import attention_heads

MAX_DISTANCE = 20
_ATTENTION_REACH = 32
_KINSHIPS = 7
_ORDERS = 4
IMPOSSIBLE = -1e4
# The learnt term cannot tell 30 words from 1,000, so in a sentence far longer than most in training
# the many distant words would win by chance. There, heads also lose by a power of their distance.
_ORDINARY_LENGTH, _FAR, _FAR_PENALTY = 150, 30, 3.0


class Memory(NamedTuple):
    """What the decoder reads of a batch of sentences: [sentences, 1 + words, ...] each."""

    words: Tensor  # a word's state
    as_previous: Tensor  # its share of the next step's input, once chosen as a head
    as_head: Tensor  # the pointer's keys
    as_labelled_head: Tensor
    exists: Tensor
    ancestors: Tensor  # [.., 3]: head, its head and the next in the tree beside a graph


class Steps(NamedTuple):
    """The decoder's inputs, [rows, steps] each. Label -1 is none."""

    word: Tensor
    previous_head: Tensor
    previous_label: Tensor
    continues: Tensor  # whether the previous unit was of this word too


class Cache(NamedTuple):
    """Self-attention keys and values, [rows, heads, capacity, head width] each."""

    keys: Tensor
    values: Tensor


def pick(table: Tensor, sentences: Tensor, positions: Tensor) -> Tensor:
    """table[sentences[r], positions[r, s]] as [rows, steps, ...]."""
    flat = (sentences[:, None] * table.shape[1] + positions).flatten()
    return table.flatten(0, 1).index_select(0, flat).view(*positions.shape, table.shape[-1])


class UnitDecoder(nn.Module):
    """Scores one layer. With `tree_labels` it reads the sentence's tree and writes its graph."""

    def __init__(self, width: int, labels: int, tags: int, tree_labels: int = 0) -> None:
        super().__init__()
        self.heads = attention_heads(width)
        self.dropout = nn.Dropout(0.0)
        self.tree_reader = TreeReader(width, tree_labels) if tree_labels else None
        self.word_roles = nn.Linear(width, 3 * width)
        self.previous_label = small_embedding(labels + 1, width)
        self.continues = small_embedding(2, width)

        self.attention_norm = nn.LayerNorm(width)
        self.attention_in = nn.Linear(width, 3 * width, bias=False)
        self.attention_out = nn.Linear(width, width, bias=False)
        self.attention_bias = nn.Parameter(
            -torch.linspace(0, 1, self.heads)
            * torch.arange(1.0, _ATTENTION_REACH + 2).log()[:, None]
        )
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 8 * width // 3),
            nn.ReLU(),
            nn.Linear(8 * width // 3, width),
        )
        self.norm = nn.LayerNorm(width)

        self.query = nn.Linear(width, width)
        self.pointer = nn.Linear(width, width)
        # The stop's logit, and a term for each distance, order and kinship that a head can have.
        self.pointer_terms = nn.Linear(width, 1 + 2 * MAX_DISTANCE + 1 + _ORDERS + _KINSHIPS)
        self.label_in = nn.Linear(width, 2 * width)
        self.label_distance = small_embedding(2 * MAX_DISTANCE + 1, width)
        self.label_kinship = small_embedding(_KINSHIPS, width)
        self.label_out = nn.Linear(width, labels)
        if tags:
            self.tag_in = nn.Linear(width, width)
            self.tag_label = small_embedding(labels + 1, width)
            self.tag_out = nn.Linear(width, tags)

    def remember(self, words: Tensor, lengths: Tensor, tree: Tensor | None = None) -> Memory:
        """`tree` [sentences, 1 + words, 2] holds each word's head and label."""
        exists = torch.arange(words.shape[1], device=words.device) <= lengths[:, None]
        ancestors = lengths.new_zeros((*exists.shape, 3))
        words = self.dropout(words)
        if self.tree_reader is not None:
            assert tree is not None
            words = self.tree_reader(words, tree)
            head = tree[..., 0]
            second = head.gather(1, head)
            ancestors = torch.stack([head, second, head.gather(1, second)], -1)
        previous, key, labelled = self.word_roles(words).chunk(3, -1)
        key = self.dropout(functional.gelu(key))
        return Memory(words, previous.contiguous(), key, labelled.contiguous(), exists, ancestors)

    def step(
        self, memory: Memory, sentences: Tensor, steps: Steps, times: Tensor, cache: Cache | None
    ) -> tuple[Tensor, Cache]:
        """States [rows, steps, width] at `times`, and their keys and values.

        Either all steps from 0 with no cache, or one with a cache of the earlier ones.
        """
        state = pick(memory.words, sentences, steps.word) + self.dropout(
            pick(memory.as_previous, sentences, steps.previous_head)
            + self.previous_label(steps.previous_label + 1)
        )
        state = state + self.continues(steps.continues.long())
        projected = self.attention_in(self.attention_norm(state))
        query, keys, values = projected.unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        own = Cache(keys, values)
        slots = torch.arange((cache or own).keys.shape[2], device=times.device)
        age = times[..., None] - slots
        if cache is not None:
            # Its own key goes first, so that unused slots only ever add zeros to the end of a sum.
            keys, values = (torch.cat(pair, 2) for pair in zip(own, cache, strict=True))
            age = torch.cat([torch.zeros_like(times)[..., None], age.masked_fill(age < 1, -1)], -1)
        bias = functional.embedding(age.clamp(0, _ATTENTION_REACH), self.attention_bias)
        bias = bias.masked_fill(age[..., None] < 0, -torch.inf).permute(0, 3, 1, 2)
        attended = functional.scaled_dot_product_attention(query, keys, values, bias)
        state = state + self.dropout(self.attention_out(attended.transpose(1, 2).flatten(2)))
        state = state + self.dropout(self.feed_forward(state))
        return self.dropout(self.norm(state)), own

    def head_logits(self, memory: Memory, sentences: Tensor, steps: Steps, state: Tensor) -> Tensor:
        """[rows, steps, 2 + words]: the stop, the root, then each word."""
        query = functional.gelu(self.query(state))
        keys = memory.as_head.index_select(0, sentences)
        logits = (self.pointer(query) @ keys.transpose(1, 2)).float() * keys.shape[-1] ** -0.5
        stop, by_distance, by_order, by_kinship = (
            self.pointer_terms(query)
            .float()
            .split([1, 2 * MAX_DISTANCE + 1, _ORDERS, _KINSHIPS], -1)
        )
        heads = torch.arange(keys.shape[1], device=keys.device).expand_as(logits)
        word = steps.word[..., None]
        order = ((heads - steps.previous_head[..., None]).sign() + 2) * steps.continues[..., None]
        logits = (
            logits + by_distance.gather(-1, _distance(word, heads)) + by_order.gather(-1, order)
        )
        if self.tree_reader is not None:
            logits = logits + by_kinship.gather(-1, _kinship(memory, sentences, word, heads))
        exists = memory.exists.index_select(0, sentences)[:, None]
        if not self.training:
            is_long = exists.sum(-1, keepdim=True) > _ORDINARY_LENGTH + 1
            far = ((heads - word).abs() / _FAR).clamp(min=1).log()
            logits = logits - _FAR_PENALTY * far * (heads > 0) * is_long
        logits = logits.masked_fill(~exists, IMPOSSIBLE)
        return torch.cat([stop, logits], -1)

    def label_logits(
        self, memory: Memory, sentences: Tensor, word: Tensor, state: Tensor, head: Tensor
    ) -> Tensor:
        own, gate = self.label_in(state).chunk(2, -1)
        of_head = pick(memory.as_labelled_head, sentences, head)
        mixed = own + of_head * (1 + gate) + self.label_distance(_distance(word, head))
        if self.tree_reader is not None:
            kinship = _kinship(memory, sentences, word[..., None], head[..., None])
            mixed = mixed + self.label_kinship(kinship[..., 0])
        logits: Tensor = self.label_out(self.dropout(functional.gelu(mixed)))
        return logits.float()

    def tag_logits(self, state: Tensor, label: Tensor) -> Tensor:
        mixed = functional.gelu(self.tag_in(state) + self.tag_label(label + 1))
        logits: Tensor = self.tag_out(self.dropout(mixed))
        return logits.float()


class TreeReader(nn.Module):
    """Adds a word's relation, head and children to its state."""

    def __init__(self, width: int, labels: int) -> None:
        super().__init__()
        self.roles = nn.Linear(width, 2 * width)
        self.label = nn.Embedding(labels + 1, width)
        self.child_gate = small_embedding(labels + 1, width)
        self.norm = nn.LayerNorm(width)

    def forward(self, words: Tensor, tree: Tensor) -> Tensor:
        head, label = tree[..., :1].expand_as(words), tree[..., 1] + 1
        as_head, as_child = self.roles(words).to(words.dtype).chunk(2, -1)
        # Padding and unannotated words have no label, and must not count as the root's children.
        messages = (as_child * self.child_gate(label) * (label > 0)[..., None]).to(words.dtype)
        children = torch.zeros_like(words).scatter_add(1, head, messages)
        mixed: Tensor = self.norm(
            words + self.label(label) + as_head.gather(1, head) / 2 + children
        )
        return mixed


def small_embedding(count: int, width: int) -> nn.Embedding:
    embedding = nn.Embedding(count, width)
    nn.init.normal_(embedding.weight, std=0.3)
    return embedding


def _distance(word: Tensor, head: Tensor) -> Tensor:
    """Signed and clipped. The root counts as distance 0, like its PID in the paper."""
    return ((head - word) * (head > 0)).clamp(-MAX_DISTANCE, MAX_DISTANCE) + MAX_DISTANCE


def _kinship(memory: Memory, sentences: Tensor, word: Tensor, heads: Tensor) -> Tensor:
    """How each of `heads` [rows, steps, heads] is related to `word` in the tree, or 0."""
    above_word, above_head = (
        pick(memory.ancestors, sentences, each.flatten(1)).view(*each.shape, 3)
        for each in (word, heads)
    )
    tests = (
        above_head[..., 1] == above_word[..., 0],  # a sibling's child
        above_head[..., 0] == above_word[..., 0],  # a sibling
        above_head[..., 0] == word,
        heads == above_word[..., 2],
        heads == above_word[..., 1],
        heads == above_word[..., 0],
    )
    kinship = torch.zeros_like(heads)
    for number, test in enumerate(tests, 1):
        kinship = kinship.masked_fill(test, number)
    return kinship
