"""Trees: one head a word, one root, no cycle."""

import numpy as np

from constrained_dpsg.arrays import Bools, Ints
from constrained_dpsg.structures.base import Structure, at
from constrained_dpsg.structures.checks import Definition


class Tree(Structure):
    """Any forest with at most one root can be finished, so an arc need only join two parts."""

    name = "tree"
    definition = Definition(single_head=True, acyclic=True, rooted=True)

    def __init__(self, lengths: Ints) -> None:
        super().__init__(lengths)
        self.top = np.tile(np.arange(self.width), (len(lengths), 1))  # of each node's part
        self.has_root = np.zeros(len(lengths), bool)

    def addable(self, dependent: Ints) -> Bools:
        heads: Bools = self.other_nodes(dependent) & (self.top != dependent[:, None])
        heads[:, 0] = ~self.has_root
        heads &= ~self.can_close(dependent)[:, None]
        return heads

    def add(self, rows: Ints, head: Ints, dependent: Ints) -> None:
        top = self.top[rows]
        self.top[rows] = np.where(top == dependent[:, None], at(top, head)[:, None], top)
        self.has_root[rows] |= head == 0

    def can_close(self, dependent: Ints) -> Bools:
        attached: Bools = at(self.top, dependent) != dependent
        return attached
