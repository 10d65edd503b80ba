"""A word's label lists its heads, by position or by offset."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import ClassVar

from constrained_dpsg.encodings.labels.base import EMPTY, Labelling, Spelled
from constrained_dpsg.errors import InputError
from constrained_dpsg.structures.checks import Pair

_NUMBERS = re.compile(r"[+-]?[0-9]{1,9}(,[+-]?[0-9]{1,9})*")


@lru_cache(maxsize=10_000)
def _numbers(label: str) -> tuple[int, ...]:
    if label != EMPTY and not _NUMBERS.fullmatch(label):
        raise InputError(f"the label {label!r:.40} is not a list of numbers")
    return () if label == EMPTY else tuple(map(int, label.split(",")))


class Absolute(Labelling):
    name = "absolute"
    is_relative: ClassVar[bool] = False

    def spell(self, length: int, pairs: Sequence[Pair]) -> Spelled:
        labels = [EMPTY] * (length + 1)
        for head, word in sorted(pairs):
            entry = f"{head - word:+}" if self.is_relative else str(head)
            labels[word] = entry if labels[word] == EMPTY else f"{labels[word]},{entry}"
        return Spelled(labels[1:])

    def read(self, labels: Sequence[str]) -> tuple[list[list[int]], int]:
        heads_of: list[list[int]] = [[]]
        repairs, length = 0, len(labels)
        for word, label in enumerate(labels, 1):
            heads, origin = [], word * self.is_relative
            for number in _numbers(label):
                if 0 <= origin + number <= length and origin + number != word:
                    heads.append(origin + number)
                else:
                    repairs += 1
            heads_of.append(heads)
        return heads_of, repairs


class Relative(Absolute):
    name = "relative"
    is_relative = True
