"""The 4k-bit and 6k-bit encodings. A plane's part is one number, from which both are written."""

from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import ClassVar

import numpy as np

from constrained_dpsg.arrays import Bools
from constrained_dpsg.encodings.labels.base import Spelled
from constrained_dpsg.encodings.labels.depths import DEAD, DEEPEST, Track
from constrained_dpsg.encodings.labels.planes import Columns, PlaneLabelling, first_fit
from constrained_dpsg.encodings.labels.stacks import Stacks
from constrained_dpsg.errors import InputError
from constrained_dpsg.structures.checks import Pair

LEFT_HEAD, RIGHTMOST, RIGHT_DEPENDENT, RIGHT_HEAD, LEFTMOST, LEFT_DEPENDENT = 32, 16, 8, 4, 2, 1
NULL_ARC = 64  # no bit of a label: the left head is the word before, and the arc is not real
_NULL_LINK = LEFT_HEAD | RIGHTMOST | NULL_ARC


def _bits(length: int, plane: Iterable[Pair]) -> list[int]:
    """For the root and each word."""
    values = [0] * (length + 1)
    rightmost: dict[int, int] = {}
    leftmost: dict[int, int] = {}
    for head, word in plane:
        if head < word:
            values[word] |= LEFT_HEAD
            if word > rightmost.get(head, 0):
                rightmost[head] = word
        else:
            values[word] |= RIGHT_HEAD
            if word < leftmost.get(head, head):
                leftmost[head] = word
    for head, word in rightmost.items():
        values[head] |= RIGHT_DEPENDENT
        values[word] |= RIGHTMOST
    for head, word in leftmost.items():
        values[head] |= LEFT_DEPENDENT
        values[word] |= LEFTMOST
    return values


@lru_cache(maxsize=20_000)
def _label(kind: type[SixBits], values: tuple[int, ...]) -> str:
    return "".join(map(kind.text_of, values))


@lru_cache(maxsize=20_000)
def _values(kind: type[SixBits], label: str) -> tuple[int, ...]:
    if not label or label.strip("01") or len(label) % kind.width:
        raise InputError(f"the label {label!r:.40} is not {kind.width} bits for each plane")
    starts = range(0, len(label), kind.width)
    return tuple(kind.value_of(label[start : start + kind.width]) for start in starts)


class SixBits(PlaneLabelling):
    name = "6k-bit"
    usual_planes = 3
    parts_per_plane = 1
    values: ClassVar[int | None] = 64
    width: ClassVar[int] = 6

    @staticmethod
    def text_of(value: int) -> str:
        return f"{value:06b}"

    @staticmethod
    def value_of(text: str) -> int:
        return int(text, 2)

    @staticmethod
    def can_occur(value: int) -> bool:
        return value & (LEFT_HEAD | RIGHTMOST) != RIGHTMOST and (
            value & (RIGHT_HEAD | LEFTMOST) != LEFTMOST
        )

    def assign(self, pairs: Iterable[Pair]) -> list[list[Pair]]:
        planes = first_fit(pairs, one_head=self.width == 4, one_head_a_side=True)
        return planes[:1] + sorted(planes[1:], key=len, reverse=True)

    def columns(self, length: int, planes: Sequence[Sequence[Pair]]) -> Columns:
        used = [_bits(length, plane)[1:] for plane in planes[: self.k]]
        return used + [[0] * length for _ in range(self.k - len(used))]

    def spell(self, length: int, pairs: Sequence[Pair]) -> Spelled:
        planes, kind = self.assign(pairs), type(self)
        by_word = list(zip(*self.columns(length, planes), strict=True))
        return Spelled(
            [_label(kind, values) for values in by_word],
            [pair for plane in planes[self.k :] for pair in plane],
            [word for word, values in enumerate(by_word, 1) if max(values) >= NULL_ARC],
        )

    def read(self, labels: Sequence[str]) -> tuple[list[list[int]], int]:
        kind = type(self)
        by_word = [_values(kind, label) for label in labels]
        if len(set(map(len, by_word))) > 1:
            raise InputError("a sentence's labels differ in their number of bits")
        return self.heads(list(zip(*by_word, strict=True)) or [()])

    def heads(self, columns: Sequence[Sequence[int]]) -> tuple[list[list[int]], int]:
        heads_of: list[list[int]] = [[] for _ in range(len(columns[0]) + 1)]
        repairs = 0
        for column in filter(any, columns):
            left, right = list[int](), list[int]()  # a flagged entry on the left is negative
            for word, value in enumerate(column, 1):
                if value & LEFT_HEAD:
                    head = 0 if not right else right.pop() if value & RIGHTMOST else right[-1]
                    if value & NULL_ARC:
                        repairs += head != word - 1
                    else:
                        heads_of[word].append(head)
                if value & LEFT_DEPENDENT:
                    while left and left[-1] > 0:
                        heads_of[left.pop()].append(word)
                    if left:
                        heads_of[-left.pop()].append(word)
                    else:
                        repairs += 1
                if value & RIGHT_DEPENDENT:
                    right.append(word)
                if value & RIGHT_HEAD:
                    left.append(-word if value & LEFTMOST else word)
            repairs += len(left) + len(right)
        return heads_of, repairs

    def tracks(self, values: int) -> list[Track]:
        """A state is the right depth, the left's flagged entries, and whether a null arc fits."""
        shape, value = (DEEPEST, DEEPEST, 2), np.arange(values)
        right, left, is_linked = np.indices(shape).reshape(3, -1, 1)

        def has(bit: int) -> Bools:
            found: Bools = value & bit > 0
            return found

        right = np.maximum(right - has(RIGHTMOST), 0) + has(RIGHT_DEPENDENT)
        left = left - has(LEFT_DEPENDENT)
        is_valid = (left >= (has(RIGHT_HEAD) & ~has(LEFTMOST))) & (is_linked >= has(NULL_ARC))
        left = left + has(LEFTMOST)
        is_valid &= (np.maximum(right, left) < DEEPEST) & list(map(self.can_occur, range(values)))
        moves = np.where(is_valid, (right * DEEPEST + left) * 2 + has(RIGHT_DEPENDENT), DEAD)
        return [Track([plane], [moves], start=1) for plane in range(self.k)]

    def candidates(self, stacks: Stacks) -> Iterable[int]:
        plane = stacks.part
        return _by_preference(
            type(self), plane == 0, min(len(stacks.right[plane]), 2), bool(stacks.left[plane])
        )

    def apply(self, stacks: Stacks, value: int) -> bool:
        plane, word = stacks.part, stacks.word
        left, right = stacks.left[plane], stacks.right[plane]
        if not self.can_occur(value):
            return False
        if value & LEFT_HEAD:
            head = stacks.top(plane)
            if not (head == word - 1 if value & NULL_ARC else stacks.take_head(head)):
                return False
            right = right[:-1] if value & RIGHTMOST else right
        flagged = not value & LEFT_DEPENDENT
        while not flagged:
            if not left or not stacks.take_dependent(left[-1][0]):
                return False
            flagged, left = left[-1][1], left[:-1]
        if value & RIGHT_HEAD:
            if not (left or value & LEFTMOST) or not stacks.await_heads(1):
                return False
            left += ((word, bool(value & LEFTMOST)),)
        right += (word,) * bool(value & RIGHT_DEPENDENT)
        stacks.set_left(plane, left)
        stacks.set_right(plane, right)
        needed = max(len(right), sum(flag for _, flag in left))
        return needed <= stacks.words_left and (plane < self.k - 1 or stacks.is_anchored())

    def promised(self, stacks: Stacks) -> int:
        return sum(map(len, stacks.right))


