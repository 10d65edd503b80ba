"""Scores that favour cycles, and a structure that forbids nothing, to compare against."""

from typing import Any

import numpy as np

from constrained_dpsg.arrays import Bools, Floats, Ints
from constrained_dpsg.encodings.decisions import STOP
from constrained_dpsg.encodings.dpsg import DpsgMachine
from constrained_dpsg.structures.graph import Graph

_FAVOUR = 6.0


class Anything(Graph):
    """Any head that exists, the word itself included."""

    def addable(self, dependent: Ints) -> Bools:
        exists: Bools = np.arange(self.width) <= self.lengths[:, None]
        return exists


class CycleScorer:
    """Each word wants its partner (1 and 2, 3 and 4, ...) as head, and then to stop.

    Every fifth word wants itself. The rest is noise.
    """

    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)

    def select(self, rows: Ints) -> None:
        """It keeps nothing by row."""

    def log_probs(self, machine: Any) -> Floats:
        assert isinstance(machine, DpsgMachine)
        first_head, word = machine.encoding.inventory.first_head, machine.word
        scores = -_FAVOUR - self.random.random((len(word), first_head + machine.structure.width))
        partner = np.minimum(word + 2 * (word % 2) - 1, machine.structure.lengths)
        favourite = first_head + np.where(word % 5, partner, word)
        scores[np.arange(len(word)), np.where(machine.has_arc, STOP, favourite)] = -0.01
        return scores
