"""Graphs whose every word is reachable from the root, cycles allowed: enhanced UD."""

import numpy as np

from constrained_dpsg.arrays import Bools, Ints
from constrained_dpsg.structures.base import at
from constrained_dpsg.structures.checks import Definition
from constrained_dpsg.structures.graph import Graph, Reachability, bit


class Rooted(Graph):
    """An open word can still become a top, so each word must keep the root or one above it."""

    name = "rooted"
    definition = Definition(rooted=True)

    def __init__(self, lengths: Ints) -> None:
        super().__init__(lengths)
        self.reach = Reachability(len(lengths), self.width)
        self.open = np.bitwise_or.reduce(self.reach.ancestors, 1)  # the root never closes
        self.open_ancestors = np.ones((len(lengths), self.width), np.int64)

    def add(self, rows: Ints, head: Ints, dependent: Ints) -> None:
        changed = self.reach.add(rows, head, dependent)
        still_open = self.reach.ancestors[changed] & self.open[changed[0]]
        self.open_ancestors[changed] = np.bitwise_count(still_open).sum(1)

    def can_close(self, dependent: Ints) -> Bools:
        return at(self.open_ancestors, dependent) > 1

    def anchors(self, dependent: Ints) -> Bools:
        counts_the_word = self.reach.below(np.arange(len(dependent)), dependent)
        return self.addable(dependent) & (self.open_ancestors > counts_the_word)

    def close(self, rows: Ints, dependent: Ints) -> None:
        self.open[rows, dependent // 64] &= ~bit(dependent)
        self.open_ancestors[rows] -= self.reach.below(rows, dependent)
