"""Decoding one layer: a cheap pass over every sentence, then a search of those that need one."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from constrained_dpsg.decoding.search import Found, Search, search
from constrained_dpsg.decoding.unconstrained import mark_as_illegal, structural_fault
from constrained_dpsg.encodings.dpsg import TAG
from constrained_dpsg.encodings.dpsg_text import serialize
from constrained_dpsg.encodings.encoding import DecisionMachine
from constrained_dpsg.encodings.machine import Written
from constrained_dpsg.errors import DpsgWarning
from constrained_dpsg.sentence import Arc, Sentence
from constrained_dpsg.steering import cells
from constrained_dpsg.steering.breaches import Breach, sentence_breaches
from constrained_dpsg.steering.constraints import Constraints
from constrained_dpsg.steering.machine import Grammar
from constrained_dpsg.steering.puzzle import LONG_SENTENCE

if TYPE_CHECKING:
    from constrained_dpsg.models.generator import Generator

GREEDY = Search()
# Constraints that cost this many nats call for a parse far from the model's first thought.
THIRD_LOOK, _STRAINED = Search(width=16, margin=20.0), 15.0


class Passes:
    """Sentences are known by their index. Each pass replaces what the last one found."""

    def __init__(
        self,
        generator: Generator,
        layer: int,
        grammar: Grammar,
        sentences: Sequence[Sentence],
        states: Sequence[Any],
    ) -> None:
        self.generator, self.layer, self.grammar = generator, layer, grammar
        self.sentences, self.states = sentences, states
        self.everything = range(len(sentences))
        self.found: dict[int, Found] = {}
        self.parses: dict[int, list[Sentence]] = {}
        self.repairs: dict[int, int] = {}  # of a model's own proposals

    def legal(self, known: Sequence[Constraints], how: Search | None) -> list[list[Sentence]]:
        """With no `how`: one parse, from a beam only where the masks overruled the model."""
        grammar, found, parses = self.grammar, self.found, self.parses

        self._first(GREEDY, constrained=True)
        rules = grammar.rules
        broken = {
            i: sentence_breaches(rules, parses[i][0]) if rules else [] for i in self.everything
        }
        foreign = self._foreign(broken)
        again = [
            i
            for i in self.everything
            if how not in (None, GREEDY)
            or known[i]
            or (how is None and found[i].overruled)
            or (i in self.repairs and self._fault(i))
            or (broken[i] and i not in foreign)
        ]
        self._steer([i for i in again if i not in foreign], grammar, known, how)
        self._steer([i for i in again if i in foreign], replace(grammar, rules=None), known, how)
        return [parses[i] for i in self.everything]

    def _foreign(self, broken: dict[int, list[Breach]]) -> set[int]:
        """The sentences in another scheme: most of their tags break a rule whatever the arcs."""
        foreign = set[int]()
        for i, breaches in broken.items():
            of_tags = [each for each in breaches if {*each.culprits} == {(each.word, TAG)}]
            if 2 * len({each.word for each in of_tags}) > len(self.sentences[i]):
                if not foreign:
                    message = f"{self.sentences[i].where()}: {of_tags[0]}; sentences with such tags"
                    message += " are parsed without the rules, unless you give --retag"
                    warnings.warn(message, DpsgWarning, 2)
                foreign.add(i)
        return foreign

    def _steer(
        self, again: list[int], grammar: Grammar, known: Sequence[Constraints], how: Search | None
    ) -> None:
        found, parses = self.found, self.parses

        def steered(batch: list[int]) -> DecisionMachine:
            hints = [found[i].parses[0].units for i in batch]
            return grammar.machine(self._given(batch), [known[i] for i in batch], hints)

        short = {
            i: found[i].parses[0].log_prob for i in again if len(self.sentences[i]) <= LONG_SENTENCE
        }
        self._run([i for i in again if i not in short], steered, how or GREEDY)
        look = self.generator.second_look
        self._run([i for i in short if known[i]], steered, how or look)
        # With no constraints nearly every hypothesis is sound, so most can wait to be checked.
        self._run([i for i in short if not known[i]], steered, how or replace(look, best_only=True))
        if how is None:
            costs = {i: free - found[i].parses[0].log_prob for i, free in short.items() if known[i]}
            self._run([i for i, cost in costs.items() if cost > _STRAINED], steered, THIRD_LOOK)
        for i in again:
            parses[i] = parses[i] if how else parses[i][:1]
            if grammar.rules and (broken := sentence_breaches(grammar.rules, parses[i][0])):
                message = "; ".join(map(str, broken[:3])) + "; ..." * (len(broken) > 3)
                where = self.sentences[i].where()
                warnings.warn(
                    f"{where}: found no parse that obeys every rule: {message}", DpsgWarning, 2
                )

    def free(self, how: Search) -> list[list[Sentence]]:
        """What the model writes with any head and label open to it, marked if that is illegal."""
        self._first(how, constrained=False)
        for i, (parse, *_) in self.parses.items():
            if not parse.fault and (fault := self._fault(i)):
                mark_as_illegal(parse, fault, serialize(parse.forms, self._arcs(i)))
        return [self.parses[i][:1] for i in self.everything]

    def search(self, machine: DecisionMachine, batch: list[int], how: Search) -> list[Found]:
        given = self._given(batch)
        scorer = self.generator.scorer(self.layer, [self.states[i] for i in batch], given)
        return search(self.generator.spelled(machine, given), scorer, how)

    def _given(self, batch: Iterable[int]) -> list[Sentence]:
        return [self.sentences[i] for i in batch]

    def _batches(self, indices: Iterable[int], how: Search) -> Iterator[list[int]]:
        chosen = list(indices)
        for batch in self.generator.batches(
            self._given(chosen), self.generator.decoder_batch / how.width**0.5
        ):
            # Longest first: rows then leave from the end.
            yield sorted((chosen[at] for at in batch), key=lambda i: -len(self.sentences[i]))

    def _first(self, how: Search, constrained: bool) -> None:
        def decode(batch: list[int]) -> list[Found]:
            proposals = self.generator.propose([self.states[i] for i in batch], constrained)
            if proposals is None:
                grammar = self.grammar if constrained else self.grammar.formation_only()
                return self.search(grammar.plain_machine(self._given(batch)), batch, how)
            self.repairs.update(zip(batch, (each.repairs for each in proposals), strict=True))
            return [Found([written], False) for written, _ in proposals]

        batches = list(self._batches(self.everything, how))
        results = self.generator.results([partial(decode, batch) for batch in batches])
        for batch, found in zip(batches, results, strict=True):
            self._keep(batch, found)

    def _run(
        self, indices: Iterable[int], start: Callable[[list[int]], DecisionMachine], how: Search
    ) -> None:
        for batch in self._batches(indices, how):
            self._keep(batch, self.search(start(batch), batch, how))

    def _keep(self, batch: list[int], results: list[Found]) -> None:
        for i, found in zip(batch, results, strict=True):
            self.found[i] = found
            self.parses[i] = [self._filled(self.sentences[i], each) for each in found.parses]

    def _arcs(self, i: int) -> list[Arc]:
        return self.grammar.encoding.inventory.arcs(self.found[i].parses[0].units)

    def _fault(self, i: int) -> str | None:
        if repairs := self.repairs.get(i):
            return f"ill-formed: its labels needed {repairs} repair" + "s" * (repairs > 1)
        return structural_fault(self.grammar, len(self.sentences[i]), self._arcs(i))

    def _filled(self, given: Sentence, written: Written) -> Sentence:
        sentence, own = given.copy(), self.generator.spec.layers[self.layer]
        is_graph = self.grammar.encoding.stops
        cells.fill(sentence, written.units, own.inventory, is_graph, self.grammar.rules)
        sentence.log_prob = (sentence.log_prob or 0) + written.log_prob
        if self.layer:
            cells.mark_graph_as_predicted(sentence)
        else:
            log_probs = written.arc_log_probs
            whole = cells.calibrated(sum(log_probs), own.sentence_calibration)
            for word, log_prob in zip(sentence.words, log_probs, strict=True):
                word.confidence = cells.calibrated(log_prob, own.word_calibration)
                whole = min(whole, word.confidence)  # the two are calibrated apart
            sentence.confidence = whole
        return sentence
