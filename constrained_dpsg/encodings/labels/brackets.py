r"""k-planar brackets: `/ >` for a rightward arc, `< \` for a leftward one, and a `*` a plane."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import zip_longest

import numpy as np

from constrained_dpsg.encodings.labels.base import EMPTY, Spelled
from constrained_dpsg.encodings.labels.depths import DEAD, DEEPEST, Track
from constrained_dpsg.encodings.labels.planes import Columns, PlaneLabelling, first_fit
from constrained_dpsg.encodings.labels.stacks import Stacks
from constrained_dpsg.errors import InputError
from constrained_dpsg.sentence import MAX_WORDS
from constrained_dpsg.structures.checks import Pair

SYMBOLS = "\\></"  # a label's parts count these, each in every plane, in this order
CLOSE_LEFT, CLOSE_RIGHT, OPEN_LEFT, OPEN_RIGHT = range(4)
_MOST_OPENED = 3  # of one bracket, in the look-ahead: more only add to what must be closed
_SYMBOL = re.compile(rf"([\\></])(\*{{0,{MAX_WORDS - 1}}})")


@lru_cache(maxsize=10_000)
def _label(counts: tuple[int, ...]) -> str:
    k = len(counts) // 4
    symbols = ((SYMBOLS[part // k] + "*" * (part % k)) * n for part, n in enumerate(counts) if n)
    return "".join(symbols) or EMPTY


@lru_cache(maxsize=10_000)
def _counts(label: str) -> tuple[int, ...]:
    """Plane by plane, for as many as the label uses."""
    if label != EMPTY and _SYMBOL.sub("", label):
        raise InputError(f"the label {label!r:.40} is not made of brackets")
    counts = [0] * 4
    for symbol, stars in _SYMBOL.findall(label):
        counts += [0] * (4 * len(stars) + 4 - len(counts))
        counts[4 * len(stars) + SYMBOLS.index(symbol)] += 1
    return tuple(counts)


def _words_needed(positions: Sequence[int]) -> int:
    """To clear a stack: one word can close many entries, but not two of one position."""
    return 1 + len(positions) - len(set(positions)) if positions else 0


class Brackets(PlaneLabelling):
    name = "brackets"
    usual_planes = 2
    parts_per_plane = 4
    values = None

    def assign(self, pairs: Iterable[Pair]) -> list[list[Pair]]:
        """First fit by dependent; for rightward arcs, that differs only if there is a clash."""
        pairs = list(pairs)
        planes = first_fit(pairs)
        if len(planes) <= 1:
            return planes
        planes = first_fit(pair for pair in pairs if pair[0] > pair[1])
        covered: list[int] = []  # by plane, the positions strictly inside its rightward arcs
        for word, back in sorted((word, -head) for head, word in pairs if head < word):
            index = next(
                (i for i, mask in enumerate(covered) if not mask >> -back & 1), len(covered)
            )
            covered += [0] * (index == len(covered))
            planes += [[] for _ in range(index == len(planes))]
            covered[index] |= (1 << word) - (2 << -back)
            planes[index].append((-back, word))
        return sorted(planes, key=len, reverse=True)

    def columns(self, length: int, planes: Sequence[Sequence[Pair]]) -> Columns:
        columns = [[0] * length for _ in range(self.parts)]
        for index, plane in enumerate(planes[: self.k]):
            close_left, close_right, open_left, open_right = columns[index :: self.k]
            for head, word in plane:
                if head > word:
                    open_left[word - 1] += 1
                    close_left[head - 1] += 1
                else:
                    close_right[word - 1] += 1
                    open_right[head - 1] += head > 0
        return columns

    def spell(self, length: int, pairs: Sequence[Pair]) -> Spelled:
        planes = self.assign(pairs)
        labels = list(map(_label, zip(*self.columns(length, planes), strict=True)))
        return Spelled(labels, [pair for plane in planes[self.k :] for pair in plane])

    def read(self, labels: Sequence[str]) -> tuple[list[list[int]], int]:
        by_plane = list(zip_longest(*map(_counts, labels), fillvalue=0))
        return self.heads([each for kind in range(4) for each in by_plane[kind::4]] or [()] * 4)

    def heads(self, columns: Sequence[Sequence[int]]) -> tuple[list[list[int]], int]:
        heads_of: list[list[int]] = [[] for _ in range(len(columns[0]) + 1)]
        repairs, k = 0, len(columns) // 4
        for plane in range(k):
            left, right = list[int](), list[int]()
            labels = enumerate(zip(*columns[plane::k], strict=True), 1)
            for word, (close_left, close_right, open_left, open_right) in labels:
                while close_left and left:
                    heads_of[left.pop()].append(word)
                    close_left -= 1
                repairs += close_left
                while close_right:
                    heads_of[word].append(right.pop() if right else 0)
                    close_right -= 1
                if open_left:
                    left += [word] * open_left
                if open_right:
                    right += [word] * open_right
            repairs += len(left) + len(right)
        return heads_of, repairs

    def tracks(self, values: int) -> list[Track]:
        depths, counts = np.ogrid[: 2 * DEEPEST, :values]
        opens = np.where(depths + counts < len(depths), depths + counts, DEAD)
        closes = np.maximum(depths - counts, DEAD)
        closes_or_roots = np.where(counts == depths + 1, 0, closes)
        return [
            Track([closer * self.k + plane, opener * self.k + plane], [moves, opens])
            for closer, opener, moves in (
                (CLOSE_LEFT, OPEN_LEFT, closes),
                (CLOSE_RIGHT, OPEN_RIGHT, closes_or_roots),
            )
            for plane in range(self.k)
        ]

    def candidates(self, stacks: Stacks) -> Iterable[int]:
        kind, plane = divmod(stacks.part, self.k)
        if kind == CLOSE_LEFT:
            return range(len(stacks.left[plane]), -1, -1)
        if kind == CLOSE_RIGHT:
            depth = len(stacks.right[plane])
            return [*range(depth, -1, -1), depth + 1] if depth or plane else (1, 0)
        return range(min(stacks.words_left, _MOST_OPENED) + 1)

    def apply(self, stacks: Stacks, value: int) -> bool:
        kind, plane = divmod(stacks.part, self.k)
        left, right, room = stacks.left[plane], stacks.right[plane], stacks.words_left
        if kind == CLOSE_LEFT:
            kept = len(left) - value
            if kept < 0 or not all(stacks.take_dependent(word) for word, _ in left[kept:]):
                return False
            stacks.set_left(plane, left[:kept])
            return _words_needed([word for word, _ in left[:kept]]) <= room
        if kind == CLOSE_RIGHT:
            kept = len(right) - value
            if kept < -1 or not all(map(stacks.take_head, (0, *right)[kept + 1 :])):
                return False
            stacks.set_right(plane, right[: max(kept, 0)])
            return _words_needed(stacks.right[plane]) <= room
        if kind == OPEN_RIGHT:
            stacks.set_right(plane, right + (stacks.word,) * value)
            return _words_needed(stacks.right[plane]) <= room
        stacks.set_left(plane, left + ((stacks.word, True),) * value)
        return (
            stacks.await_heads(value)
            and _words_needed([word for word, _ in stacks.left[plane]]) <= room
            and (plane < self.k - 1 or stacks.is_anchored())
        )

    def promised(self, stacks: Stacks) -> int:
        return sum(map(len, stacks.right))
