"""Encodings that share the arcs out among k planes, in each of which two stacks match them."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import ClassVar

from constrained_dpsg.encodings.labels.base import Labelling
from constrained_dpsg.encodings.labels.depths import Track
from constrained_dpsg.encodings.labels.stacks import Stacks
from constrained_dpsg.errors import InputError
from constrained_dpsg.sentence import MAX_WORDS
from constrained_dpsg.structures.checks import Pair

Columns = list[list[int]]  # for each part of a label, its value at each word


class PlaneLabelling(Labelling):
    """A label has parts, which a tagger can predict and a state machine can test one by one."""

    parts_per_plane: ClassVar[int]
    values: ClassVar[int | None]  # how many a part has; None if it is a count

    def __init__(self, k: int | None = None) -> None:
        planes: object = self.usual_planes if k is None else k
        if not isinstance(planes, Integral) or not 1 <= int(planes) <= MAX_WORDS:
            raise InputError(f"k must be a whole number from 1 to {MAX_WORDS}, not {k!r}")
        self.k: int = int(planes)
        self.parts: int = self.k * self.parts_per_plane

    @staticmethod
    def can_occur(value: int) -> bool:
        return True

    @abstractmethod
    def assign(self, pairs: Iterable[Pair]) -> list[list[Pair]]:
        """As many planes as first fit needs, those to keep first."""

    @abstractmethod
    def columns(self, length: int, planes: Sequence[Sequence[Pair]]) -> Columns:
        """Of the first k planes."""

    @abstractmethod
    def heads(self, columns: Sequence[Sequence[int]]) -> tuple[list[list[int]], int]:
        """The inverse of `columns`, as `read` gives it."""

    @abstractmethod
    def tracks(self, values: int) -> list[Track]:
        """What each of a part's first `values` values does to the stacks' depths."""

    @abstractmethod
    def candidates(self, stacks: Stacks) -> Iterable[int]:
        """The next part's values, those that clear the stacks first."""

    @abstractmethod
    def apply(self, stacks: Stacks, value: int) -> bool:
        """Change the stacks by the next part. False if they then surely cannot be cleared."""

    def can_go_on(self, stacks: Stacks) -> bool:
        """After a whole label: a further test, which every state with a legal end passes."""
        return not stacks.definition.single_head or stacks.can_become_a_tree(self.promised(stacks))

    @abstractmethod
    def promised(self, stacks: Stacks) -> int:
        """At least this many later words must take a head from the right stacks."""


def first_fit(
    pairs: Iterable[Pair], one_head_a_side: bool = False, one_head: bool = False
) -> list[list[Pair]]:
    """Arcs clash if they cross and point the same way.

    By left end, an arc crosses an earlier one just if that one's right end lies inside it. Arcs
    with one left end go longest first to keep that true, unless they conflict anyway.
    """
    planes: list[list[Pair]] = []
    masks: list[list[int]] = []  # by direction, right ends; then by direction, dependents
    order = 1 if one_head_a_side else -1
    arcs = sorted((h, -d, 1) if h < d else (d, order * h, 0) for h, d in pairs)
    for left, key, rightward in arcs:
        right = abs(key)
        word = 1 << (right if rightward else left)
        inside = (1 << right) - (2 << left)
        taken = 2 if one_head else 2 + rightward
        for index, mask in enumerate(masks):  # noqa: B007
            if not (mask[rightward] & inside or mask[taken] & word):
                break
        else:
            index, mask = len(planes), [0, 0, 0, 0]
            planes.append([])
            masks.append(mask)
        planes[index].append((left, right) if rightward else (right, left))
        mask[rightward] |= 1 << right
        if one_head_a_side:
            mask[taken] |= word
    return planes
