"""The decisions that spell one layer of a parse, and the numbers that stand for them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from constrained_dpsg.arrays import Bools
from constrained_dpsg.sentence import Arc

START, END, STOP = 0, 1, 2
WAIT = -1  # leaves a row as it is
UNKNOWN = -1  # a part of a unit that the annotation leaves blank


class Unit(NamedTuple):
    """One arc of a word, as indices; or the stop after a word's arcs, whose head is None."""

    word: int
    head: int | None
    label: int = UNKNOWN
    tag: int = UNKNOWN


@dataclass(frozen=True)
class Inventory:
    """A layer's labels and tags. Choices are numbered START, END, STOP, tags, labels, heads.

    `root_labels` may label arcs from the root, and `word_labels` arcs from words. A tag is a UPOS,
    followed by "|" and features where they bear on which arcs are legal.
    """

    root_labels: Sequence[str]
    word_labels: Sequence[str]
    tags: Sequence[str] = field(default=())

    first_tag = STOP + 1

    @cached_property
    def labels(self) -> list[str]:
        return sorted({*self.root_labels, *self.word_labels})

    @cached_property
    def label_index(self) -> dict[str, int]:
        return {label: index for index, label in enumerate(self.labels)}

    @cached_property
    def tag_index(self) -> dict[str, int]:
        return {tag: index for index, tag in enumerate(self.tags)}

    @cached_property
    def first_label(self) -> int:
        return self.first_tag + len(self.tags)

    @cached_property
    def first_head(self) -> int:
        return self.first_label + len(self.labels)

    @cached_property
    def labels_by_head(self) -> Bools:
        """[2, labels]: the labels for an arc from the root (row 0) and from a word (row 1)."""
        return np.array([self.label_mask(self.root_labels), self.label_mask(self.word_labels)])

    def arcs(self, units: Iterable[Unit]) -> list[Arc]:
        return [Arc(u.head, u.word, self.labels[u.label]) for u in units if u.head is not None]

    def label_mask(self, labels: Iterable[str]) -> Bools:
        mask = np.zeros(len(self.labels), bool)
        mask[[self.label_index[label] for label in labels]] = True
        return mask
