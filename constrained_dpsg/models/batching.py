"""Batches of sentences of like length."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")
_FIRST_CHUNK, _CHUNK = 2_000, 32_000  # pieces


def like_sized_batches(sizes: Sequence[float], capacity: float) -> Iterator[list[int]]:
    """Indices, largest first, in batches whose padded size is within `capacity` if it can be."""
    order = sorted(range(len(sizes)), key=lambda index: -sizes[index])
    start = 0
    while start < len(order):
        count = max(1, int(capacity // sizes[order[start]]))
        yield order[start : start + count]
        start += count


def read_ahead(items: Iterable[Item], size: Callable[[Item], int]) -> Iterator[list[Item]]:
    """Runs of items, long enough to sort into batches. The first is short, to answer soon."""
    chunk: list[Item] = []
    room = _FIRST_CHUNK
    for item in items:
        chunk.append(item)
        room -= size(item)
        if room <= 0:
            yield chunk
            chunk, room = [], _CHUNK
    if chunk:
        yield chunk
