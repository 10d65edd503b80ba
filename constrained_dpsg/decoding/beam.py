"""One step of a beam: which hypotheses go on."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, pairwise

import numpy as np

from constrained_dpsg.arrays import Floats, Ints
from constrained_dpsg.encodings.machine import Machine

Entry = tuple[int, int, float]  # a row, a choice and its key


@dataclass(frozen=True)
class Search:
    width: int = 1
    margin: float = np.inf  # drop hypotheses this far below the best, in nats
    seed: int | None = None  # sample, instead of seeking the best
    best_only: bool = False  # then a hypothesis is looked ahead from only once it might win

    @property
    def wanted(self) -> int:
        return 1 if self.best_only else self.width


def survivors(machine: Machine, ranked: Floats, origin: Ints, how: Search) -> tuple[Ints, Ints]:
    """The (row, choice) pairs that each sentence keeps."""
    starts = [0, *(np.flatnonzero(np.diff(origin)) + 1).tolist(), len(origin)]
    signatures = machine.signatures.tolist()
    kept: list[tuple[int, int]] = []
    is_unbounded = how.width > 1 and how.margin == np.inf
    leading = _leading(ranked, starts, _lowest(ranked, starts, how, is_unbounded))
    for (start, end), entries in zip(pairwise(starts), leading, strict=True):
        first = entries[0][:2]
        if not machine.permits(*first):  # rows that share its fault must not fill the beam
            kept += _chosen(machine, _every(ranked, start, end), signatures, how, on_trust=False)
        elif len(entries) > 1:
            rest = islice(_every(ranked, start, end), len(entries), None) if is_unbounded else ()
            kept += _chosen(machine, chain(entries, rest), signatures, how, on_trust=how.best_only)
        else:
            kept.append(first)
    rows, choices = np.array(kept, np.int64).reshape(-1, 2).T
    return rows, choices


def _lowest(ranked: Floats, starts: list[int], how: Search, is_unbounded: bool) -> Floats:
    """Each sentence's lowest key worth sorting. With no margin, enough to fill most beams."""
    if is_unbounded:
        place = max(0, ranked.shape[1] - 2 * how.width)
        by_row = np.partition(ranked, place, 1)[:, place]
    else:
        by_row = ranked.max(1) - (how.margin if how.width > 1 else 0)
    lowest: Floats = np.maximum.reduceat(by_row, starts[:-1])
    return lowest


def _every(ranked: Floats, start: int, end: int) -> Iterator[Entry]:
    for row, choice, key in descending(ranked[start:end]):
        yield start + row, choice, key


def _leading(ranked: Floats, starts: list[int], lowest: Floats) -> list[list[Entry]]:
    """For each sentence's rows, the entries from its `lowest` up, highest first."""
    sentence = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    rows, choices = np.nonzero((ranked >= lowest[sentence, None]) & (ranked > -np.inf))
    keys = ranked[rows, choices]
    order = np.lexsort((-keys, sentence[rows]))
    entries = list(zip(*(each[order].tolist() for each in (rows, choices, keys)), strict=True))
    return [entries[a:b] for a, b in pairwise(np.searchsorted(rows, starts).tolist())]


def _chosen(
    machine: Machine, entries: Iterable[Entry], signatures: list[int], how: Search, on_trust: bool
) -> list[tuple[int, int]]:
    chosen: list[tuple[int, int]] = []
    retagged: list[tuple[int, int]] = []
    seen, lowest = set(), -np.inf
    for row, choice, key in entries:
        if len(chosen) == how.width or key < lowest:
            break
        arcs = signatures[row], machine.arc_part(choice)
        if arcs in seen:
            retagged.append((row, choice))
        elif on_trust or machine.permits(row, choice):
            lowest = max(lowest, key - how.margin)
            seen.add(arcs)
            chosen.append((row, choice))
    # Other tags matter only if a rule may refuse a later arc, so they get just the spare room.
    for row, choice in () if machine.exact else retagged:
        if len(chosen) < how.width and (on_trust or machine.permits(row, choice)):
            chosen.append((row, choice))
    return chosen


def descending(scores: Floats) -> Iterator[Entry]:
    """(row, column, score) of the entries above minus infinity, highest first."""
    rows, columns = np.nonzero(scores > -np.inf)
    values = scores[rows, columns]
    order = np.argsort(-values, kind="stable")
    return zip(rows[order].tolist(), columns[order].tolist(), values[order].tolist(), strict=True)