class FourBits(SixBits):
    """Every word has one head in every plane: if need be, by a null arc from the word before."""

    name = "4k-bit"
    repeats_arcs = True
    values = 2 * NULL_ARC
    width = 4

    @staticmethod
    def text_of(value: int) -> str:
        bits = (LEFT_HEAD, RIGHTMOST | LEFTMOST, LEFT_DEPENDENT, RIGHT_DEPENDENT)
        return "".join("1" if value & bit else "0" for bit in bits)

    @staticmethod
    def value_of(text: str) -> int:
        left_head, outermost, left, right = list(text)
        if left_head == "1":
            return int(f"1{outermost}{right}00{left}", 2)
        return int(f"00{right}1{outermost}{left}", 2)

    @staticmethod
    def can_occur(value: int) -> bool:
        side = value & (LEFT_HEAD | RIGHT_HEAD | NULL_ARC)
        return SixBits.can_occur(value) and side in (LEFT_HEAD, RIGHT_HEAD, LEFT_HEAD | NULL_ARC)

    def columns(self, length: int, planes: Sequence[Sequence[Pair]]) -> Columns:
        columns = []
        for plane in planes[: self.k]:
            values = _bits(length, plane)
            for word in range(1, length + 1):
                if not values[word] & (LEFT_HEAD | RIGHT_HEAD):
                    is_outermost = not values[word - 1] & RIGHT_DEPENDENT
                    values[word] |= _NULL_LINK if is_outermost else _NULL_LINK - RIGHTMOST
                    values[word - 1] |= RIGHT_DEPENDENT
            columns.append(values[1:])
        chain = [_NULL_LINK | RIGHT_DEPENDENT] * (length - 1) + [_NULL_LINK] * (length > 0)
        return columns + [list(chain) for _ in range(self.k - len(columns))]

    def can_go_on(self, stacks: Stacks) -> bool:
        """In a tree, the next word has one real arc, and needs a null one in each other plane."""
        unlinked = sum(stacks.top(plane) != stacks.word for plane in range(self.k))
        is_stuck = stacks.definition.single_head and stacks.words_left and unlinked > 1
        return not is_stuck and super().can_go_on(stacks)

    def promised(self, stacks: Stacks) -> int:
        return sum(head != stacks.word for stack in stacks.right for head in stack)


@cache
def _by_preference(kind: type[SixBits], is_first: bool, depth: int, awaited: bool) -> list[int]:
    """Pop what can be popped; then chain the words, by real arcs in the first plane only."""

    def cost(value: int) -> tuple[bool, ...]:
        wants_head = is_first or depth > 0 or kind.width == 4
        wants_dependent = depth <= 1 and (is_first or kind.width == 4)
        return (
            bool(value & RIGHT_HEAD),
            bool(value & LEFT_DEPENDENT) != awaited,
            bool(value & RIGHTMOST) != wants_head,
            bool(value & LEFT_HEAD) != wants_head,
            bool(value & RIGHT_DEPENDENT) != wants_dependent,
            bool(value & NULL_ARC) == is_first,
        )

    possible = filter(kind.can_occur, range(kind.values or 0))
    return sorted((value for value in possible if awaited or not value & LEFT_DEPENDENT), key=cost)
