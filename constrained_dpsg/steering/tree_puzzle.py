"""Look-ahead where each word has one head. A parse lists each word's head, label and tag."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice, product

import numpy as np

from constrained_dpsg.arrays import Bools
from constrained_dpsg.encodings.decisions import UNKNOWN, Unit
from constrained_dpsg.encodings.dpsg import HEAD, LABEL, TAG, Dpsg
from constrained_dpsg.errors import Unsatisfiable
from constrained_dpsg.sentence import Arc, Sentence
from constrained_dpsg.steering import tree_fallbacks
from constrained_dpsg.steering.breaches import (
    Breach,
    Shape,
    breaches,
    profile,
    side_of,
    surface_facts,
)
from constrained_dpsg.steering.constraints import Constraints
from constrained_dpsg.steering.puzzle import SentencePuzzle, Standing, Step
from constrained_dpsg.steering.repair import Flaw, IsFree
from constrained_dpsg.steering.rules import Profile, Rules, main_type
from constrained_dpsg.steering.tags import with_tag
from constrained_dpsg.structures.checks import Definition, Fault, cycle_fault, roots_fault
from constrained_dpsg.structures.tree import Tree

Values = list[int]
_ADOPTION_CANDIDATES = 8
_RETAGGED_LABELS = 3  # the current label and the fallbacks


class TreePuzzle(SentencePuzzle[Values]):
    """Variable 3 * word + slot is a word's head, label or tag, in the encoding's order."""

    def __init__(
        self,
        sentence: Sentence,
        encoding: Dpsg,
        definition: Definition,
        constraints: Constraints,
        rules: Rules | None,
        tags: Bools,
    ) -> None:
        super().__init__(len(sentence), encoding, definition, constraints)
        self.sentence, self.rules = sentence, rules
        self.head_slot, self.label_slot = (1, 0) if encoding.label_first else (0, 1)
        self.slots = {HEAD: self.head_slot, LABEL: self.label_slot, TAG: 2}
        self.suits_head = self.inventory.labels_by_head.tolist()
        self._facts = surface_facts(rules, sentence) if rules else []
        self._profiles: dict[tuple[int, int], Profile] = {}
        fallback = rules.fallback_labels if rules else ()
        names = self.inventory.labels
        labels = sorted(range(len(names)), key=lambda label: names[label] not in fallback)
        # The values that each variable may take; a free head has None.
        self.domains: list[list[int] | None] = [[0], [0], [0]]
        for word, allowed in enumerate(tags, 1):
            self.domains += [None, None, np.flatnonzero(allowed).tolist() or [UNKNOWN]]
            banned = constraints.labels_forbidden_for(word)
            own = [label for label in labels if names[label] not in banned] if banned else labels
            self.domains[3 * word + self.label_slot] = own
        for head, word, label in constraints.required():
            if head is not None:
                self.domains[3 * word + self.head_slot] = [head] * self.may_attach(head, word)
            if label is not None:
                variable, index = 3 * word + self.label_slot, self.inventory.label_index[label]
                self.domains[variable] = [index] * self._may_take(variable, index)

    @cached_property
    def checks_own_shape(self) -> bool:
        return self.definition == Tree.definition

    def may_attach(self, head: int, word: int) -> bool:
        domain = self.domains[3 * word + self.head_slot]
        free = head != word and (head, word) not in self.forbidden
        return free if domain is None else head in domain

    def _may_take(self, variable: int, value: int) -> bool:
        domain = self.domains[variable]
        return self.may_attach(value, variable // 3) if domain is None else value in domain

    def is_pinned(self, variable: int) -> bool:
        domain = self.domains[variable]
        return domain is not None and len(domain) == 1

    def alternatives(self, parse: Values, variable: int) -> Iterable[int]:
        word, domain = variable // 3, self.domains[variable]
        if domain is not None:
            values = [value for value in domain if value != parse[variable]]
            is_label = variable % 3 == self.label_slot
            return self._fitting_first(parse, word, values) if is_label else values
        heads = parse[self.head_slot :: 3]
        likely = [heads[heads[word]], *([heads.index(0, 1)] if 0 in heads[1:] else [0])]
        likely = [head for head in likely if head or 0 not in heads[1:]]
        others = (head for head in chain(self.heads_by_distance(word), [0]) if head not in likely)
        candidates = chain(dict.fromkeys(likely), others)
        return (h for h in candidates if h != parse[variable] and self.may_attach(h, word))

    def _fitting_first(self, parse: Values, word: int, labels: list[int]) -> Iterator[int]:
        unfit = []
        for label in labels:
            if self._obeys_own_rules(parse, word, label, parse[3 * word + 2]):
                yield label
            else:
                unfit.append(label)
        yield from unfit

    def _profile(self, word: int, tag: int) -> Profile:
        if (found := self._profiles.get((word, tag))) is None:
            assert self.rules is not None
            given = self.sentence.words[word - 1]
            upos, feats = with_tag(given, self.inventory, tag)
            found = profile(self.rules, upos, feats, self._facts[word - 1], given.feats is None)
            self._profiles[word, tag] = found
        return found

    def flaws(self, parse: Values) -> list[Flaw]:
        heads, indices, names = (
            parse[self.head_slot :: 3],
            parse[self.label_slot :: 3],
            self.inventory.labels,
        )
        labels, shape, words = [names[i] for i in indices], Shape(heads), range(1, len(heads))
        faults = []
        if self.checks_own_shape:
            roots = shape.children[0]
            faults += [roots_fault(roots[0], root) for root in roots[1:]]
            if not shape.connected:
                faults += [cycle_fault([(heads[w], w) for w in cycle]) for cycle in shape.cycles()]
        if self.constraints.spans or not self.checks_own_shape:
            faults += self.graph_faults([Arc(heads[w], w, labels[w]) for w in words])
        flaws = self.fault_flaws(parse, faults)
        for word in words:
            if not self.suits_head[heads[word] > 0][indices[word]]:
                message = (
                    f"word {word} cannot have both head {heads[word]} and label {labels[word]}"
                )
                culprits = [3 * word + self.label_slot, 3 * word + self.head_slot]
                flaws.append(Flaw(("root-label", word), message, culprits))
        if self.rules and self.heeds_rules:
            profiles = [Profile(), *map(self._profile, words, parse[5::3], strict=True)]
            for breach in breaches(self.rules, shape, labels, profiles):
                if (key := (breach.name, breach.word)) not in self.waived:
                    culprits = [3 * word + self.slots[kind] for word, kind in breach.culprits]
                    flaws.append(Flaw(key, str(breach), culprits, True, self._remedies(breach)))
        return flaws

    def _remedies(self, breach: Breach) -> list[dict[int, int]]:
        """Arcs that would end a breach, which a blind search is slow to find."""
        wanted = [{3 * word + self.head_slot: head} for head, word in breach.mended_by]
        for parent, relations in breach.excused_by:
            labels = [
                i for i, name in enumerate(self.inventory.labels) if main_type(name) in relations
            ]
            for word in islice(self.heads_by_distance(parent), _ADOPTION_CANDIDATES):
                for label in labels[-1:]:
                    wanted.append(
                        {3 * word + self.head_slot: parent, 3 * word + self.label_slot: label}
                    )
        return [each for each in wanted if all(self._may_take(*change) for change in each.items())]

    def culprits(self, parse: Values, fault: Fault) -> list[int]:
        return [3 * word + self.head_slot for _, word in (*fault.present, *fault.absent)]

    def changed(self, parse: Values, changes: dict[int, int], is_free: IsFree) -> Values:
        parse = parse.copy()
        for variable, value in changes.items():
            parse[variable] = value
        for word in {variable // 3 for variable in changes}:
            head, label = 3 * word + self.head_slot, 3 * word + self.label_slot
            if not self.suits_head[1][parse[label]] and is_free(head) and self.may_attach(0, word):
                parse[head] = 0
            self.adapt(parse, word, is_free)
            for old in range(1, self.length + 1) if parse[head] == 0 else ():
                variable = 3 * old + self.head_slot
                if parse[variable] == 0 and is_free(variable) and self.may_attach(word, old):
                    parse[variable] = word
                    self.adapt(parse, old, is_free)
        return parse

    def adapt(self, parse: Values, word: int, is_free: IsFree) -> None:
        """Make a word's free label and tag suit its head and each other, if they can."""
        label, tag = 3 * word + self.label_slot, 3 * word + 2
        labels, tags = (
            [parse[variable], *(self.domains[variable] or () if is_free(variable) else ())]
            for variable in (label, tag)
        )
        head = parse[3 * word + self.head_slot]
        suits_head = self.suits_head[head > 0]
        if suits_head[parse[label]] and self._obeys_own_rules(
            parse, word, parse[label], parse[tag]
        ):
            return
        labels = list(filter(suits_head.__getitem__, labels))
        pairs = chain(product(labels, tags[:1]), product(labels[:_RETAGGED_LABELS], tags[1:]))
        fitting = (pair for pair in pairs if self._obeys_own_rules(parse, word, *pair))
        parse[label], parse[tag] = next(fitting, ([*labels, parse[label]][0], parse[tag]))

    def _obeys_own_rules(self, parse: Values, word: int, label: int, tag: int) -> bool:
        """Whether no rule forbids the word's arc, judged on its two ends alone."""
        if self.rules is None:
            return True
        head, names = parse[3 * word + self.head_slot], self.inventory.labels
        above = self._profile(head, parse[3 * head + 2]) if head else Profile()
        own = names[label], self._profile(word, tag)
        head_label = names[parse[3 * head + self.label_slot]]
        matched = self.rules.matching(side_of(head, word), *own, head_label, above)
        return all(rule.kind != "forbid" for rule in matched)

    def from_units(self, units: Sequence[Unit]) -> Values:
        parse = [0, 0, UNKNOWN] * (self.length + 1)
        for word, head, label, tag in units:
            if head is not None:
                parse[3 * word + self.head_slot], parse[3 * word + self.label_slot] = head, label
            parse[3 * word + 2] = tag
        moved = {}
        for variable in range(3, len(parse)):
            if not self._may_take(variable, parse[variable]):
                value = next(iter(self.alternatives(parse, variable)), None)
                if value is None:
                    part = "head" if variable % 3 == self.head_slot else "label"
                    raise Unsatisfiable(f"the constraints leave word {variable // 3} no {part}")
                moved[variable] = value
        return self.changed(parse, moved, lambda variable: not self.is_pinned(variable))

    def loosened(self, parse: Values) -> Values:
        return tree_fallbacks.loosened(self, parse)

    def plainest(self, parse: Values, decided: int) -> Values:
        return tree_fallbacks.plainest(self, parse, decided)

    def attempts(
        self, standing: Standing[Values], step: Step, may_stray: bool
    ) -> Iterator[tuple[Values, int, int]]:
        if step.kind is None:
            yield standing.solution, standing.decided, standing.decided
            return
        variable, parse = 3 * step.word + self.slots[step.kind], standing.solution
        if parse[variable] == step.value:
            yield parse, variable, variable
        elif may_stray and self._may_take(variable, step.value):
            change = {variable: step.value}
            parse = self.changed(parse, change, lambda v: v > variable and not self.is_pinned(v))
            yield parse, variable, variable
