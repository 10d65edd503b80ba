"""A plane encoding as decisions: each word's label in parts, and then each arc's relation."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from constrained_dpsg.arrays import Bools, Floats, Ints
from constrained_dpsg.encodings.decisions import END, STOP, WAIT, Unit
from constrained_dpsg.encodings.encoding import Encoding
from constrained_dpsg.encodings.labels.completion import complete, step
from constrained_dpsg.encodings.labels.planes import PlaneLabelling
from constrained_dpsg.encodings.labels.stacks import Stacks
from constrained_dpsg.encodings.look_ahead import LookAheadMachine, Prefix
from constrained_dpsg.encodings.machine import Written
from constrained_dpsg.errors import InputError
from constrained_dpsg.structures import Structure
from constrained_dpsg.structures.checks import Pair

FIRST_RELATION = STOP + 1
# Bounds on the look-ahead, in steps: for a choice, and for a parse. Each is a sum, and a multiple
# of the sentence's parts. Past the second, a parse follows the last end that was found.
CHOICE_WORK, PARSE_WORK = (1500, 4), (20_000, 40)


@dataclass(frozen=True)
class Planes(Encoding):
    """Choices are numbered START, END, STOP (unused), relations, values."""

    labelling: PlaneLabelling = field(kw_only=True)

    name = "brackets, 4k-bit or 6k-bit"
    structures = ("tree", "dag", "rooted-dag", "rooted", "graph")

    @property
    def first_value(self) -> int:
        return FIRST_RELATION + len(self.inventory.labels)

    def parts_of(self, length: int, pairs: Iterable[Pair]) -> tuple[list[int], list[Pair]]:
        """Word by word; and the arcs that do not fit."""
        planes = self.labelling.assign(set(pairs))
        by_word = zip(*self.labelling.columns(length, planes), strict=True)
        return list(chain.from_iterable(by_word)), list(chain(*planes[self.labelling.k :]))

    def pairs_of(self, parts: Sequence[int]) -> tuple[list[Pair], int]:
        """By dependent and then head; and the number of repairs."""
        count = self.labelling.parts
        heads_of, repairs = self.labelling.heads([parts[part::count] for part in range(count)])
        pairs = [(head, word) for word, own in enumerate(heads_of) for head in sorted(set(own))]
        return pairs, repairs + sum(map(len, heads_of)) - len(pairs)

    def choices(self, units: Sequence[Unit]) -> list[int]:
        pairs = [(unit.head, unit.word) for unit in units if unit.head is not None]
        parts, lost = self.parts_of(units[-1].word, pairs)
        if lost or len(set(pairs)) < len(pairs):
            raise InputError(f"the parse needs over {self.labelling.k} planes, or a label an arc")
        relations = [FIRST_RELATION + unit.label for unit in units if unit.head is not None]
        return [self.first_value + value for value in parts] + relations

    def read(self, choices: Sequence[int], log_probs: Sequence[float] | None = None) -> Written:
        """Only of a finished list."""
        log_probs = log_probs or [0.0] * len(choices)
        parts = [choice - self.first_value for choice in choices if choice >= self.first_value]
        by_word = (
            np.array(log_probs[: len(parts)]).reshape(-1, self.labelling.parts).sum(1).tolist()
        )
        arcs = []
        for (head, word), choice, log_prob in zip(
            self.pairs_of(parts)[0], choices[len(parts) :], log_probs[len(parts) :], strict=True
        ):
            arcs.append((head, word, choice - FIRST_RELATION))
            by_word[word - 1] += log_prob
        return Written(self.units(len(by_word), arcs), by_word, sum(log_probs))

    def machine(
        self, structure: Structure, given_tags: Sequence[Bools] | None = None
    ) -> PlaneMachine:
        return PlaneMachine(self, structure)


class _Standing(NamedTuple):
    stacks: Stacks
    ending: Sequence[int]  # parts that finish the sentence legally, from index `at` on
    at: int = 0


class _Step(NamedTuple):
    value: int
    is_scripted: bool


def _follow(
    labelling: PlaneLabelling,
    hints: Sequence[Sequence[int]],
    sentence: int,
    standing: _Standing,
    move: _Step,
    work: int,
) -> tuple[_Standing | None, int]:
    if (after := step(labelling, standing.stacks, move.value)) is None:
        return None, work
    if move.is_scripted or move.value == standing.ending[standing.at]:
        return _Standing(after, standing.ending, standing.at + 1), work
    parts = after.length * labelling.parts
    if work > PARSE_WORK[0] + PARSE_WORK[1] * parts:
        return None, work
    hint, budget = hints[sentence], CHOICE_WORK[1] * parts
    for guide, steps in [(hint, budget)] * bool(hint) + [((), CHOICE_WORK[0] + budget)]:
        found, taken = complete(labelling, after, guide, steps)
        work += taken
        if found is not None:
            return _Standing(after, found), work
    return None, work


class PlaneMachine(LookAheadMachine):
    """Permits a value once it has found parts that finish the sentence, and carries those along."""

    encoding: Planes

    def __init__(self, encoding: Planes, structure: Structure) -> None:
        super().__init__(encoding, structure)
        count, labelling = len(self.sentences), encoding.labelling
        self.hints: list[Sequence[int]] = [()] * count
        self.part_count = structure.lengths * labelling.parts
        self.total = self.part_count.copy()  # of decisions: the arcs are added once they are known
        self.pairs = np.full(count, None, object)
        self.prefixes = np.full(count, None, object)
        for row, length in enumerate(structure.lengths.tolist()):
            plain, _ = encoding.parts_of(length, ((word, word + 1) for word in range(length)))
            stacks = Stacks(length, labelling.k, structure.definition)
            # Not a method: a cycle through `prefixes` would never be collected.
            follow = partial(_follow, labelling, self.hints, row)
            self.prefixes[row] = Prefix(follow, _Standing(stacks, plain))

    def take_hints(self, hints: Sequence[Sequence[Unit]]) -> None:
        for row, units in enumerate(hints):
            pairs = ((u.head, u.word) for u in units if u.head is not None and u.head >= 0)
            self.hints[row] = self.encoding.parts_of(int(self.structure.lengths[row]), pairs)[0]

    @property
    def done(self) -> Bools:
        done: Bools = self.time == self.total
        return done

    @property
    def width(self) -> int:
        return self.encoding.first_value + (self.encoding.labelling.values or self.structure.width)

    def labelled_pair(self, row: int) -> Pair:
        """The arc whose relation comes next."""
        pair: Pair = self.pairs[row][self.time[row] - self.part_count[row]]
        return pair

    def legal(self) -> Bools:
        first_value, by_head = self.encoding.first_value, self.encoding.inventory.labels_by_head
        mask = np.zeros((len(self.time), self.width), bool)
        mask[:, END] = self.done
        mask[self.time < self.part_count, first_value:] = True
        if not self.encoding.labelling.values:  # counts: the batch must not widen a row's choices
            counts = np.arange(self.structure.width)
            mask[:, first_value:] &= counts <= self.structure.lengths[:, None]
        for row in np.flatnonzero((self.time >= self.part_count) & ~self.done).tolist():
            mask[row, FIRST_RELATION:first_value] = by_head[min(self.labelled_pair(row)[0], 1)]
        return mask

    def step(self, row: int, choice: int) -> _Step | None:
        value = int(choice) - self.encoding.first_value
        return _Step(value, self.scripts is not None) if value >= 0 else None

    def advance(self, choices: Ints, log_probs: Floats | None = None) -> None:
        rows = np.flatnonzero((choices != WAIT) & ~self.done)
        self.extend_prefixes(rows, choices)
        self.record(rows, choices, log_probs)
        for row in rows[self.time[rows] == self.part_count[rows]].tolist():
            parts = self.history[row, : self.time[row]] - self.encoding.first_value
            self.pairs[row] = self.encoding.pairs_of(parts.tolist())[0]
            self.total[row] += len(self.pairs[row])
