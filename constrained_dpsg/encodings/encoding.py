"""What every encoding has: a parse as a list of choices and back, and a machine over them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from constrained_dpsg.arrays import Bools, Floats, Ints
from constrained_dpsg.encodings.decisions import UNKNOWN, Inventory, Unit
from constrained_dpsg.encodings.machine import Machine, Written
from constrained_dpsg.errors import InputError
from constrained_dpsg.structures import Structure


@dataclass(frozen=True)
class Encoding(ABC):
    inventory: Inventory
    stops: bool = False  # a word has any number of arcs and then a stop, instead of one arc

    name: ClassVar[str]
    structures: ClassVar[Sequence[str]] = ()  # the only ones that it can enforce, if not all

    def units(
        self, length: int, arcs: Iterable[tuple[int, int, int]], tags: Sequence[int] = ()
    ) -> list[Unit]:
        """(head, dependent, label index) triples, word by word; `tags` has one for each word."""
        by_word: list[list[tuple[int, int]]] = [[] for _ in range(length + 1)]
        for head, word, label in sorted(arcs):
            by_word[word].append((head, label))
        units = []
        for word in range(1, length + 1):
            own = [Unit(word, head, label) for head, label in by_word[word]]
            if self.stops:
                own.append(Unit(word, None))
            *earlier, last = own or [Unit(word, UNKNOWN)]
            units += [*earlier, last._replace(tag=tags[word - 1]) if tags else last]
        return units

    @abstractmethod
    def choices(self, units: Sequence[Unit]) -> list[int]: ...

    @abstractmethod
    def read(self, choices: Sequence[int], log_probs: Sequence[float] | None = None) -> Written:
        """The inverse of `choices`. It also reads what it can of an unfinished list."""

    @abstractmethod
    def machine(
        self, structure: Structure, given_tags: Sequence[Bools] | None = None
    ) -> DecisionMachine:
        """`given_tags` has a [words, tags] mask for each sentence."""

    @classmethod
    def require_structure(cls, name: str) -> None:
        if cls.structures and name not in cls.structures:
            raise InputError(
                f"the {cls.name} encoding cannot enforce the structure {name}; "
                f"it takes {', '.join(cls.structures)}"
            )


class DecisionMachine(Machine):
    """A machine over an encoding's choices, which keeps each row's history."""

    encoding: Encoding
    scripts: Sequence[Sequence[int]] | None = None  # if set, each sentence's only choices

    def __init__(self, encoding: Encoding, structure: Structure) -> None:
        self.encoding, self.structure = encoding, structure
        count = len(structure.lengths)
        self.sentences = np.arange(count)
        self.time = np.zeros(count, np.int64)
        self.history = np.zeros((count, 3 * structure.width), np.int32)
        self.log_probs = np.zeros(self.history.shape, np.float32)

    @abstractmethod
    def legal(self) -> Bools:
        """`allowed`, whatever the scripts say."""

    def take_hints(self, hints: Sequence[Sequence[Unit]]) -> None:
        """Likely parses, legal or not, for a machine that looks ahead."""

    def scripted(self) -> tuple[Bools, Ints]:
        """The rows whose next choice a script names, and its place there."""
        return ~self.done, self.time

    def allowed(self) -> Bools:
        mask = self.legal()
        if self.scripts is not None:
            bound, place = self.scripted()
            for row in np.flatnonzero(bound):
                mask[row] = False
                mask[row, self.scripts[self.sentences[row]][place[row]]] = True
        return mask

    def record(self, rows: Ints, choices: Ints, log_probs: Floats | None) -> None:
        times = self.time[rows]
        if np.count_nonzero(times == self.history.shape[1]):
            self.history = np.tile(self.history, 2)
            self.log_probs = np.tile(self.log_probs, 2)
        self.history[rows, times] = choices[rows]
        self.log_probs[rows, times] = 0 if log_probs is None else log_probs[rows]
        self.time[rows] = times + 1

    def written(self, row: int) -> Written:
        end = self.time[row]
        return self.encoding.read(
            self.history[row, :end].tolist(), self.log_probs[row, :end].tolist()
        )
