"""Look-ahead where a word has any number of heads. A parse is the set of its labelled arcs."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from constrained_dpsg.encodings.decisions import Unit
from constrained_dpsg.encodings.dpsg import HEAD, TAG
from constrained_dpsg.errors import Unsatisfiable
from constrained_dpsg.sentence import Arc
from constrained_dpsg.steering.puzzle import SentencePuzzle, Standing, Step
from constrained_dpsg.steering.repair import Flaw, IsFree
from constrained_dpsg.structures.checks import Fault

Present = frozenset[int]


class GraphPuzzle(SentencePuzzle[Present]):
    """A variable says whether an arc is present. They ascend by word, head and label."""

    def _variable(self, head: int, word: int, label: int) -> int:
        return (word * (self.length + 1) + head) * len(self.inventory.labels) + label

    def _arc(self, variable: int) -> tuple[int, int, int]:
        pair, label = divmod(variable, len(self.inventory.labels))
        word, head = divmod(pair, self.length + 1)
        return head, word, label

    def _labels(self, head: int, word: int, only: int | None = None) -> Iterator[int]:
        """The variables of a pair that may be present."""
        if head != word and (head, word) not in self.forbidden:
            names, banned = self.inventory.labels, self.constraints.labels_forbidden_for(word)
            for label in range(len(names)) if only is None else [only]:
                if (
                    self.inventory.labels_by_head[min(head, 1), label]
                    and names[label] not in banned
                ):
                    yield self._variable(head, word, label)

    def _any_label(self, head: int, word: int, only: int | None = None) -> list[int]:
        """One label does as well as another, and the highest is the last to be ruled out."""
        return list(self._labels(head, word, only))[-1:]

    def may_attach(self, head: int, word: int) -> bool:
        return any(self._labels(head, word))

    def is_pinned(self, variable: int) -> bool:
        return False

    def alternatives(self, parse: Present, variable: int) -> Iterable[int]:
        return [variable not in parse]

    def changed(self, parse: Present, changes: dict[int, int], is_free: IsFree) -> Present:
        return parse.difference(changes).union(v for v, present in changes.items() if present)

    def _ways_to_meet(self, head: int | None, word: int, label: str | None) -> list[int]:
        heads = [*self.heads_by_distance(word), 0] if head is None else [head]
        index = None if label is None else self.inventory.label_index[label]
        return [variable for each in heads for variable in self._any_label(each, word, index)]

    def flaws(self, parse: Present) -> list[Flaw]:
        names = self.inventory.labels
        arcs = [
            Arc(head, word, names[label]) for head, word, label in map(self._arc, sorted(parse))
        ]
        met = {
            (h, word, r) for head, word, label in arcs for h in (head, None) for r in (label, None)
        }
        flaws = [
            Flaw(("required", pin[1]), f"word {pin[1]} lacks its arc", self._ways_to_meet(*pin))
            for pin in self.constraints.required()
            if tuple(pin) not in met
        ]
        for one, other in () if self.encoding.parallel_arcs else pairwise(sorted(parse)):
            head, word, _ = self._arc(one)
            if self._arc(other)[:2] == (head, word):
                message = f"the arc {head}->{word} has two labels"
                flaws.append(Flaw(("parallel", word), message, [other, one]))
        return flaws + self.fault_flaws(parse, self.graph_faults(arcs))

    def culprits(self, parse: Present, fault: Fault) -> list[int]:
        lowest = {self._arc(variable)[:2]: variable for variable in sorted(parse, reverse=True)}
        nearest = sorted(fault.absent, key=lambda pair: abs(pair[0] - pair[1]) * (pair[0] > 0))
        absent = [variable for pair in nearest for variable in self._any_label(*pair)]
        return absent + [lowest[pair] for pair in fault.present]

    def from_units(self, units: Sequence[Unit]) -> Present:
        arcs = [(head, word, label) for word, head, label, _ in units if head is not None]
        present = frozenset(variable for arc in arcs for variable in self._labels(*arc))
        for head, word, label in self.constraints.required():
            if not self._ways_to_meet(head, word, label):
                raise Unsatisfiable(f"the arc required for word {word} is forbidden or impossible")
        return present | self._required(-1)

    def _required(self, decided: int) -> set[int]:
        pins = [pin for pin in self.constraints.required() if pin[0] is not None]
        return {v for pin in pins for v in self._ways_to_meet(*pin) if v > decided}

    def plainest(self, parse: Present, decided: int) -> Present:
        """Only what is decided or required, and an arc from the root for words that need one."""
        kept = {variable for variable in parse if variable <= decided} | self._required(decided)
        needs_none = {self._arc(variable)[1] for variable in kept}
        needs_none.update(
            w for first, last in self.constraints.spans for w in range(first, last + 1)
        )
        for word in range(1, self.length + 1) if self.definition.rooted else ():
            if word not in needs_none:
                kept.update(variable for variable in self._any_label(0, word) if variable > decided)
        return frozenset(kept)

    def attempts(
        self, standing: Standing[Present], step: Step, may_stray: bool
    ) -> Iterator[tuple[Present, int, int]]:
        (solution, decided), (kind, word, value, pending) = standing, step
        end = self._variable(0, word + 1, 0) - 1
        ahead = sorted(variable for variable in solution if decided < variable <= end)
        if kind == TAG:
            yield solution, decided, decided
            return
        if kind is None:
            yield solution.difference(ahead) if ahead else solution, end, end
            return
        if pending is not None:
            head, label = (value, pending) if kind == HEAD else (pending, value)
            targets = list(self._labels(head, word, label))
        elif kind == HEAD:  # the lowest label leaves every other open
            own = [variable for variable in ahead[:1] if self._arc(variable)[0] == value]
            targets = own or [v for v in self._labels(value, word) if v > decided][:1]
            if not own and not self.encoding.parallel_arcs:  # unless it is the pair's only one
                pins = [pin for pin in self.constraints.required() if pin[1] == word and pin[2]]
                targets += [v for pin in pins for v in self._ways_to_meet(value, word, pin[2])]
        else:
            heads = [
                *(self._arc(variable)[0] for variable in ahead),
                0,
                *self.heads_by_distance(word),
            ]
            targets = [v for head in dict.fromkeys(heads) for v in self._labels(head, word, value)]
        for target in targets:
            if target > decided and (may_stray or ahead[:1] == [target]):
                skipped = [variable for variable in ahead if variable < target]
                parse = (
                    solution if ahead[:1] == [target] else solution.difference(skipped) | {target}
                )
                yield parse, target, decided if pending is None else target
