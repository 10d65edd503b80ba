"""What the tagger and the biaffine parser share: they score all arcs at once, then relations."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from constrained_dpsg.arrays import Floats, Ints
from constrained_dpsg.decoding.search import Scorer, Search
from constrained_dpsg.encodings.decisions import STOP, UNKNOWN
from constrained_dpsg.encodings.dpsg import HEAD, LABEL, Dpsg, DpsgMachine
from constrained_dpsg.encodings.encoding import Encoding
from constrained_dpsg.encodings.machine import Written
from constrained_dpsg.errors import InputError
from constrained_dpsg.models.generator import Proposal
from constrained_dpsg.models.spec import GRAPH
from constrained_dpsg.models.trainable import Example
from constrained_dpsg.models.word_encoder import WordEncoder
from constrained_dpsg.models.word_model import WordModel, copy_weights, row_sources, summed_loss
from constrained_dpsg.sentence import Sentence
from constrained_dpsg.structures.base import at
from constrained_dpsg.structures.checks import Pair


class Guess(NamedTuple):
    """One sentence's unlabelled arcs."""

    pairs: Sequence[Pair]
    log_probs: Floats  # for each word
    repairs: int = 0


class Relations(nn.Module):
    """A feed-forward layer over a dependent's state and its head's, with their product."""

    def __init__(self, width: int, labels: int) -> None:
        super().__init__()
        self.as_dependent = nn.Linear(width, 2 * width)
        self.as_head = nn.Linear(width, width)
        self.dropout = nn.Dropout(0.0)
        self.out = nn.Linear(width, labels)

    def forward(self, heads: Tensor, dependents: Tensor) -> Tensor:
        own, gate = self.as_dependent(dependents).chunk(2, -1)
        mixed = functional.gelu(own + self.as_head(heads) * (1 + gate))
        logits: Tensor = self.out(self.dropout(mixed))
        return logits.float()


class ParallelNetwork(nn.Module):
    def __init__(self, encoder: WordEncoder, arcs: nn.Module, labels: int) -> None:
        super().__init__()
        self.encoder, self.arcs = encoder, arcs
        self.dropout = nn.Dropout(0.0)
        self.relations = Relations(encoder.width, labels)

    @property
    def device(self) -> torch.device:
        return self.relations.out.weight.device


