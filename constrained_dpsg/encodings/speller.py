"""Decisions as a tokenizer's ids, in the paper's layout: `word [REL] PID [SPT] ... </s>`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from constrained_dpsg.arrays import Bools, Floats, Ints
from constrained_dpsg.encodings.decisions import STOP, WAIT, Unit
from constrained_dpsg.encodings.dpsg import Dpsg, DpsgMachine
from constrained_dpsg.encodings.machine import Machine, Written

Tokens = tuple[int, ...]


@dataclass(frozen=True)
class TokenTable:
    """A tokenizer's ids for the parts of a unit."""

    size: int
    relations: Sequence[int]
    separator: int
    isolated: Tokens  # [NO] no
    end: int
    position: Callable[[int], Tokens]


class Spelling(NamedTuple):
    chosen: Tokens  # the tokens that the model is scored on
    forced: Tokens = ()  # the copy of the next word, or the end


def spell(
    encoding: Dpsg,
    table: TokenTable,
    words: Sequence[Tokens],
    word: int,
    has_arc: bool,
    choice: int,
) -> Spelling:
    """Among one row's choices, no `chosen` part is a prefix of another."""
    inventory = encoding.inventory
    following = words[word] if word < len(words) else (table.end,)
    if choice >= inventory.first_head:
        position = table.position(choice - inventory.first_head or word)
        return Spelling((*position, table.separator), () if encoding.stops else following)
    if choice == STOP and has_arc:
        return Spelling(following)
    if choice == STOP:
        return Spelling((*table.isolated, table.separator), following)
    own = words[word - 1]
    repeated = own if has_arc and own[: len(following)] != following else ()
    return Spelling((*repeated, table.relations[choice - inventory.first_label]))


def spell_units(
    encoding: Dpsg, table: TokenTable, words: Sequence[Tokens], units: Iterable[Unit]
) -> list[Spelling]:
    spellings, previous_word = [Spelling((), words[0] if words else (table.end,))], 0
    for unit in units:
        for choice in encoding.choices([unit]):
            has_arc = unit.word == previous_word
            spellings.append(spell(encoding, table, words, unit.word, has_arc, choice))
        previous_word = unit.word
    return spellings


class _Node:
    """A node of a trie of spellings. Children are built on first use."""

    def __init__(self, options: list[tuple[int, Spelling]], depth: int = 0) -> None:
        self.options, self.depth = options, depth
        self._children: dict[int, _Node] | None = None

    @property
    def children(self) -> dict[int, "_Node"]:
        if self._children is None:
            self._children = {}
            for option in self.options:
                token = option[1].chosen[self.depth]
                if token not in self._children:
                    self._children[token] = _Node([], self.depth + 1)
                self._children[token].options.append(option)
        return self._children


class Speller(Machine):
    """A machine over token ids, driven by a machine over decisions."""

    def __init__(
        self, decisions: DpsgMachine, table: TokenTable, words: Sequence[Sequence[Tokens]]
    ) -> None:
        self.decisions, self.table, self.words = decisions, table, words
        self.exact = decisions.exact
        self.sentences = decisions.sentences
        count = len(self.sentences)
        self.last_token = np.full(count, WAIT)
        self.node = np.full(count, None, object)  # within the current decision's spellings
        self.node_log_prob = np.zeros(count)
        self.forced = np.full(count, None, object)  # the run of tokens that comes next
        for row, sentence in enumerate(self.sentences):
            self.forced[row] = words[sentence][0] if words[sentence] else (table.end,)
        self._open_decisions()

    @property
    def copying(self) -> Bools:
        """The rows whose next token is forced by formation alone, and so costs nothing."""
        return self.forced.astype(bool)

    @property
    def done(self) -> Bools:
        return self.decisions.done & ~self.copying

    @property
    def signatures(self) -> Ints:
        depths = np.array([node.depth if node else 0 for node in self.node], np.int64)
        first = np.array([node.options[0][0] if node else 0 for node in self.node], np.int64)
        signatures: Ints = self.decisions.signatures + (first << 24) + (depths << 48)
        return signatures

    def longest_unit(self, length: int) -> int:
        """A bound on the tokens of one unit, in sentences of up to `length` words."""
        copy = max((len(word) for words in self.words for word in words), default=0)
        positions = (len(self.table.position(number)) for number in range(1, length + 1))
        return copy + 2 + max([len(self.table.isolated), *positions])

    def allowed(self) -> Bools:
        mask = np.zeros((len(self.node), self.table.size), bool)
        for row, (forced, node) in enumerate(zip(self.forced, self.node, strict=True)):
            mask[row, forced[0] if forced else list(node.children) if node else self.table.end] = (
                True
            )
        return mask

    def permits(self, row: int, choice: int) -> bool:
        if self.forced[row] or not self.node[row]:
            return True
        options = self.node[row].children[choice].options
        return any(self.decisions.permits(row, decision) for decision, _ in options)

    def advance(self, choices: Ints, log_probs: Floats | None = None) -> None:
        decided = np.full(len(choices), WAIT)
        moving = (choices != WAIT) & ~self.done
        if log_probs is not None:
            self.node_log_prob += np.where(moving & ~self.copying, log_probs, 0)
        for row in np.flatnonzero(moving):
            self.last_token[row] = choices[row]
            if self.forced[row]:
                self.forced[row] = self.forced[row][1:]
                continue
            node = self.node[row] = self.node[row].children[choices[row]]
            decision, spelling = node.options[0]
            if node.depth == len(spelling.chosen):
                decided[row], self.forced[row], self.node[row] = decision, spelling.forced, None
        if (decided != WAIT).any():
            self.decisions.advance(decided, self.node_log_prob)
            self.node_log_prob[decided != WAIT] = 0
            self._open_decisions()

    def _open_decisions(self) -> None:
        machine = self.decisions
        allowed = machine.allowed()
        for row in np.flatnonzero(~self.node.astype(bool) & ~machine.done):
            place = self.words[self.sentences[row]], int(machine.word[row]), machine.has_arc[row]
            self.node[row] = _Node(
                [
                    (choice, spell(machine.encoding, self.table, *place, choice))
                    for choice in np.flatnonzero(allowed[row]).tolist()
                ]
            )

    def written(self, row: int) -> Written:
        return self.decisions.written(row)
