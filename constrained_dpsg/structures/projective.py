"""Projective trees: no two arcs cross, the root's arc included."""

from dataclasses import replace

import numpy as np

from constrained_dpsg.arrays import Bools, Ints
from constrained_dpsg.structures.base import at
from constrained_dpsg.structures.tree import Tree


class Projective(Tree):
    """A forest can be finished if no arcs cross and no arc passes over the top of its own part.

    Every headless word can then attach to the head of the innermost arc above it.
    """

    name = "projective"
    definition = replace(Tree.definition, projective=True)

    def __init__(self, lengths: Ints) -> None:
        super().__init__(lengths)
        self.leftmost = self.top.copy()  # of a node and its neighbours
        self.rightmost = self.top.copy()

    def addable(self, dependent: Ints) -> Bools:
        nodes, word = np.arange(self.width), dependent[:, None]
        own = self.top == word
        own_start = own.argmax(1)[:, None]
        own_end = self.width - 1 - own[:, ::-1].argmax(1)[:, None]
        covers_top = ((own_start < self.top) & (self.top < own_end)) | (
            (np.minimum(nodes, word) < self.top) & (self.top < np.maximum(nodes, word))
        )
        last = self.width - 1
        to_the_right = _visible(self.leftmost, self.rightmost, dependent)
        mirrored = _visible(
            last - self.rightmost[:, ::-1], last - self.leftmost[:, ::-1], last - dependent
        )
        heads: Bools = super().addable(dependent) & (to_the_right | mirrored[:, ::-1]) & ~covers_top
        return heads

    def add(self, rows: Ints, head: Ints, dependent: Ints) -> None:
        super().add(rows, head, dependent)
        for node, neighbour in ((head, dependent), (dependent, head)):
            self.leftmost[rows, node] = np.minimum(at(self.leftmost[rows], node), neighbour)
            self.rightmost[rows, node] = np.maximum(at(self.rightmost[rows], node), neighbour)


def _visible(leftmost: Ints, rightmost: Ints, dependent: Ints) -> Bools:
    """The nodes to the right such that no word in between has an arc that leaves the span."""
    nodes, word = np.arange(leftmost.shape[1]), dependent[:, None]
    after = nodes > word
    reach = np.where(leftmost < word, len(nodes), rightmost) * after
    visible: Bools = after
    visible[:, 1:] &= np.maximum.accumulate(reach, 1)[:, :-1] <= nodes[1:]
    return visible