class ParallelModel(WordModel):
    """Its own first guess is kept where it is legal. Only the other sentences are searched."""

    network: ParallelNetwork
    decides_tags = False
    reads_layers = 1
    # Wide: a cycle shows only at its last word, and a step runs no decoder.
    second_look = Search(width=16, margin=6.0, best_only=True)

    @property
    def is_graph(self) -> bool:
        return self.spec.layers[0].name == GRAPH

    def encoding(self, layer: int) -> Encoding:
        return Dpsg(self.spec.layers[0].inventory, self.is_graph, parallel_arcs=False)

    def take_over(self, other: Self) -> None:
        labels = (each.spec.layers[0].inventory.labels for each in (other, self))
        copy_weights(other.network, self.network, {"relations.out": row_sources(*labels)})

    def generate_inputs(self, sentences: Sequence[Sentence], layer: int = 0) -> dict[str, Any]:
        raise InputError(f"the {self.spec.layout} layout does not generate; use parse")

    @abstractmethod
    def arc_scores(self, words: Tensor, lengths: Sequence[int]) -> list[Floats]:
        """For each sentence, the table that `guess` and the scorer read."""

    @abstractmethod
    def guess(self, scores: Floats, constrained: bool) -> Guess: ...

    @abstractmethod
    def arc_loss(
        self, words: Tensor, lengths: Sequence[int], examples: Sequence[Example]
    ) -> Tensor: ...

    def head_log_probs(self, scores: Floats, word: int, count: int, last: int) -> Floats:
        """For a DPSG machine: the stop, then each head, after `count` heads up to `last`."""
        raise NotImplementedError

    def _tables(self, states: Sequence[Tensor]) -> list[Floats]:
        padded = pad_sequence(list(states), batch_first=True)
        return self.arc_scores(padded, [len(state) - 1 for state in states])

    @torch.inference_mode()
    def relation_log_probs(self, states: Sequence[Tensor], arcs: Sequence[Sequence[int]]) -> Floats:
        """[arcs, labels], for (sentence, head, dependent) triples."""
        if not arcs:
            return np.zeros((0, len(self.spec.layers[0].inventory.labels)))
        heads, dependents = (
            torch.stack([states[arc[0]][arc[end]] for arc in arcs]) for end in (1, 2)
        )
        scores: Floats = self.network.relations(heads, dependents).log_softmax(-1).cpu().numpy()
        return scores

    @torch.inference_mode()
    def propose(self, states: Sequence[Tensor], constrained: bool) -> list[Proposal]:
        encoding = self.encoding(0)
        guesses = [self.guess(np.nan_to_num(table), constrained) for table in self._tables(states)]
        arcs = [(row, *pair) for row, guess in enumerate(guesses) for pair in guess.pairs]
        scores = np.nan_to_num(self.relation_log_probs(states, arcs))
        suits = encoding.inventory.labels_by_head[[min(head, 1) for _, head, _ in arcs]]
        labels = np.where(suits, scores, -np.inf).argmax(1)
        chosen = zip(labels.tolist(), at(scores, labels).tolist(), strict=True)
        proposals = []
        for pairs, log_probs, repairs in guesses:
            by_word, labelled = log_probs.tolist(), []
            for (head, word), (label, log_prob) in zip(pairs, chosen, strict=False):
                labelled.append((head, word, label))
                by_word[word - 1] += log_prob
            units = encoding.units(len(by_word), labelled)
            proposals.append(Proposal(Written(units, by_word, sum(by_word)), repairs))
        return proposals

    @torch.inference_mode()
    def scorer(self, layer: int, states: Sequence[Tensor], sentences: Sequence[Sentence]) -> Scorer:
        return HeadScorer(self, states, self._tables(states))

    def loss(self, examples: Sequence[Example], piece_dropout: float) -> Tensor:
        sentences = [example.sentence for example in examples]
        words = self.network.dropout(self.encode_for_training(sentences, piece_dropout))
        loss = self.arc_loss(words, list(map(len, sentences)), examples)
        arcs = [
            (row, head, word, label)
            for row, example in enumerate(examples)
            for word, head, label, _ in example.units[0]
            if head not in (None, UNKNOWN)
        ]
        rows, heads, dependents, labels = (
            torch.tensor(arcs, device=self.device).view(-1, 4).long().T
        )
        logits = self.network.relations(words[rows, heads], words[rows, dependents])
        return loss + summed_loss(logits, labels)

    def unlearnable(self, example: Example) -> int:
        arcs = [unit[:2] for unit in example.units[0] if unit.head not in (None, UNKNOWN)]
        return len(arcs) - len(set(arcs))  # it learns one relation for a pair of words


def known_heads(example: Example) -> list[list[int] | None]:
    """Each word's heads, ascending, or None where the annotation is blank."""
    heads: list[list[int]] = [[] for _ in example.sentence.words]
    for word, head, _, _ in example.units[0]:
        if head is not None and head not in heads[word - 1]:
            heads[word - 1].append(head)
    return [None if UNKNOWN in own else own for own in heads]


class HeadScorer:
    """Lets a DPSG machine, with its structures, rules and constraints, search a model's tables."""

    def __init__(
        self, model: ParallelModel, states: Sequence[Tensor], tables: list[Floats]
    ) -> None:
        self.model, self.states, self.tables = model, states, tables
        self.word_start = np.zeros(len(states), np.int64)  # the units before the current word's

    def select(self, rows: Ints) -> None:
        self.word_start = self.word_start[rows]

    def log_probs(self, machine: DpsgMachine) -> Floats:
        inventory = machine.encoding.inventory
        first_label, first_head = inventory.first_label, inventory.first_head
        scores = np.full((len(machine.word), first_head + machine.structure.width), -np.inf)
        self.word_start = np.where(machine.has_arc, self.word_start, machine.units_written)
        for row in np.flatnonzero(machine.expects == HEAD).tolist():
            count = int(machine.units_written[row] - self.word_start[row])
            table, last = self.tables[machine.sentences[row]], machine.head[row] if count else -1
            own = self.model.head_log_probs(table, int(machine.word[row]), count, int(last))
            scores[row, STOP], scores[row, first_head:][: len(own) - 1] = own[0], own[1:]
        rows = np.flatnonzero(machine.expects == LABEL)
        arcs = np.stack([machine.sentences, machine.pending, machine.word], 1)[rows].tolist()
        scores[rows, first_label:first_head] = self.model.relation_log_probs(self.states, arcs)
        return scores
