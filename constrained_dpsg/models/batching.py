"""Streams of sentences, cut into batches of like length."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from constrained_dpsg.errors import DpsgError

_FIRST_CHUNK, _CHUNK = 2_000, 16_000  # pieces


def like_sized_batches(sizes: Sequence[float], capacity: float) -> Iterator[list[int]]:
    """Indices, largest first, in batches whose padded size is within `capacity` if it can be."""
    order = sorted(range(len(sizes)), key=lambda index: -sizes[index])
    start = 0
    while start < len(order):
        count = max(1, int(capacity // sizes[order[start]]))
        yield order[start : start + count]
        start += count


def batch_by_batch[Item, Result](
    work: Callable[[list[Item]], Iterable[Result]],
    items: Sequence[Item],
    batches: Iterable[list[int]],
) -> list[Result]:
    """Each item's result, in the items' order."""
    results: dict[int, Result] = {}
    for batch in batches:
        results.update(zip(batch, work([items[index] for index in batch]), strict=True))
    return [results[index] for index in range(len(items))]


def read_ahead[Item](items: Iterable[Item], size: Callable[[Item], float]) -> Iterator[list[Item]]:
    """Runs of items, long enough to sort into batches. The first are short, to answer soon.

    If reading fails, the items before the failure come first.
    """
    chunk: list[Item] = []
    capacity = _FIRST_CHUNK
    room: float = capacity
    try:
        for item in items:
            chunk.append(item)
            room -= size(item)
            if room <= 0:
                yield chunk
                capacity = room = min(2 * capacity, _CHUNK)
                chunk = []
    except DpsgError:
        yield chunk
        raise
    yield chunk


def one_ahead[Item](items: Iterable[Item]) -> Iterator[Item]:
    """Each item only once the next is made, so that what making it starts runs meanwhile."""
    waiting: list[Item] = []
    try:
        for item in items:
            yield from waiting
            waiting = [item]
    except DpsgError:
        yield from waiting
        raise
    yield from waiting
