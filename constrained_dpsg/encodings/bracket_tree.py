"""A tree in brackets (the paper's appendix F): `word [REL] PID [[ its children, left first ]]`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from constrained_dpsg.arrays import Bools, Floats, Ints
from constrained_dpsg.encodings import tree_units
from constrained_dpsg.encodings.decisions import STOP, WAIT, Unit
from constrained_dpsg.encodings.dpsg_text import CLOSE, OPEN, escape, relation_token
from constrained_dpsg.encodings.encoding import DecisionMachine, Encoding
from constrained_dpsg.encodings.machine import Written
from constrained_dpsg.encodings.notation import Notation, Tokens, Trie
from constrained_dpsg.errors import InputError
from constrained_dpsg.sentence import Arc
from constrained_dpsg.structures import Structure
from constrained_dpsg.structures.base import at


def _walk(heads: Sequence[int]) -> Iterator[int]:
    """Each word as its bracket opens, and 0 as one closes."""
    children = defaultdict(list)
    for word, head in enumerate(heads, 1):
        children[head].append(word)
    stack = list(children[0])
    while stack:
        yield (word := stack.pop())
        if word:
            stack += [0, *reversed(children[word])]


def serialize(forms: Sequence[str], arcs: Iterable[Arc]) -> str:
    tree = tree_units.tree_of(len(forms), arcs, BracketTree.name)
    return " ".join(
        f"{escape(forms[word - 1])} {relation_token(tree[word - 1].label)} {word} {OPEN}"
        if word
        else CLOSE
        for word in _walk([arc.head for arc in tree])
    )


def deserialize(forms: Sequence[str], text: str) -> list[Arc]:
    """The arcs that `text` spells. Whether each word stands once is not checked."""
    arcs: list[Arc] = []
    above, unit = [0], list[str]()
    for item in text.split():
        if arcs and len(above) == 1:
            raise InputError(f"{item!r:.60} follows the root's closing bracket")
        if item == OPEN:
            word, label = tree_units.read_unit(forms, unit)
            arcs.append(Arc(above[-1], word, label))
            above, unit = [*above, word], []
        elif item == CLOSE and arcs and not unit:
            above.pop()
        else:
            unit.append(item)
    if unit or len(above) > 1 or (forms and not arcs):
        raise InputError("the sequence ends before the root's closing bracket")
    return sorted(arcs, key=lambda arc: arc.dependent)


@dataclass(frozen=True)
class BracketTree(Encoding):
    """STOP closes a bracket."""

    name = "bracket-tree"
    structures = ("tree",)

    def choices(self, units: Sequence[Unit]) -> list[int]:
        return [
            tree_units.unit_choice(self.inventory, word, units[word - 1].label) if word else STOP
            for word in _walk([unit.head or 0 for unit in units])
        ]

    def read(self, choices: Sequence[int], log_probs: Sequence[float] | None = None) -> Written:
        log_probs = log_probs or [0.0] * len(choices)
        above, steps = [0], []
        for choice, log_prob in zip(choices, log_probs, strict=True):
            if choice == STOP:
                above.pop()
                continue
            word, label = tree_units.node_and_label(self.inventory, choice)
            steps.append((Unit(word, above[-1], label), log_prob))
            above.append(word)
        steps.sort()
        return Written([unit for unit, _ in steps], [each for _, each in steps], sum(log_probs))

    def machine(
        self, structure: Structure, given_tags: Sequence[Bools] | None = None
    ) -> BracketMachine:
        return BracketMachine(self, structure)


class BracketMachine(DecisionMachine):
    """A bracket may close if the last unused word can still become a child of a word above it.

    All other unused words can then go under that one.
    """

    def __init__(self, encoding: Encoding, structure: Structure) -> None:
        super().__init__(encoding, structure)
        self.current = np.zeros(len(structure.lengths), np.int64)
        self.unused = structure.other_nodes(self.current)
        self.head = np.zeros(self.unused.shape, np.int64)
        self.last_child = np.zeros_like(self.head)
        self.lowest_above = np.full_like(self.head, structure.width)  # of those last children

    @property
    def done(self) -> Bools:
        done: Bools = self.time == 2 * self.structure.lengths
        return done

    def legal(self) -> Bools:
        nodes = np.arange(self.structure.width)
        children = self.unused & (nodes > at(self.last_child, self.current)[:, None])
        mask = tree_units.unit_mask(self.encoding.inventory, children, self.time == 0, self.done)
        last_unused = (self.unused * nodes).max(1)
        has_room = (last_unused == 0) | (last_unused > at(self.lowest_above, self.current))
        mask[:, STOP] = has_room & (self.current > 0)
        return mask

    def advance(self, choices: Ints, log_probs: Floats | None = None) -> None:
        moving = (choices != WAIT) & ~self.done
        self.record(np.flatnonzero(moving), choices, log_probs)
        rows = np.flatnonzero(moving & (choices != STOP))
        head = self.current[rows]
        word = (choices[rows] - tree_units.FIRST_UNIT) // len(self.encoding.inventory.labels)
        self.unused[rows, word], self.head[rows, word] = False, head
        self.last_child[rows, head] = word
        above = self.lowest_above[rows, head]
        self.lowest_above[rows, word] = np.where(head > 0, np.minimum(above, word), above)
        self.current = np.where(moving, at(self.head, self.current), self.current)
        self.current[rows] = word


class BracketNotation(Notation):
    start = 0  # the number of open brackets

    @property
    def unit_ending(self) -> Tokens:
        return self.table.brackets[0] + self.table.brackets[1]

    @cached_property
    def _tries(self) -> tuple[Trie, Trie]:
        opening, closing = self.table.brackets
        units = tree_units.unit_options(self.encoding.inventory, self.table, self.words, opening)
        return Trie(units), Trie([*units, (STOP, closing)])

    def trie(self, state: int) -> Trie:
        return self._tries[state > 0]

    def after(self, state: int, choice: int) -> tuple[int | None, Tokens]:
        depth = state + (-1 if choice == STOP else 1)
        return (depth, ()) if depth else (None, (self.table.end,))
