"""What the label encodings share: each word's list of relations, and the repair of bad lists."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import ClassVar, NamedTuple
from urllib.parse import quote, unquote

from constrained_dpsg.errors import InputError
from constrained_dpsg.sentence import Arc
from constrained_dpsg.structures.checks import Pair

EMPTY = "_"
NULL = "NULL"  # the relation of an arc that is there only to give a word a head
_NEXT_ARC, _SAME_ARC = "|", "+"
_NEEDS_ESCAPE = re.compile(r"[\s|+%]")


class Labelled(NamedTuple):
    labels: list[str]
    relations: list[str]  # of each word's arcs, by head: "a|b", or "a+b" on one arc
    lost: list[Arc]  # the arcs that need more planes


class Decoded(NamedTuple):
    arcs: list[Arc]
    repairs: int


class Spelled(NamedTuple):
    labels: list[str]
    lost: Sequence[Pair] = ()
    null_words: Sequence[int] = ()  # those with a null arc from the word before


@lru_cache(maxsize=10_000)
def _escaped(relation: str) -> str:
    if relation in (NULL, EMPTY):
        return f"%{ord(relation[0]):X}{relation[1:]}"
    return _NEEDS_ESCAPE.sub(lambda match: quote(match[0]), relation)


@lru_cache(maxsize=10_000)
def _read_relations(cell: str) -> tuple[tuple[str, ...], ...]:
    """For each arc its relations, of which a null arc has none."""
    arcs = () if cell == EMPTY else cell.split(_NEXT_ARC)
    if any("" in arc.split(_SAME_ARC) for arc in arcs):
        raise InputError(f"the relations {cell!r:.40} hold an empty one")
    return tuple(
        () if arc == NULL else tuple(dict.fromkeys(map(unquote, arc.split(_SAME_ARC))))
        for arc in arcs
    )


class Labelling(ABC):
    name: ClassVar[str]
    usual_planes: ClassVar[int | None] = None  # None if the encoding has no planes
    repeats_arcs: ClassVar[bool] = False  # whether well-formed labels may name an arc twice

    def __init__(self, k: int | None = None) -> None:
        if k is not None:
            raise InputError(f"the {self.name} encoding has no planes, so it takes no k")

    @abstractmethod
    def spell(self, length: int, pairs: Sequence[Pair]) -> Spelled:
        """`pairs` are distinct (head, dependent) pairs."""

    @abstractmethod
    def read(self, labels: Sequence[str]) -> tuple[list[list[int]], int]:
        """The heads of the root and of each word, in any order; and how many faults were mended."""

    def encode(self, length: int, arcs: Iterable[Arc]) -> Labelled:
        cells: dict[Pair, str] = {}
        ordered = sorted(set(arcs))
        for head, word, relation in ordered:
            if head == word or not (0 <= head <= length and 0 < word <= length and relation):
                raise InputError(f"the arc {head}->{word} has no label or does not join two words")
            pair, escaped = (head, word), _escaped(relation)
            cells[pair] = cells[pair] + _SAME_ARC + escaped if pair in cells else escaped
        labels, lost, null_words = self.spell(length, list(cells))
        for pair in lost:
            del cells[pair]
        lost_arcs = [arc for arc in ordered if arc[:2] not in cells] if lost else []
        for word in null_words:
            cells.setdefault((word - 1, word), NULL)
        relations = [EMPTY] * (length + 1)
        for pair in sorted(cells) if null_words else cells:
            word = pair[1]
            known = relations[word]
            relations[word] = cells[pair] if known == EMPTY else known + _NEXT_ARC + cells[pair]
        return Labelled(labels, relations[1:], lost_arcs)

    def decode(self, labels: Sequence[str], relations: Sequence[str]) -> Decoded:
        """Ill-formed labels are repaired as the encodings' authors do."""
        if len(labels) != len(relations):
            raise InputError(f"{len(labels)} labels cannot go with {len(relations)} relation lists")
        heads_of, repairs = self.read(labels)
        arcs = []
        for word, cell in enumerate(relations, 1):
            heads, named = heads_of[word], _read_relations(cell)
            if len(heads) > 1:
                distinct = sorted(set(heads))
                repairs += 0 if self.repeats_arcs else len(heads) - len(distinct)
                heads = distinct
            if len(heads) != len(named):
                repairs += abs(len(heads) - len(named))
                named += tuple(("dep" if head else "root",) for head in heads[len(named) :])
            for head, own in zip(heads, named, strict=False):
                for relation in own:
                    arcs.append(Arc(head, word, relation))
        return Decoded(arcs, repairs)

    def serialize(self, forms: Sequence[str], arcs: Iterable[Arc]) -> str:
        """Each word's label and relations, split by spaces. Refuses arcs that do not fit."""
        labels, relations, lost = self.encode(len(forms), arcs)
        if lost:
            raise InputError(f"these arcs need more planes: {name_arcs(lost)}")
        return " ".join(map(" ".join, zip(labels, relations, strict=True)))

    def deserialize(self, forms: Sequence[str], text: str) -> list[Arc]:
        """Refuses labels that would need repair."""
        items = text.split()
        if len(items) != 2 * len(forms):
            raise InputError(f"found {len(items)} items, where {len(forms)} words have two each")
        arcs, repairs = self.decode(items[::2], items[1::2])
        if repairs:
            raise InputError(f"the labels are ill-formed, and need {repairs} repairs")
        return arcs


def name_arcs(arcs: Iterable[Arc]) -> str:
    return ", ".join(f"{head}->{word} {label}" for head, word, label in arcs)
