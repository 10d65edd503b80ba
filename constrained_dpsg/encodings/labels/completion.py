"""The look-ahead of a plane encoding: a depth-first search for parts that end it legally."""

from collections.abc import Iterator, Sequence
from itertools import chain

from constrained_dpsg.encodings.labels.planes import PlaneLabelling
from constrained_dpsg.encodings.labels.stacks import Stacks


def step(labelling: PlaneLabelling, stacks: Stacks, value: int) -> Stacks | None:
    """The state after one part, unless cheap tests rule it out."""
    after = stacks.copy()
    if not labelling.apply(after, value):
        return None
    after.part += 1
    if after.part == labelling.parts:
        if not labelling.can_go_on(after):
            return None
        after.next_word()
    return after


def complete(
    labelling: PlaneLabelling, start: Stacks, hint: Sequence[int], budget: int
) -> tuple[list[int] | None, int]:
    """The remaining parts, if found within `budget` steps; and the steps taken.

    `hint` has a value to try first for each of the sentence's parts, or is empty.
    """

    def values(stacks: Stacks) -> Iterator[int]:
        if not hint:
            return iter(labelling.candidates(stacks))
        first = hint[(stacks.word - 1) * labelling.parts + stacks.part]
        return chain([first], (each for each in labelling.candidates(stacks) if each != first))

    if start.words_left < 0:
        return [], 0
    path, trail, steps = list[int](), [(start, values(start))], 0
    while trail and steps < budget:
        stacks, untried = trail[-1]
        value = next(untried, None)
        if value is None:
            trail.pop()
            del path[-1:]
            continue
        steps += 1
        if (after := step(labelling, stacks, value)) is not None:
            path.append(value)
            if after.words_left < 0:
                return path, steps
            trail.append((after, values(after)))
    return None, steps
