"""The likeliest labels that clear the stacks, by Viterbi search over the stacks' depths.

A tagger scores each part on its own, and depth alone decides whether brackets match. Repeated
arcs and the structure need more than depth, and are left to the state machine.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from constrained_dpsg.arrays import Floats, Ints

DEEPEST = 12
DEAD = -1


class Track(NamedTuple):
    """Parts that act on the same stacks. State 0 has them all empty."""

    parts: Sequence[int]
    moves: Sequence[Ints]  # for each of those, [states, values]: the next state, or DEAD
    start: int = 0


def likeliest_cleared(scores: Floats, tracks: Sequence[Track]) -> Ints:
    """[words, parts] values, from [words, parts, values] log-probabilities."""
    best: Ints = scores.argmax(-1)
    for parts, moves, start in tracks:
        steps = [
            (word, *each) for word in range(len(scores)) for each in zip(parts, moves, strict=True)
        ]
        state = start
        for word, part, move in steps:
            state = DEAD if state == DEAD else move[state, best[word, part]]
        if state == 0:
            continue
        outlook = np.full(len(moves[0]) + 1, -np.inf)  # the last entry is DEAD's
        outlook[0], choices = 0, []
        for word, part, move in reversed(steps):
            totals = outlook[move] + scores[word, part]
            choices.append(totals.argmax(1))
            outlook[:-1] = totals.max(1)
        state = start
        for (word, part, move), choice in zip(steps, reversed(choices), strict=True):
            best[word, part] = choice[state]
            state = move[state, choice[state]]
    return best
