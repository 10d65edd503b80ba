"""The look-ahead behind rules and constraints: a search for one complete, flawless parse.

It starts from any complete parse. A flaw names the variables of which one must change, so the
search branches on those, and takes up the parses with the fewest flaws first. Given time, it
finds a solution or proves that there is none.
"""

import heapq
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

IsFree = Callable[[int], bool]
_TRIES_PER_FLAW = 8  # how many fruitless moves weigh as much as one more flaw


class Flaw(NamedTuple):
    key: tuple[str, int]  # its name and first word
    message: str
    culprits: Sequence[int]
    is_rule: bool = False
    remedies: Sequence[dict[int, int]] = ()  # changes to several variables, worth trying first


class Puzzle[Parse](ABC):
    """One sentence's parse as numbered variables, in the order in which they are decided."""

    length: int
    waived: set[tuple[str, int]]  # the breaches of rules that what the user gave makes unavoidable

    @abstractmethod
    def flaws(self, parse: Parse) -> list[Flaw]: ...

    @abstractmethod
    def is_pinned(self, variable: int) -> bool: ...

    @abstractmethod
    def alternatives(self, parse: Parse, variable: int) -> Iterable[int]:
        """Every other value that the variable may take, likeliest first."""

    @abstractmethod
    def changed(self, parse: Parse, changes: dict[int, int], is_free: IsFree) -> Parse:
        """A copy with the changes, in which free variables may be adapted to them."""


class Outcome[Parse](NamedTuple):
    solution: Parse | None
    impossible: bool  # proven so
    checks: int
    obstacles: list[Flaw]  # the flaws that were in the way, the most frequent first


def repair[Parse](puzzle: Puzzle[Parse], start: Parse, decided: int, budget: int) -> Outcome[Parse]:
    """Change only variables above `decided`, and check at most `budget` parses."""
    order = count()
    queue: list[tuple[int, int, Iterator[tuple[Parse, frozenset[int]]]]] = []
    heapq.heappush(queue, (0, next(order), iter([(start, frozenset())])))
    met: Counter[tuple[str, int]] = Counter()
    examples: dict[tuple[str, int], Flaw] = {}
    checks = 0
    while queue and checks < budget:
        priority, age, moves = heapq.heappop(queue)
        if (move := next(moves, None)) is None:
            continue
        if checks:
            heapq.heappush(queue, (priority + 1, age, moves))
        parse, frozen = move
        checks += 1
        flaws = puzzle.flaws(parse)
        if not flaws:
            return Outcome(parse, False, checks, [])
        is_free = _freedom(puzzle, decided, frozen)
        options = [([*dict.fromkeys(filter(is_free, flaw.culprits))], flaw) for flaw in flaws]
        free, flaw = min(options, key=lambda option: len(option[0]))
        for blocking in [flaw] if free else [each for some, each in options if not some]:
            met[blocking.key] += 1
            examples.setdefault(blocking.key, blocking)
        if free:
            moves = _moves(puzzle, parse, decided, frozen, free, flaw)
            heapq.heappush(queue, (_TRIES_PER_FLAW * len(flaws) + 2, next(order), moves))
    return Outcome(None, not queue, checks, [examples[key] for key, _ in met.most_common()])


def _freedom[Parse](puzzle: Puzzle[Parse], decided: int, frozen: frozenset[int]) -> IsFree:
    return lambda v: v > decided and v not in frozen and not puzzle.is_pinned(v)


def _moves[Parse](
    puzzle: Puzzle[Parse],
    parse: Parse,
    decided: int,
    frozen: frozenset[int],
    culprits: list[int],
    flaw: Flaw,
) -> Iterator[tuple[Parse, frozenset[int]]]:
    """Branch i changes culprit i and keeps the earlier ones, so that no parse is met twice."""
    for remedy in flaw.remedies:
        if all(variable > decided and variable not in frozen for variable in remedy):
            kept = frozen.union(remedy)
            yield puzzle.changed(parse, remedy, _freedom(puzzle, decided, kept)), kept
    branches = {i: iter(puzzle.alternatives(parse, v)) for i, v in enumerate(culprits)}
    while branches:
        for index, values in list(branches.items()):
            if (value := next(values, None)) is None:
                del branches[index]
                continue
            kept = frozen.union(culprits[: index + 1])
            change = {culprits[index]: value}
            yield puzzle.changed(parse, change, _freedom(puzzle, decided, kept)), kept
