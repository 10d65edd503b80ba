"""What the look-ahead for trees and for graphs share: the first solution, and each next one."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from constrained_dpsg.encodings.decisions import Unit
from constrained_dpsg.encodings.dpsg import Dpsg
from constrained_dpsg.errors import SearchLimit, Unsatisfiable
from constrained_dpsg.sentence import Arc
from constrained_dpsg.steering.constraints import Constraints, span_faults
from constrained_dpsg.steering.repair import Flaw, Outcome, Puzzle, repair
from constrained_dpsg.structures.checks import Definition, Fault, name_words

# Bounds on the search, in words checked, so that long sentences get fewer tries.
FIRST_SOLUTION_WORK = 1_500_000
FEWEST_FIRST_CHECKS = 400
DECISION_WORK = 1_500
FEWEST_DECISION_CHECKS = 24
# Past this, a choice gets one check; past a check a word as well, only the carried one stands.
SENTENCE_WORK = 1_000_000
LONG_SENTENCE = 250


class Step(NamedTuple):
    """A decision to test: what it is, for which word, and the half arc that precedes it."""

    kind: int | None  # HEAD, LABEL, TAG, or None for the stop
    word: int
    value: int
    pending: int | None


class Standing[Parse](NamedTuple):
    """A parse in progress: a solution that agrees with it, and the last variable decided."""

    solution: Parse
    decided: int


class SentencePuzzle[Parse](Puzzle[Parse]):
    def __init__(
        self, length: int, encoding: Dpsg, definition: Definition, constraints: Constraints
    ) -> None:
        self.length, self.encoding, self.definition = length, encoding, definition
        self.inventory, self.constraints = encoding.inventory, constraints
        self.forbidden = {(head, word) for head, word in constraints.forbidden_arcs}
        self.waived = set()
        self.heeds_rules = True

    @abstractmethod
    def from_units(self, units: Sequence[Unit]) -> Parse:
        """The nearest parse whose variables all have values that they may take."""

    @abstractmethod
    def plainest(self, parse: Parse, decided: int) -> Parse:
        """The same up to `decided`, and continued in a way that seldom has flaws."""

    def loosened(self, parse: Parse) -> Parse:
        """With blunt fixes for all flaws at once: a long sentence has too many to search."""
        return parse

    @abstractmethod
    def attempts(
        self, standing: Standing[Parse], step: Step, may_stray: bool
    ) -> Iterator[tuple[Parse, int, int]]:
        """Parses that take the step: each with the last variable to hold, and the last decided.

        The standing's own solution comes back unchanged if it takes the step already; others
        come only with `may_stray`.
        """

    @abstractmethod
    def culprits(self, parse: Parse, fault: Fault) -> list[int]: ...

    @abstractmethod
    def may_attach(self, head: int, word: int) -> bool: ...

    def fault_flaws(self, parse: Parse, faults: Iterable[Fault]) -> list[Flaw]:
        return [Flaw((f.name, f.words[0]), f.message, self.culprits(parse, f)) for f in faults]

    def graph_faults(self, arcs: Sequence[Arc]) -> list[Fault]:
        pairs = [(arc.head, arc.dependent) for arc in arcs]
        spans = [
            fault
            for span in self.constraints.spans
            for fault in span_faults(span, pairs, self.definition.single_head)
        ]
        return spans + self.definition.faults(self.length, arcs) * (not self.checks_own_shape)

    @property
    def checks_own_shape(self) -> bool:
        return False

    def first_standing(self, hint: Sequence[Unit] = ()) -> Standing[Parse]:
        """A solution, close to `hint` if that is quick. Waives rules that leave none."""
        budget = FIRST_SOLUTION_WORK // (self.length + 20)
        start = self.from_units(hint)
        start = self.loosened(start) if hint else self.plainest(start, -1)
        outcome = self._solve(start, -1, max(budget // 40, FEWEST_FIRST_CHECKS))
        if outcome.solution is None:
            self.heeds_rules = False
            lawless = self._solve(start, -1, budget)
            self.heeds_rules = True
            if lawless.solution is None:
                raise self._refusal(lawless)
            while outcome.solution is None:
                outcome = self._solve(lawless.solution, -1, budget // 4)
                rules = [flaw.key for flaw in outcome.obstacles if flaw.is_rule]
                self.waived.update(rules if outcome.checks == 1 else rules[:1])
                if outcome.solution is None and not rules:
                    raise self._refusal(outcome)
        return Standing(outcome.solution, -1)

    def after(
        self, standing: Standing[Parse], step: Step, work: int
    ) -> tuple[Standing[Parse] | None, int]:
        """The standing after a step, if a solution is found; and the sentence's work so far."""
        budget = max(FEWEST_DECISION_CHECKS, DECISION_WORK // self.length)
        if work > SENTENCE_WORK:
            budget = int(work < self.length**2)
        for parse, held, decided in self.attempts(standing, step, budget > 0):
            if parse is standing.solution:
                return Standing(parse, decided), work
            if budget <= 0:
                break
            outcome = self._solve(parse, held, budget)
            budget, work = budget - outcome.checks, work + outcome.checks * self.length
            if outcome.solution is not None:
                return Standing(outcome.solution, decided), work
        return None, work

    def _solve(self, start: Parse, decided: int, budget: int) -> Outcome[Parse]:
        near = repair(self, start, decided, (budget + 1) // 2)
        # Each later choice would differ from a plain solution, and cost a check of the whole.
        too_dear = decided >= 0 and self.length > LONG_SENTENCE
        if near.solution is not None or near.impossible or too_dear:
            return near
        plain = repair(self, self.plainest(start, decided), decided, (budget + 1) // 2)
        return plain._replace(checks=near.checks + plain.checks)

    def _refusal(self, outcome: Outcome[Parse]) -> Exception:
        if not outcome.impossible and self.definition.rooted and (stray := self._beyond_reach()):
            return Unsatisfiable(f"no allowed arcs lead from the root to {name_words(stray)}")
        reasons = "; ".join(flaw.message for flaw in outcome.obstacles[:3])
        if outcome.impossible:
            return Unsatisfiable(f"no parse meets the constraints: {reasons}")
        return SearchLimit(f"no parse was found in {outcome.checks:,} tries; most often, {reasons}")

    def _beyond_reach(self) -> set[int]:
        reached, stray = [0], set(range(1, self.length + 1))
        for head in reached:
            found = {word for word in stray if self.may_attach(head, word)}
            reached += found
            stray -= found
        return stray

    def heads_by_distance(self, word: int) -> Iterator[int]:
        for distance in range(1, self.length):
            yield from (h for h in (word - distance, word + distance) if 1 <= h <= self.length)
