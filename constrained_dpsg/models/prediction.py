"""Sentences to parses: batching, the layers in turn, and a second look where one is needed."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from constrained_dpsg.decoding.search import Found, Search, search
from constrained_dpsg.encodings.encoding import DecisionMachine
from constrained_dpsg.encodings.machine import Written
from constrained_dpsg.errors import DpsgWarning, InputError, Unsatisfiable
from constrained_dpsg.models.spec import GRAPH
from constrained_dpsg.sentence import Sentence
from constrained_dpsg.steering import cells
from constrained_dpsg.steering.breaches import sentence_breaches
from constrained_dpsg.steering.constraints import Constraints
from constrained_dpsg.steering.machine import Grammar
from constrained_dpsg.steering.puzzle import LONG_SENTENCE
from constrained_dpsg.steering.rules import Rules
from constrained_dpsg.structures import structure_named

if TYPE_CHECKING:
    from constrained_dpsg.models.generator import Generator

GREEDY = Search()
# Where a mask bit, a later word would pay for an earlier one's mistake; a beam lets either pay.
SECOND_LOOK = Search(width=4, margin=6.0)
# Constraints that cost this many nats call for a parse far from the model's first thought.
THIRD_LOOK, _STRAINED = Search(width=16, margin=20.0), 15.0
_ENCODER_BATCH, _DECODER_BATCH = 1200, 8000  # padded pieces, on a CPU
_ACCELERATOR_FACTOR = 16


@dataclass
class Job:
    """A sentence that is ready to parse, with what is known of each layer."""

    sentence: Sentence
    constraints: Sequence[Constraints]


def like_sized_batches(sizes: Sequence[float], capacity: float) -> Iterator[list[int]]:
    """Indices, largest first, in batches whose padded size is within `capacity` if it can be."""
    order = sorted(range(len(sizes)), key=lambda index: -sizes[index])
    start = 0
    while start < len(order):
        count = max(1, int(capacity // sizes[order[start]]))
        yield order[start : start + count]
        start += count


class Predictor:
    """A generator, and what is legal in each of its layers."""

    def __init__(
        self, generator: "Generator", rules: Rules | None, structures: Sequence[str] = ()
    ) -> None:
        self.generator, self.layers = generator, generator.spec.layers
        self.grammars = []
        for index, name in enumerate(structures or [layer.structure for layer in self.layers]):
            structure, encoding = structure_named(name), generator.encoding(index)
            is_tree = structure.definition.single_head and not encoding.stops
            self.grammars.append(Grammar(encoding, structure, rules if is_tree else None))

    def job(
        self,
        given: Sentence,
        constraints: Constraints | None = None,
        keep: bool = False,
        retag: bool = False,
    ) -> Job:
        """`constraints` are on the first layer; with `keep`, filled cells constrain each layer."""
        given.require_parsable(self.generator.max_words)
        if not isinstance(constraints, Constraints | None):
            raise InputError(f"expected Constraints, found {type(constraints).__name__}")
        known = [Constraints()] * len(self.layers)
        for index, layer in enumerate(self.layers):
            try:
                if keep and layer.name != GRAPH:
                    known[index] = Constraints.from_tree(given)
                elif keep and not given.empty_nodes:
                    known[index] = Constraints.from_graph(cells.without_predicted_graph(given))
                if constraints and index == 0:
                    constraints.validate(len(given), layer.inventory)
                    known[0] = known[0].overridden_by(constraints)
                if keep:
                    known[index].validate(len(given), layer.inventory)
            except Unsatisfiable as error:
                raise Unsatisfiable(f"{given.where()}: {error}") from None
        decides_tags = bool(self.layers[0].inventory.tags)
        sentence = cells.ready_to_parse(given, known[0], retag, decides_tags)
        self.generator.require_readable(sentence)
        return Job(sentence, known)

    def parse(self, jobs: Sequence[Job], how: Search | None = None) -> list[list[Sentence]]:
        """Each job's parses. With no `how`: greedy, and a beam where the masks overruled it."""
        results = [[job.sentence] for job in jobs]
        sources = [index for index, job in enumerate(jobs) if job.sentence.words]
        sentences = [jobs[index].sentence for index in sources]
        states = dict(zip(sources, self._encode(sentences), strict=True))
        for layer in range(len(self.layers)):
            known = [jobs[index].constraints[layer] for index in sources]
            if layer:
                known = list(map(self._with_copied_arcs, sentences, known))
            found = self._decode(layer, sentences, [states[i] for i in sources], known, how)
            sources = [index for index, parses in zip(sources, found, strict=True) for _ in parses]
            sentences = [parse for parses in found for parse in parses]
            how = GREEDY if how == GREEDY else None  # the alternatives are those of the first layer
        for index in sources:
            results[index] = []
        for index, sentence in zip(sources, sentences, strict=True):
            results[index].append(sentence)
        return results

    def score(self, given: Sentence) -> float:
        """The log-probability of a sentence's arcs, in the layers that the model knows."""
        sentence = given.copy()
        sentence.require_parsable(self.generator.max_words)
        self.generator.require_readable(sentence)
        states, total = self._encode([sentence] if sentence.words else []), 0.0
        for layer, grammar in enumerate(self.grammars if sentence.words else ()):
            inventory = grammar.encoding.inventory
            arcs = sentence.enhanced if grammar.encoding.stops else sentence.tree
            if layer and not arcs:
                continue
            reasons = [f.message for f in grammar.structure.definition.faults(len(sentence), arcs)]
            reasons += [
                f"the model does not know the label {label!r} of word {word}"
                for _, word, label in arcs
                if label not in inventory.label_index
            ]
            if not grammar.encoding.stops and len(arcs) < len(sentence):
                reasons.append("some words have no head")
            if reasons:
                raise InputError(f"{sentence.where()}: cannot score this parse: {reasons[0]}")
            indexed = [(head, word, inventory.label_index[label]) for head, word, label in arcs]
            machine = grammar.replay_machine(
                [sentence], [grammar.encoding.units(len(sentence), indexed)]
            )
            total += self._search(layer, machine, [sentence], states, GREEDY)[0].parses[0].log_prob
        return total

    def _batches(self, sentences: Sequence[Sentence], capacity: float) -> Iterator[list[int]]:
        factor = 1 if self.generator.device.type == "cpu" else _ACCELERATOR_FACTOR
        return like_sized_batches([self.generator.size(s) for s in sentences], capacity * factor)

    def _encode(self, sentences: Sequence[Sentence]) -> list[Any]:
        states: dict[int, Any] = {}
        for batch in self._batches(sentences, _ENCODER_BATCH):
            encoded = self.generator.encode([sentences[index] for index in batch])
            states.update(zip(batch, encoded, strict=True))
        return [states[index] for index in range(len(sentences))]

    def _search(
        self,
        layer: int,
        machine: DecisionMachine,
        sentences: Sequence[Sentence],
        states: Sequence[Any],
        how: Search,
    ) -> list[Found]:
        scorer = self.generator.scorer(layer, states, sentences)
        return search(self.generator.spelled(machine, sentences), scorer, how)

    def _decode(
        self,
        layer: int,
        sentences: Sequence[Sentence],
        states: Sequence[Any],
        known: Sequence[Constraints],
        how: Search | None,
    ) -> list[list[Sentence]]:
        grammar = self.grammars[layer]
        found: dict[int, Found] = {}
        parses: dict[int, list[Sentence]] = {}

        def run(
            indices: list[int], start: Callable[[list[int]], DecisionMachine], how: Search
        ) -> None:
            capacity = _DECODER_BATCH / how.width**0.5
            for positions in self._batches([sentences[i] for i in indices], capacity):
                batch = [indices[position] for position in positions]
                batch.sort(key=lambda index: -len(sentences[index]))  # rows then leave from the end
                own = [sentences[i] for i in batch], [states[i] for i in batch]
                for i, result in zip(
                    batch, self._search(layer, start(batch), *own, how), strict=True
                ):
                    found[i] = result
                    parses[i] = [self._filled(layer, sentences[i], each) for each in result.parses]

        def steered(batch: list[int]) -> DecisionMachine:
            hints = [found[i].parses[0].units for i in batch]
            return grammar.machine([sentences[i] for i in batch], [known[i] for i in batch], hints)

        everything = list(range(len(sentences)))
        run(everything, lambda batch: grammar.plain_machine([sentences[i] for i in batch]), GREEDY)
        again = [
            i
            for i in everything
            if how not in (None, GREEDY)
            or known[i]
            or (how is None and found[i].overruled)
            or (grammar.rules and sentence_breaches(grammar.rules, parses[i][0]))
        ]
        short = {
            i: found[i].parses[0].log_prob for i in again if len(sentences[i]) <= LONG_SENTENCE
        }
        run([i for i in again if i not in short], steered, how or GREEDY)
        run(list(short), steered, how or SECOND_LOOK)
        if how is None:
            costs = {i: free - found[i].parses[0].log_prob for i, free in short.items() if known[i]}
            run([i for i, cost in costs.items() if cost > _STRAINED], steered, THIRD_LOOK)
        for i in again:
            parses[i] = parses[i] if how else parses[i][:1]
            if grammar.rules and (broken := sentence_breaches(grammar.rules, parses[i][0])):
                message = "; ".join(map(str, broken[:3])) + "; ..." * (len(broken) > 3)
                where = sentences[i].where()
                warnings.warn(
                    f"{where}: found no parse that obeys every rule: {message}", DpsgWarning, 2
                )
        return [parses[i] for i in everything]

    def _filled(self, layer: int, given: Sentence, written: Written) -> Sentence:
        sentence, own, grammar = given.copy(), self.layers[layer], self.grammars[layer]
        cells.fill(sentence, written.units, own.inventory, own.name == GRAPH, grammar.rules)
        sentence.log_prob = (sentence.log_prob or 0) + written.log_prob
        if layer:
            cells.mark_graph_as_predicted(sentence)
        else:
            log_probs = written.arc_log_probs
            sentence.confidence = cells.calibrated(sum(log_probs), own.sentence_calibration)
            for word, log_prob in zip(sentence.words, log_probs, strict=True):
                word.confidence = cells.calibrated(log_prob, own.word_calibration)
        return sentence

    def _with_copied_arcs(self, sentence: Sentence, known: Constraints) -> Constraints:
        """Pins, for the graph beside a tree, the arcs that the rules say it must merely copy."""
        rules, labels = self.grammars[0].rules, self.layers[1].inventory.labels
        pinned = {word for _, word, _ in known.required()}
        copied = [
            arc
            for arc in (sentence.tree if rules else ())
            if rules and arc.label in rules.copied_to_graph
            if arc.label in labels and arc.dependent not in pinned
        ]
        nodes = range(len(sentence) + 1)
        return replace(
            known,
            arcs=[*known.arcs, *copied],
            forbidden_arcs=[(h, word) for head, word, _ in copied for h in nodes if h != head],
            forbidden_labels={word: set(labels) - {label} for _, word, label in copied},
        )
