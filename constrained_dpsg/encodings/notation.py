"""Formation: how one sentence's choices are spelled in a tokenizer's ids."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from constrained_dpsg.arrays import Ints
from constrained_dpsg.encodings.encoding import Encoding

Tokens = tuple[int, ...]
Option = tuple[int, Tokens]  # a choice and its spelling
_KEPT_OPTIONS = 200_000


class Trie:
    """Options that share their first `depth` tokens. No spelling is a prefix of another."""

    def __init__(self, options: list[Option], start: int = 0, depth: int = 0) -> None:
        self.options, self.depth = options, depth
        self.run = options[0][1][start:depth]  # the tokens that lead here from the parent
        self.is_leaf = depth == len(options[0][1])

    @cached_property
    def children(self) -> list[Trie]:
        groups: dict[int, list[Option]] = {}
        for option in self.options:
            groups.setdefault(option[1][self.depth], []).append(option)
        return [Trie(group, self.depth, _shared_length(group)) for group in groups.values()]

    @cached_property
    def branch_of(self) -> dict[int, int]:
        """The child that each next token leads to."""
        return {child.run[0]: branch for branch, child in enumerate(self.children)}

    @cached_property
    def tokens(self) -> Ints:
        return np.array(list(self.branch_of))

    @cached_property
    def choices(self) -> Ints:
        return np.array([choice for choice, _ in self.options])

    @cached_property
    def branches(self) -> Ints:
        """The child that each option lies under."""
        return np.array([self.branch_of[tokens[self.depth]] for _, tokens in self.options])


def _shared_length(options: list[Option]) -> int:
    if len(options) == 1:
        return len(options[0][1])
    spellings = [tokens for _, tokens in options]
    pairs = zip(min(spellings), max(spellings), strict=False)
    return next(index for index, (low, high) in enumerate(pairs) if low != high)


@dataclass
class TokenTable:
    """A tokenizer's ids for the parts of a unit."""

    size: int
    relations: Sequence[Tokens]
    separator: Tokens
    isolated: Tokens  # [NO] no
    brackets: tuple[Tokens, Tokens]
    end: int
    position: Callable[[int], Tokens]
    copy: Callable[[str], Tokens]  # never empty, and never mistakable for a relation
    _tries: dict[Hashable, Trie] = field(default_factory=dict, repr=False)
    _kept: int = 0

    def shared_trie(self, key: Hashable, options: Callable[[], list[Option]]) -> Trie:
        """A trie that many sentences use, built once."""
        trie = self._tries.get(key)
        if trie is None:
            if self._kept > _KEPT_OPTIONS:
                self._tries, self._kept = {}, 0
            trie = self._tries[key] = Trie(options())
            self._kept += len(trie.options)
        return trie


class Reading(NamedTuple):
    choices: list[int]
    stuck_at: int | None  # the index of the first token that formation refuses, or of the end


class Notation(ABC):
    """An automaton over one sentence's choices. State None is the end."""

    start: Any
    opening: Tokens = ()  # forced before the first choice
    writes_each_word_once = True  # in a tree

    def __init__(self, encoding: Encoding, table: TokenTable, forms: Iterable[str]) -> None:
        self.encoding, self.table = encoding, table
        self.words = [table.copy(form) for form in forms]

    @abstractmethod
    def trie(self, state: Any) -> Trie:
        """The choices that formation allows next."""

    @abstractmethod
    def after(self, state: Any, choice: int) -> tuple[Any, Tokens]:
        """The next state, and the tokens that are forced on the way there."""

    def begin(self) -> tuple[Any, Tokens]:
        return (self.start, self.opening) if self.words else (None, (self.table.end,))

    def spell(self, choices: Iterable[int]) -> Iterator[tuple[Tokens, int | None]]:
        """Runs of tokens. The first of a run is free if the run names the choice that it serves."""
        state, forced = self.begin()
        yield forced, None
        for index, choice in enumerate(choices):
            node = self.trie(state)
            while not node.is_leaf:
                node = node.children[node.branches[(node.choices == choice).argmax()]]
                yield node.run, index
            state, forced = self.after(state, choice)
            yield forced, None

    def read(self, tokens: Sequence[int]) -> Reading:
        """The inverse of `spell`, for any tokens at all. What follows the end is padding."""
        choices: list[int] = []
        (state, due), node, at = self.begin(), None, 0
        while True:
            for token in due:
                if at == len(tokens) or tokens[at] != token:
                    return Reading(choices, at)
                at += 1
            if node and node.is_leaf:
                choices.append(node.options[0][0])
                (state, due), node = self.after(state, choices[-1]), None
            elif state is None:
                return Reading(choices, None)
            else:
                node = node or self.trie(state)
                if at == len(tokens) or tokens[at] not in node.branch_of:
                    return Reading(choices, at)
                node = node.children[node.branch_of[tokens[at]]]
                due = node.run

    def likely_length(self) -> int:
        """More tokens than any tree takes, or any graph of up to three heads a word."""
        return self.longest_tree() * (3 if self.encoding.stops else 1)

    def longest_tree(self) -> int:
        """A bound on the tokens of a parse with one unit for each word."""
        longest_word = max(map(len, self.words), default=0)
        unused = sum(longest_word - len(word) for word in self.words) * self.writes_each_word_once
        return 1 + len(self.words) * self.longest_unit() - unused

    def longest_unit(self) -> int:
        table = self.table
        position = max(len(table.position(number)) for number in range(1, len(self.words) + 2))
        arc = max(position + max(map(len, table.relations)), len(table.isolated))
        return max(map(len, self.words), default=0) + arc + len(self.unit_ending)

    @property
    def unit_ending(self) -> Tokens:
        return self.table.separator
