"""The state machine that obeys rules and constraints, and what makes a layer's machines."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from constrained_dpsg.arrays import Bools, Floats, Ints
from constrained_dpsg.encodings.decisions import STOP, Inventory, Unit
from constrained_dpsg.encodings.dpsg import Dpsg, DpsgMachine
from constrained_dpsg.encodings.encoding import DecisionMachine, Encoding
from constrained_dpsg.encodings.look_ahead import LookAheadMachine, Prefix
from constrained_dpsg.errors import InputError, SearchLimit, Unsatisfiable
from constrained_dpsg.sentence import Sentence
from constrained_dpsg.steering.constraints import Constraints
from constrained_dpsg.steering.graph_puzzle import GraphPuzzle
from constrained_dpsg.steering.puzzle import SentencePuzzle, Step
from constrained_dpsg.steering.rules import Rules
from constrained_dpsg.steering.tags import TagMasks
from constrained_dpsg.steering.tree_puzzle import TreePuzzle
from constrained_dpsg.structures import Structure
from constrained_dpsg.structures.graph import Graph


class SteeredMachine(LookAheadMachine, DpsgMachine):
    """Permits a choice once a whole parse is found that makes it, and carries that parse along."""

    def step(self, row: int, choice: int) -> Step | None:
        if choice < STOP:
            return None
        kind = self.expects.item(row)
        pending = None if kind == self.opening else self.pending.item(row)
        value = int(choice) - self.firsts[kind]
        return Step(None if choice == STOP else kind, self.word.item(row), value, pending)

    def advance(self, choices: Ints, log_probs: Floats | None = None) -> None:
        self.extend_prefixes(np.flatnonzero(~self.done), choices)
        super().advance(choices, log_probs)


@dataclass(frozen=True)
class Grammar:
    """All that makes one layer's parse legal, whatever the sentence."""

    encoding: Encoding
    structure: type[Structure]
    rules: Rules | None = None

    def __post_init__(self) -> None:
        self.encoding.require_structure(self.structure.name)
        if self.rules:
            self.steerable()

    def steerable(self) -> Dpsg:
        """The encoding, if rules and constraints can steer it."""
        if not isinstance(self.encoding, Dpsg):
            raise InputError(
                f"rules and constraints cannot steer the {self.encoding.name} encoding"
            )
        return self.encoding

    def _start(self, sentences: Sequence[Sentence]) -> tuple[Structure, list[Bools] | None]:
        lengths = np.array([len(sentence) for sentence in sentences], np.int64)
        inventory = self.encoding.inventory
        given = inventory.tags and any(w.upos or w.feats for s in sentences for w in s.words)
        return self.structure(lengths), list(map(TagMasks(inventory), sentences)) if given else None

    def plain_machine(self, sentences: Sequence[Sentence]) -> DecisionMachine:
        """Obeys the structure and given tags, but no rule."""
        return self.encoding.machine(*self._start(sentences))

    def replay_machine(
        self, sentences: Sequence[Sentence], units: Sequence[Sequence[Unit]]
    ) -> DecisionMachine:
        """Allows only the arcs of given parses, so that a search scores them."""
        machine = self.plain_machine(sentences)
        machine.scripts = [self.encoding.choices(untagged) for untagged in units]
        return machine

    def machine(
        self,
        sentences: Sequence[Sentence],
        constraints: Sequence[Constraints] | None = None,
        hints: Sequence[Sequence[Unit]] | None = None,
    ) -> DecisionMachine:
        """Obeys everything. `hints` are likely parses, legal or not, which speed the look-ahead."""
        if not self.rules and not any(constraints or ()):
            plain = self.plain_machine(sentences)
            plain.take_hints(hints or ())
            return plain
        machine = SteeredMachine(self.steerable(), *self._start(sentences))
        machine.prefixes = np.full(len(sentences), None, object)
        tag_masks = TagMasks(self.encoding.inventory)
        for row, sentence in enumerate(sentences):
            own = constraints[row] if constraints else Constraints()
            if sentence.words and (self.rules or own):
                try:
                    puzzle = self._puzzle(sentence, own, tag_masks(sentence))
                    standing = puzzle.first_standing(hints[row] if hints else ())
                except (Unsatisfiable, SearchLimit) as error:
                    raise type(error)(f"{sentence.where()}: {error}") from None
                machine.prefixes[row] = Prefix(puzzle.after, standing)
        return machine

    def _puzzle(self, sentence: Sentence, known: Constraints, tags: Bools) -> SentencePuzzle[Any]:
        encoding, definition = self.steerable(), self.structure.definition
        if encoding.stops and not definition.single_head:
            return GraphPuzzle(len(sentence), encoding, definition, known)
        return TreePuzzle(sentence, encoding, definition, known, self.rules, tags)

    def formation_only(self) -> Grammar:
        """Any head with any label: what the model would write if only formation held it."""
        labels, tags = self.encoding.inventory.labels, self.encoding.inventory.tags
        return Grammar(replace(self.steerable(), inventory=Inventory(labels, labels, tags)), Graph)
