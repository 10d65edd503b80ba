"""Words as the arrays that a word encoder reads. A long sentence comes in overlapping windows."""

from collections.abc import Sequence

import numpy as np

from constrained_dpsg.arrays import Ints
from constrained_dpsg.encodings.pieces import KEPT_FIRST, KEPT_LAST, PieceSplitter


def encoder_inputs(
    sentences: Sequence[Sequence[str]], splitter: PieceSplitter, window: int
) -> dict[str, Ints]:
    """`word_edges` [sentences, 1 + words, 2] finds each word's first and last piece."""
    capacity = window - len(splitter.opening) - len(splitter.closing)
    split = [[splitter.word(form) for form in forms] for forms in sentences]
    spans = [_windows([len(word) for word in words], capacity) for words in split]
    framed = [
        [
            [*splitter.opening, *(p for word in words[a:b] for p in word), *splitter.closing]
            for a, b, _, _ in windows
        ]
        for words, windows in zip(split, spans, strict=True)
    ]
    longest = max(len(ids) for windows in framed for ids in windows)
    input_ids = np.zeros((len(split), max(map(len, spans)), longest), np.int64)
    piece_mask = np.zeros_like(input_ids)
    piece_mask[..., 0] = 1  # an unused window must still attend to something
    edges = np.zeros((len(split), 1 + max(map(len, split)), 2), np.int64)
    for row, words in enumerate(split):
        for number, (start, end, own_start, own_end) in enumerate(spans[row]):
            ids = framed[row][number]
            input_ids[row, number, : len(ids)] = ids
            piece_mask[row, number, : len(ids)] = 1
            sizes = [len(splitter.opening), *(len(word) for word in words[start:end])]
            bounds = number * longest + np.cumsum(sizes)[own_start - start : own_end - start + 1]
            edges[row, own_start + 1 : own_end + 1, 0] = bounds[:-1]
            edges[row, own_start + 1 : own_end + 1, 1] = bounds[1:] - 1
        edges[row, 0] = len(framed[row][0]) - 1
    return {"input_ids": input_ids, "piece_mask": piece_mask, "word_edges": edges}


def _windows(sizes: list[int], capacity: int) -> list[tuple[int, int, int, int]]:
    """Word spans (start, end, own start, own end). A word is owned where it has most context."""
    if sum(sizes) <= capacity:
        return [(0, len(sizes), 0, len(sizes))]
    offsets = np.cumsum([0, *sizes])
    margin = (capacity - KEPT_FIRST - KEPT_LAST) // 4
    windows: list[tuple[int, int, int, int]] = []
    own_start = 0
    while own_start < len(sizes):
        start = int(np.searchsorted(offsets, offsets[own_start] - margin))
        end = int(np.searchsorted(offsets, offsets[start] + capacity, "right")) - 1
        own_end = end
        if end < len(sizes):
            own_end = max(own_start + 1, int(np.searchsorted(offsets, offsets[end] - margin)))
        windows.append((start, end, own_start, own_end))
        own_start = own_end
    return windows
