"""What each structure means, checked on a finished graph with networkx."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple

from constrained_dpsg.sentence import Arc

if TYPE_CHECKING:
    import networkx as nx

Pair = tuple[int, int]  # head, dependent


class Fault(NamedTuple):
    """It stays until one of the `present` arcs goes, or one of the `absent` arcs comes."""

    name: str
    message: str
    words: Sequence[int]
    present: Sequence[Pair] = ()
    absent: Sequence[Pair] = ()


@dataclass(frozen=True)
class Definition:
    """No structure has self-loops or repeated arcs. These are the further demands."""

    single_head: bool = False  # and a single root
    acyclic: bool = False
    rooted: bool = False
    projective: bool = False

    def faults(
        self,
        length: int,
        arcs: Sequence[Arc],
        root_labels: Collection[str] | None = None,
        word_labels: Collection[str] | None = None,
    ) -> list[Fault]:
        """Everything that makes `arcs` illegal. Labels are checked against the sets given."""
        found = list(_malformed_arcs(length, arcs))
        if found:
            return found
        pairs = [(arc.head, arc.dependent) for arc in arcs]
        graph = digraph(length, pairs)
        if self.single_head:
            found += _extra_heads(pairs)
        if self.acyclic:
            found += _cycles(graph)
        if self.rooted and not found:
            found += _stray_words(graph)
        if self.projective:
            found += crossings(pairs)
        for head, word, label in arcs:
            fitting = word_labels if head else root_labels
            if fitting is not None and label not in fitting:
                place = f"is attached to word {head}" if head else "is attached to the root"
                message = f"word {word} {place} but labelled {label}"
                found.append(Fault("root-label", message, [word], [(head, word)]))
        return found


def digraph(length: int, pairs: Iterable[Pair]) -> nx.DiGraph[int]:
    import networkx as nx  # on use: it takes a tenth of a second, and most parses never need it

    graph: nx.DiGraph[int] = nx.DiGraph()
    graph.add_nodes_from(range(length + 1))
    graph.add_edges_from(pairs)
    return graph


def source_components(graph: nx.DiGraph[int]) -> list[set[int]]:
    """The strongly connected components that no arc enters."""
    import networkx as nx

    return [
        component
        for component in nx.strongly_connected_components(graph)
        if all(head in component for word in component for head in graph.predecessors(word))
    ]


def name_words(words: Iterable[int]) -> str:
    *others, last = map(str, sorted(set(words)))
    if len(others) > 11:
        others, last = others[:10], f"{len(others) - 9} more"
    return f"words {', '.join(others)} and {last}" if others else f"word {last}"


def cycle_fault(pairs: Sequence[Pair]) -> Fault:
    words = sorted(word for _, word in pairs)
    return Fault("cycle", f"a cycle joins {name_words(words)}", words, pairs)


def roots_fault(first: int, second: int) -> Fault:
    message = f"{name_words([first, second])} are both roots"
    return Fault("several-roots", message, [first, second], [(0, first), (0, second)])


def crossings(pairs: Sequence[Pair]) -> Iterator[Fault]:
    for one, other in combinations(pairs, 2):
        (a, b), (c, d) = sorted(one), sorted(other)
        if a < c < b < d or c < a < d < b:
            message = f"the arcs {one[0]}->{one[1]} and {other[0]}->{other[1]} cross"
            yield Fault("crossing", message, [one[1], other[1]], [one, other])


def _malformed_arcs(length: int, arcs: Sequence[Arc]) -> Iterator[Fault]:
    for (head, word, label), count in Counter(arcs).items():
        if not (0 <= head <= length and 1 <= word <= length):
            yield Fault("unknown-head", f"head {head} of word {word} does not exist", [word])
        elif head == word:
            yield Fault("self-loop", f"word {word} is its own head", [word], [(head, word)])
        elif count > 1:
            yield Fault("repeated-arc", f"word {word} has the arc {head}:{label} twice", [word])


def _extra_heads(pairs: Sequence[Pair]) -> Iterator[Fault]:
    for word, count in Counter(word for _, word in pairs).items():
        if count > 1:
            incoming = [pair for pair in pairs if pair[1] == word]
            yield Fault("several-heads", f"word {word} has {count} heads", [word], incoming)
    roots = sorted({word for head, word in pairs if head == 0})
    for root in roots[1:]:
        yield roots_fault(roots[0], root)


def _cycles(graph: nx.DiGraph[int]) -> Iterator[Fault]:
    import networkx as nx

    for component in nx.strongly_connected_components(graph):
        if len(component) > 1:
            yield cycle_fault([edge[:2] for edge in nx.find_cycle(graph.subgraph(component))])


def _stray_words(graph: nx.DiGraph[int]) -> Iterator[Fault]:
    for stray in source_components(graph):
        if 0 not in stray:
            entries = [(head, word) for head in graph if head not in stray for word in stray]
            message = f"{name_words(stray)} cannot be reached from the root"
            yield Fault("unreachable", message, sorted(stray), absent=entries)
