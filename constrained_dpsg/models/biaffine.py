"""The biaffine parser of Dozat and Manning: trees as in 2017, and graphs as in 2018."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from constrained_dpsg.arrays import Floats
from constrained_dpsg.encodings.decisions import UNKNOWN
from constrained_dpsg.models.parallel import Guess, ParallelModel, ParallelNetwork, known_heads
from constrained_dpsg.models.spec import ModelSpec
from constrained_dpsg.models.trainable import Example
from constrained_dpsg.models.unit_decoder import IMPOSSIBLE
from constrained_dpsg.models.word_encoder import WordEncoder
from constrained_dpsg.models.word_model import summed_loss
from constrained_dpsg.structures.base import at

_SPANNED_ARCS = 2500  # networkx is slow: past 50 words it sees only each word's best heads
_LONGEST_SPANNED = 250


class Biaffine(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.roles = nn.Linear(width, 2 * width)
        self.dropout = nn.Dropout(0.0)
        self.bilinear = nn.Linear(width, width + 1)  # the last output is the dependent's own term

    def forward(self, words: Tensor, lengths: Sequence[int]) -> Tensor:
        """[sentences, words, 1 + words]: the logit of each word's arc from each node."""
        heads, dependents = self.dropout(functional.gelu(self.roles(words))).chunk(2, -1)
        queries, own = self.bilinear(dependents[:, 1:]).split([heads.shape[-1], 1], -1)
        logits = (queries @ heads.transpose(1, 2)).float() * heads.shape[-1] ** -0.25 + own
        nodes = torch.arange(words.shape[1], device=words.device)
        absent = nodes > torch.tensor(lengths, device=words.device)[:, None, None]
        masked: Tensor = logits.masked_fill(absent | (nodes == nodes[1:, None]), IMPOSSIBLE)
        return masked


class BiaffineParser(ParallelModel):
    """Its table holds, for a tree, log-probabilities of heads, and for a graph, logits of arcs."""

    @classmethod
    def new_network(cls, spec: ModelSpec, encoder: WordEncoder) -> ParallelNetwork:
        labels = len(spec.layers[0].inventory.labels)
        return ParallelNetwork(encoder, Biaffine(encoder.width), labels)

    def arc_scores(self, words: Tensor, lengths: Sequence[int]) -> list[Floats]:
        logits = self.network.arcs(words, lengths)
        tables = (logits if self.is_graph else logits.log_softmax(-1)).cpu().numpy()
        return [table[:length, : length + 1] for table, length in zip(tables, lengths, strict=True)]

    def guess(self, scores: Floats, constrained: bool) -> Guess:
        if self.is_graph:
            words, heads = np.nonzero(scores > 0)
            pairs = list(zip(heads.tolist(), (words + 1).tolist(), strict=True))
            return Guess(pairs, -np.logaddexp(0, -np.abs(scores)).sum(1))
        best = spanning_tree(scores)
        return Guess(
            [(head, word) for word, head in enumerate(best, 1)], at(scores, np.array(best))
        )

    def head_log_probs(self, scores: Floats, word: int, count: int, last: int) -> Floats:
        own = scores[word - 1]
        if not self.is_graph:
            return np.concatenate([[-np.inf], own])
        # The next head is this one if it has an arc and none between has.
        absent = -np.logaddexp(0, own) * (np.arange(len(own)) > last)
        return np.concatenate(
            [[absent.sum()], np.where(np.arange(len(own)) > last, own + absent.cumsum(), -np.inf)]
        )

    def arc_loss(
        self, words: Tensor, lengths: Sequence[int], examples: Sequence[Example]
    ) -> Tensor:
        logits = self.network.arcs(words, lengths)
        gold, known = np.zeros(logits.shape, np.float32), np.zeros(logits.shape[:2], bool)
        for row, example in enumerate(examples):
            for word, heads in enumerate(known_heads(example)):
                gold[row, word, heads or []], known[row, word] = 1, heads is not None
        targets, is_known = (
            torch.from_numpy(gold).to(logits),
            torch.from_numpy(known).to(self.device),
        )
        if self.is_graph:
            return functional.binary_cross_entropy_with_logits(
                logits[is_known], targets[is_known], reduction="sum"
            )
        return summed_loss(logits, targets.argmax(-1).masked_fill(~is_known, UNKNOWN))


def spanning_tree(scores: Floats) -> list[int]:
    """Each word's head in the best tree with one root; for a very long sentence, its best head."""
    best: list[int] = scores.argmax(1).tolist()
    if len(scores) > _LONGEST_SPANNED or _is_tree(best):
        return best
    import networkx as nx

    weights = np.clip(scores, -1000, 0).astype(float)
    weights[:, 0] -= 1000 * (len(scores) + 1)  # a second root costs more than any tree with one
    graph: nx.DiGraph[int] = nx.DiGraph()
    for word, likely in enumerate(
        np.argsort(-scores)[:, : _SPANNED_ARCS // len(scores) + 1].tolist(), 1
    ):
        for head in {0, word - 1, *likely} - {word}:  # with the word before, a tree always exists
            graph.add_edge(head, word, weight=weights[word - 1, head])
    for head, word in nx.maximum_spanning_arborescence(graph).edges:
        best[word - 1] = head
    return best


def _is_tree(heads: list[int]) -> bool:
    above = np.array([0, *heads])
    for _ in range(len(heads).bit_length()):
        above = above[above]
    return heads.count(0) == 1 and not above.any()
