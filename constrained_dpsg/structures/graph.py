"""Any graph without self-loops, and the reachability that the stricter graphs keep."""

import numpy as np

from constrained_dpsg.arrays import Bools, Ints, RowState
from constrained_dpsg.structures.base import Structure
from constrained_dpsg.structures.checks import Definition


class Graph(Structure):
    name = "graph"
    definition = Definition()

    def addable(self, dependent: Ints) -> Bools:
        return self.other_nodes(dependent)

    def add(self, rows: Ints, head: Ints, dependent: Ints) -> None:
        """No arc bears on another."""

    def can_close(self, dependent: Ints) -> Bools:
        return np.ones(len(dependent), bool)


class Reachability(RowState):
    """Each node's ancestors, itself included, as bit sets: [rows, nodes, nodes / 64]."""

    def __init__(self, rows: int, width: int) -> None:
        nodes = np.arange(width)
        self.ancestors = np.zeros((rows, width, (width + 63) // 64), np.uint64)
        self.ancestors[:, nodes, nodes // 64] = bit(nodes)

    def below(self, rows: Ints, node: Ints) -> Bools:
        """[rows, nodes]: `node` and its descendants."""
        below: Bools = self.ancestors[rows, :, node // 64] & bit(node)[:, None] != 0
        return below

    def add(self, rows: Ints, head: Ints, dependent: Ints) -> tuple[Ints, Ints]:
        """Returns the (row, node) entries that gained ancestors."""
        which, nodes = np.nonzero(self.below(rows, dependent) & ~self.below(rows, head))
        self.ancestors[rows[which], nodes] |= self.ancestors[rows[which], head[which]]
        return rows[which], nodes


def bit(nodes: Ints) -> np.ndarray:
    return np.uint64(1) << (nodes % 64).astype(np.uint64)
