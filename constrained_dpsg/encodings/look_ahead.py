"""Machines that permit a choice once they have found a way to finish after it."""

from abc import abstractmethod
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from constrained_dpsg.arrays import Ints
from constrained_dpsg.encodings.encoding import DecisionMachine

# From a standing, a step and the work so far: the next standing, if one is found, and the work.
Follow = Callable[[Any, Any, int], tuple[Any, int]]


class Prefix:
    """Some decisions, shared by the rows that fork from them, and tested only when asked.

    Its standing carries a way to finish. Until it is tested, it has a parent and a step instead.
    """

    __slots__ = ("follow", "standing", "parent", "step", "work", "tested")

    def __init__(
        self, follow: Follow, standing: Any, parent: Prefix | None = None, step: Hashable = None
    ) -> None:
        self.follow, self.standing, self.parent, self.step = follow, standing, parent, step
        self.work = 0
        self.tested: dict[Hashable, Any] = {}

    def is_sound(self) -> bool:
        untested, prefix = [], self
        while (parent := prefix.parent) is not None:
            untested.append((parent, prefix))
            prefix = parent
        for parent, prefix in reversed(untested):
            prefix.standing = parent.standing_after(prefix.step)
            prefix.work, prefix.parent = parent.work, None
        return self.standing is not None

    def standing_after(self, step: Hashable) -> Any:
        """Of a tested prefix."""
        if self.standing is not None and step not in self.tested:
            self.tested[step], self.work = self.follow(self.standing, step, self.work)
        return self.tested.get(step)


class LookAheadMachine(DecisionMachine):
    exact = False
    prefixes: np.ndarray  # None for a row that needs no test

    @abstractmethod
    def step(self, row: int, choice: int) -> Hashable:
        """What a prefix's `follow` takes for this choice, or None if it needs no test."""

    def permits(self, row: int, choice: int) -> bool:
        if (prefix := self.prefixes[row]) is None:
            return True
        step = self.step(row, choice)
        return prefix.is_sound() and (step is None or prefix.standing_after(step) is not None)

    def is_sound(self, row: int) -> bool:
        return (prefix := self.prefixes[row]) is None or prefix.is_sound()

    def extend_prefixes(self, rows: Ints, choices: Ints) -> None:
        for row, choice in zip(rows.tolist(), choices[rows].tolist(), strict=True):
            if (prefix := self.prefixes[row]) and (step := self.step(row, choice)) is not None:
                self.prefixes[row] = Prefix(prefix.follow, None, prefix, step)
