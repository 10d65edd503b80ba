"""Sentences to parses: batching, the layers in turn, and a second look where one is needed."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial

from constrained_dpsg.decoding.search import Search
from constrained_dpsg.errors import InputError, Unsatisfiable
from constrained_dpsg.heap import collecting_garbage_rarely
from constrained_dpsg.models.column_filling import fill_columns
from constrained_dpsg.models.generator import Generator, States
from constrained_dpsg.models.layer_names import LAYER_NAMES
from constrained_dpsg.models.passes import GREEDY, Passes
from constrained_dpsg.models.spec import GRAPH
from constrained_dpsg.sentence import Arc, Sentence
from constrained_dpsg.steering import cells, enhanced
from constrained_dpsg.steering.constraints import Constraints
from constrained_dpsg.steering.machine import Grammar
from constrained_dpsg.steering.rules import Rules
from constrained_dpsg.structures import structure_named


@dataclass
class Job:
    """A sentence that is ready to parse, with what is known of each layer."""

    sentence: Sentence
    constraints: Sequence[Constraints]
    states: States | None = None
    given_arcs: Sequence[Arc] = ()  # of the graph beside the tree
    keeps_graph: bool = False  # all of it, which is then not decoded


class Predictor:
    """A generator, and what is legal in each of its layers. Only those `wanted` are written."""

    def __init__(
        self,
        generator: Generator,
        rules: Rules | None,
        structures: Sequence[str] = (),
        wanted: Collection[str] = LAYER_NAMES,
    ) -> None:
        self.generator, spec = generator, generator.spec
        self.layers = spec.layers if GRAPH in wanted else spec.layers[:1]
        self.columns = [name for name in spec.columns if name in wanted]
        self.grammars = []
        for index, layer in enumerate(self.layers):
            structure = structure_named(structures[index] if structures else layer.structure)
            encoding = generator.encoding(index)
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
        has_both = len(self.layers) > 1
        arcs = cells.without_predicted_graph(given).enhanced if keep else []
        is_whole = has_both and bool(arcs) and enhanced.is_whole(arcs, len(given), self.grammars[1])
        keeps_graph = bool(given.empty_nodes) or is_whole
        for index, layer in enumerate(self.layers):
            try:
                if keep and layer.name != GRAPH:
                    known[index] = Constraints.from_tree(given)
                elif keep and not keeps_graph:
                    pinned = enhanced.pinnable(arcs, layer.inventory) if index else arcs
                    known[index] = Constraints(arcs=pinned)
                if constraints and index == 0:
                    constraints.validate(len(given), layer.inventory)
                    known[0] = known[0].overridden_by(constraints)
                if keep:
                    known[index].validate(len(given), layer.inventory)
            except Unsatisfiable as error:
                raise Unsatisfiable(f"{given.where()}: {error}") from None
        decides_tags = bool(self.layers[0].inventory.tags)
        sentence = cells.ready_to_parse(given, known[0], retag, decides_tags, self.columns)
        self.generator.require_readable(sentence)
        given_arcs = arcs if has_both and not given.empty_nodes else ()
        return Job(sentence, known, given_arcs=given_arcs, keeps_graph=keeps_graph)

    def start_encoding(self, jobs: Sequence[Job]) -> Callable[[], Sequence[Job]]:
        """Returns a call that gives the jobs back, each with its states."""
        missing = [job for job in jobs if job.states is None and job.sentence.words]
        encoded = self.generator.start_encoding([job.sentence for job in missing])

        def finish() -> Sequence[Job]:
            for job, states in zip(missing, encoded(), strict=True):
                job.states = states
            return jobs

        return finish

    @collecting_garbage_rarely()
    def parse(
        self, jobs: Sequence[Job], how: Search | None = None, constrained: bool = True
    ) -> list[list[Sentence]]:
        """Each job's parses. With no `how`: greedy, and a beam where the masks overruled it."""
        results = [[job.sentence] for job in jobs]
        sources = [index for index, job in enumerate(jobs) if job.sentence.words]
        sentences = [jobs[index].sentence for index in sources]
        states = [job.states for job in self.start_encoding(jobs)()]

        def decode(layer: int, places: Sequence[int], how: Search | None) -> list[list[Sentence]]:
            given, own = [sentences[at] for at in places], [states[sources[at]] for at in places]
            known = [jobs[sources[at]].constraints[layer] for at in places]
            if layer:
                copying = partial(
                    enhanced.with_copied_arcs, self.grammars[0].rules, self.grammars[1]
                )
                known = list(map(copying, given, known, strict=True))
            passes = Passes(self.generator, layer, self.grammars[layer], given, own)
            return passes.legal(known, how) if constrained else passes.free(how or GREEDY)

        found = decode(0, range(len(sources)), how)
        sources = [index for index, parses in zip(sources, found, strict=True) for _ in parses]
        sentences = [parse for parses in found for parse in parses]
        if len(self.layers) > 1:  # each tree gets one graph
            places = [at for at, index in enumerate(sources) if not jobs[index].keeps_graph]
            graphs = decode(1, places, GREEDY if how == GREEDY else None)
            for at, (parse,) in zip(places, graphs, strict=True):
                sentences[at] = parse
            for index, parse in zip(sources, sentences, strict=True):
                enhanced.keep_given_arcs(parse, jobs[index].given_arcs)
        if self.columns:
            given = [jobs[index].sentence for index in sources]
            own, rules = [states[index] for index in sources], self.grammars[0].rules
            fill_columns(self.generator, self.columns, rules, sentences, given, own)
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
        states, total = self.generator.start_encoding([sentence] if sentence.words else [])(), 0.0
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
            passes = Passes(self.generator, layer, grammar, [sentence], states)
            total += passes.search(machine, [0], GREEDY)[0].parses[0].log_prob
        return total
