"""Batches of sentences of like length."""

from collections.abc import Iterator, Sequence


def like_sized_batches(sizes: Sequence[float], capacity: float) -> Iterator[list[int]]:
    """Indices, largest first, in batches whose padded size is within `capacity` if it can be."""
    order = sorted(range(len(sizes)), key=lambda index: -sizes[index])
    start = 0
    while start < len(order):
        count = max(1, int(capacity // sizes[order[start]]))
        yield order[start : start + count]
        start += count
