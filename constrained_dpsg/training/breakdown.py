"""Labelled scores by relation and by sentence length."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator

from constrained_dpsg.errors import InputError
from constrained_dpsg.sentence import Sentence
from constrained_dpsg.training.metrics import Score, labelled_arcs

_LENGTHS = (5, 10, 20, 30, 50)
_BANDS = [f"{low + 1}-{high}" for low, high in zip((0, *_LENGTHS), _LENGTHS, strict=False)]
_BANDS.append(f"{_LENGTHS[-1] + 1}+")
GROUPINGS = ("relation", "length")


def breakdown(
    gold: Iterable[Sentence], system: Iterable[Sentence], by: str, punctuation: bool = True
) -> dict[str, Score]:
    """Of LAS, or of LF where the two sides share no tree. The counts add up to that metric's.

    Relations come with the most errors first. Where the sides split sentences differently, a
    system's arc counts under the length of the gold sentence in which its word begins.
    """
    if by not in GROUPINGS:
        raise InputError(f"cannot break scores down by {by!r}; choose from {', '.join(GROUPINGS)}")
    wanted, given = labelled_arcs(gold, system, punctuation)

    def groups(
        arcs: Iterable[tuple[int, int, str]], lengths: dict[tuple[int, int, str], int]
    ) -> Iterator[str]:
        for arc in arcs:
            yield arc[2] if by == "relation" else _BANDS[bisect_left(_LENGTHS, lengths[arc])]

    correct = Counter(groups(wanted.keys() & given.keys(), wanted))
    in_gold, in_system = Counter(groups(wanted, wanted)), Counter(groups(given, given))
    scores = {
        name: Score(correct[name], in_gold[name], in_system[name]) for name in in_gold + in_system
    }
    if by == "length":
        return {band: scores[band] for band in _BANDS if band in scores}
    return dict(sorted(scores.items(), key=lambda item: (item[1].correct - item[1].gold, item[0])))
