"""A tree as its Prüfer sequence (the paper's appendix E), with each arc's relation.

The lowest leaf is removed again and again, and a unit names its head: `head [REL] PID [SPT]`. The
root goes last, under a virtual node that follows the words and has only a position.
"""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from constrained_dpsg.arrays import Bools, Floats, Ints
from constrained_dpsg.encodings import tree_units
from constrained_dpsg.encodings.decisions import WAIT, Unit
from constrained_dpsg.encodings.dpsg_text import SEPARATOR, escape, relation_token
from constrained_dpsg.encodings.encoding import DecisionMachine, Encoding
from constrained_dpsg.encodings.machine import Written
from constrained_dpsg.encodings.notation import Notation, Tokens, Trie
from constrained_dpsg.errors import InputError
from constrained_dpsg.sentence import Arc
from constrained_dpsg.structures import Structure


def _removals(heads: Sequence[int], by_word: bool) -> Iterator[int]:
    """The words in the order removed. `heads` are listed by word, or else in that order."""
    children = Counter(heads)
    leaves = [word for word in range(1, len(heads) + 1) if not children[word]]
    for step in range(len(heads)):
        word = heapq.heappop(leaves)
        yield word
        head = heads[word - 1 if by_word else step]
        children[head] -= 1
        if head and not children[head]:
            heapq.heappush(leaves, head)


def serialize(forms: Sequence[str], arcs: Iterable[Arc]) -> str:
    tree, items = tree_units.tree_of(len(forms), arcs, Prufer.name), []
    for word in _removals([arc.head for arc in tree], by_word=True):
        head, _, label = tree[word - 1]
        items += [escape(forms[head - 1])] if head else []
        items += [relation_token(label), str(head or len(forms) + 1), SEPARATOR]
    return " ".join(items)


def deserialize(forms: Sequence[str], text: str) -> list[Arc]:
    units = [unit.split() for unit in text.split(SEPARATOR)]
    if not units[-1]:
        units.pop()
    if len(units) != len(forms):
        raise InputError(f"found {len(units)} units for {len(forms)} words")
    names = [*forms, None]
    read = [tree_units.read_unit(names, unit) for unit in units]
    heads = [position % len(names) for position, _ in read]
    if heads and (heads[-1] or 0 in heads[:-1]):
        raise InputError("the last unit, and no other, must name the virtual node")
    steps = zip(heads, _removals(heads, by_word=False), read, strict=True)
    return sorted((Arc(h, word, label) for h, word, (_, label) in steps), key=lambda arc: arc[1])


@dataclass(frozen=True)
class Prufer(Encoding):
    name = "prufer"
    structures = ("tree",)

    def choices(self, units: Sequence[Unit]) -> list[int]:
        heads = [unit.head or 0 for unit in units]
        return [
            tree_units.unit_choice(self.inventory, heads[word - 1], units[word - 1].label)
            for word in _removals(heads, by_word=True)
        ]

    def read(self, choices: Sequence[int], log_probs: Sequence[float] | None = None) -> Written:
        """Only the whole sequence tells which word a unit is about."""
        arcs = [tree_units.node_and_label(self.inventory, choice) for choice in choices]
        if not arcs or arcs[-1][0]:
            return Written([], [], 0.0)
        words = _removals([head for head, _ in arcs], by_word=False)
        steps = sorted(zip(words, arcs, log_probs or [0.0] * len(arcs), strict=True))
        by_word = [log_prob for _, _, log_prob in steps]
        return Written([Unit(word, *arc) for word, arc, _ in steps], by_word, sum(by_word))

    def machine(
        self, structure: Structure, given_tags: Sequence[Bools] | None = None
    ) -> PruferMachine:
        return PruferMachine(self, structure)


class PruferMachine(DecisionMachine):
    """Every sequence of heads is a tree's, so only its length and the root's label are checked."""

    @property
    def done(self) -> Bools:
        done: Bools = self.time == self.structure.lengths
        return done

    def legal(self) -> Bools:
        nodes, lengths = np.arange(self.structure.width), self.structure.lengths
        is_last = self.time == lengths - 1
        heads = (nodes <= lengths[:, None]) & ((nodes == 0) == is_last[:, None])
        return tree_units.unit_mask(self.encoding.inventory, heads, is_last, self.done)

    def advance(self, choices: Ints, log_probs: Floats | None = None) -> None:
        self.record(np.flatnonzero((choices != WAIT) & ~self.done), choices, log_probs)


class PruferNotation(Notation):
    start = 1  # the number of the next unit
    writes_each_word_once = False

    @cached_property
    def _units(self) -> Trie:
        inventory, table = self.encoding.inventory, self.table
        return Trie(tree_units.unit_options(inventory, table, self.words, table.separator))

    def trie(self, state: int) -> Trie:
        if state < len(self.words):
            return self._units
        ending = self.table.position(state + 1) + self.table.separator
        numbered = enumerate(self.table.relations, tree_units.FIRST_UNIT)
        return Trie([(choice, relation + ending) for choice, relation in numbered])

    def after(self, state: int, choice: int) -> tuple[int | None, Tokens]:
        return (state + 1, ()) if state < len(self.words) else (None, (self.table.end,))
