"""The interface of a structure: which arcs a partly built graph can still take."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from constrained_dpsg.arrays import Bools, Ints, RowState
from constrained_dpsg.structures.checks import Definition


class Structure(RowState, ABC):
    """A batch of unlabelled graphs that grow by arcs in any order.

    Queries take one open word for each row. Masks are [rows, 1 + longest], column 0 being the root.
    """

    name: ClassVar[str]
    definition: ClassVar[Definition]

    def __init__(self, lengths: Ints) -> None:
        self.lengths = lengths
        self.width = int(lengths.max(initial=0)) + 1

    @abstractmethod
    def addable(self, dependent: Ints) -> Bools:
        """The heads after which a legal graph can still be finished."""

    @abstractmethod
    def add(self, rows: Ints, head: Ints, dependent: Ints) -> None:
        """Add an arc to each of `rows`."""

    @abstractmethod
    def can_close(self, dependent: Ints) -> Bools:
        """[rows]: whether a legal graph can be finished with no further head for this word."""

    def anchors(self, dependent: Ints) -> Bools:
        """The addable heads of which any one lets a word close that cannot close yet."""
        return self.addable(dependent)

    def close(self, rows: Ints, dependent: Ints) -> None:
        """Promise that these words get no further head."""

    def other_nodes(self, dependent: Ints) -> Bools:
        nodes = np.arange(self.width)
        others: Bools = (nodes <= self.lengths[:, None]) & (nodes != dependent[:, None])
        return others


def at(table: np.ndarray, columns: Ints) -> np.ndarray:
    """One entry of each row."""
    entries: np.ndarray = table[np.arange(len(table)), columns]
    return entries
