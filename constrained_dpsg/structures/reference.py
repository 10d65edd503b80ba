"""Each structure again, slow and plain: networkx tests the definition for every candidate arc."""

from collections.abc import Collection
from functools import cache

import networkx as nx
import numpy as np

from constrained_dpsg.arrays import Bools, Ints
from constrained_dpsg.structures.base import Structure
from constrained_dpsg.structures.checks import Pair, crossings, digraph


class Reference(Structure):
    def __init__(self, lengths: Ints) -> None:
        super().__init__(lengths)
        self.pairs = np.full(len(lengths), frozenset(), object)
        self.closed = np.full(len(lengths), frozenset(), object)

    def addable(self, dependent: Ints) -> Bools:
        return self._viable_heads(dependent, closing=False)

    def anchors(self, dependent: Ints) -> Bools:
        return self._viable_heads(dependent, closing=True)

    def can_close(self, dependent: Ints) -> Bools:
        return np.array([self._viable(row, [], [word]) for row, word in enumerate(dependent)], bool)

    def add(self, rows: Ints, head: Ints, dependent: Ints) -> None:
        for row, *pair in zip(rows, head.tolist(), dependent.tolist(), strict=True):
            self.pairs[row] |= {tuple(pair)}

    def close(self, rows: Ints, dependent: Ints) -> None:
        for row, word in zip(rows, dependent.tolist(), strict=True):
            self.closed[row] |= {word}

    def _viable_heads(self, dependent: Ints, closing: bool) -> Bools:
        heads = self.other_nodes(dependent)
        for row, head in np.argwhere(heads).tolist():
            word = int(dependent[row])
            heads[row, head] = self._viable(row, [(head, word)], [word] * closing)
        return heads

    def _viable(self, row: int, more: list[Pair], closing: Collection[int]) -> bool:
        """Whether the row, with `more` arcs and `closing` closed, can be finished."""
        length, pairs = int(self.lengths[row]), [*self.pairs[row], *more]
        graph = digraph(length, pairs)
        wanted = self.definition
        if wanted.single_head and (
            len({word for _, word in pairs}) < len(pairs) or graph.out_degree(0) > 1
        ):
            return False
        if wanted.acyclic and not nx.is_directed_acyclic_graph(graph):
            return False
        if wanted.projective and (
            any(crossings(pairs))
            or any(min(p) < above < max(p) for p in pairs for above in nx.ancestors(graph, p[0]))
        ):
            return False
        still_open = set(range(1, length + 1)) - self.closed[row] - set(closing)
        graph.add_edges_from((0, word) for word in still_open)
        return not wanted.rooted or len(nx.descendants(graph, 0)) == length


@cache
def reference_for(fast: type[Structure]) -> type[Structure]:
    attributes = {"name": f"networkx:{fast.name}", "definition": fast.definition}
    return type(f"Reference{fast.__name__}", (Reference,), attributes)
