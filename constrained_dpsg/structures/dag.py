"""Graphs with no cycle."""

import numpy as np

from constrained_dpsg.arrays import Bools, Ints
from constrained_dpsg.structures.base import at
from constrained_dpsg.structures.checks import Definition
from constrained_dpsg.structures.graph import Graph, Reachability


class Dag(Graph):
    """Any number of heads and tops; words may be isolated."""

    name = "dag"
    definition = Definition(acyclic=True)

    def __init__(self, lengths: Ints) -> None:
        super().__init__(lengths)
        self.reach = Reachability(len(lengths), self.width)

    def addable(self, dependent: Ints) -> Bools:
        return super().addable(dependent) & ~self.reach.below(np.arange(len(dependent)), dependent)

    def add(self, rows: Ints, head: Ints, dependent: Ints) -> None:
        self.reach.add(rows, head, dependent)


class RootedDag(Dag):
    """With no cycle, every word is reachable from the root just when every word has a head."""

    name = "rooted-dag"
    definition = Definition(acyclic=True, rooted=True)

    def __init__(self, lengths: Ints) -> None:
        super().__init__(lengths)
        self.has_head = np.zeros((len(lengths), self.width), bool)

    def add(self, rows: Ints, head: Ints, dependent: Ints) -> None:
        super().add(rows, head, dependent)
        self.has_head[rows, dependent] = True

    def can_close(self, dependent: Ints) -> Bools:
        return at(self.has_head, dependent)
