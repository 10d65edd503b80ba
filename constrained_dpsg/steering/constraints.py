"""What a user already knows about a parse."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from numbers import Integral

from constrained_dpsg.encodings.decisions import Inventory
from constrained_dpsg.errors import InputError, Unsatisfiable
from constrained_dpsg.sentence import Arc, Sentence
from constrained_dpsg.structures.checks import Fault, Pair, digraph, name_words, source_components


@dataclass(frozen=True)
class Constraints:
    """Words count from 1, and head 0 is the root. In a graph, a word may get further arcs."""

    heads: Mapping[int, int] = field(default_factory=dict)
    labels: Mapping[int, str] = field(default_factory=dict)
    tags: Mapping[int, str] = field(default_factory=dict)
    root: int | None = None
    arcs: Collection[Arc] = ()  # required (head, dependent, label), several a word in a graph
    forbidden_arcs: Collection[Pair] = ()  # (head, dependent)
    forbidden_labels: Mapping[int, Collection[str]] = field(default_factory=dict)
    spans: Collection[tuple[int, int]] = ()  # (first, last): only its top is tied to other words

    def __post_init__(self) -> None:
        # They are read many times, which an iterator would not survive.
        for name in ("arcs", "forbidden_arcs", "spans"):
            if isinstance(value := getattr(self, name), Iterator):
                object.__setattr__(self, name, list(value))
        if isinstance(self.forbidden_labels, Mapping):
            listed = {
                word: list(labels) if isinstance(labels, Iterator) else labels
                for word, labels in self.forbidden_labels.items()
            }
            object.__setattr__(self, "forbidden_labels", listed)

    def __bool__(self) -> bool:
        return self.root is not None or any(getattr(self, each.name) for each in fields(self))

    @classmethod
    def from_tree(cls, sentence: Sentence) -> Constraints:
        """The filled HEAD and DEPREL cells."""
        return cls(
            heads={word.id: word.head for word in sentence.words if word.head is not None},
            labels={word.id: word.deprel for word in sentence.words if word.deprel},
        )

    def overridden_by(self, newer: Constraints) -> Constraints:
        """`newer`, with these arcs for the words on whose arc it is silent."""
        spoken_for = {word for _, word, _ in newer.required()}
        return replace(
            newer,
            heads={**{w: h for w, h in self.heads.items() if w not in spoken_for}, **newer.heads},
            labels={
                **{w: r for w, r in self.labels.items() if w not in spoken_for},
                **newer.labels,
            },
            arcs=[*self.arcs, *newer.arcs],
        )

    def required(self) -> list[tuple[int | None, int, str | None]]:
        """Each required arc as (head, dependent, label), with None for a free part."""
        words = {*self.heads, *self.labels}
        pins = [(self.heads.get(word), word, self.labels.get(word)) for word in sorted(words)]
        return [*pins, *self.arcs, *([] if self.root is None else [(0, self.root, None)])]

    def labels_forbidden_for(self, word: int) -> Collection[str]:
        labels = self.forbidden_labels.get(word, ())
        return [labels] if isinstance(labels, str) else labels

    def validate(self, length: int, inventory: Inventory) -> None:
        """Refuse words, labels and tags that do not exist."""
        try:
            arcs = [*self.required(), *((head, word, None) for head, word in self.forbidden_arcs)]
            arcs += [
                (None, word, label)
                for word in self.forbidden_labels
                for label in self.labels_forbidden_for(word)
            ]
            words = [word for _, word, _ in arcs] + list(self.tags.keys())
            words += [word for first, last in self.spans for word in (first, last)]
        except (TypeError, ValueError, AttributeError) as error:
            raise InputError(f"malformed constraints ({error}); see docs/constraints.md") from error
        for word in words:
            if not isinstance(word, Integral) or not 1 <= int(word) <= length:
                raise Unsatisfiable(f"word {word!r} does not exist: the words are 1 to {length}")
        for head, word, label in arcs:
            if head is not None and not (isinstance(head, Integral) and 0 <= int(head) <= length):
                raise Unsatisfiable(f"head {head!r} of word {word} does not exist")
            if label is not None and label not in inventory.labels:
                raise Unsatisfiable(f"word {word}: the model does not know the label {label!r}")
        known_tags = {tag.partition("|")[0] for tag in inventory.tags}
        for word, tag in self.tags.items():
            if not isinstance(tag, str) or (known_tags and tag not in known_tags):
                raise Unsatisfiable(f"word {word}: the model does not know the tag {tag!r}")
        for first, last in self.spans:
            if first > last:
                raise Unsatisfiable(f"the span of words {first} to {last} runs backwards")


def span_faults(span: tuple[int, int], pairs: Sequence[Pair], is_tree: bool) -> Iterator[Fault]:
    """A span is one subtree if only one word of it is tied to others, and reaches all the rest."""
    first, last = span
    name, inside = f"span {first}-{last}", range(first, last + 1)
    ties: dict[int, list[Pair]] = {}
    for head, word in pairs:
        if (head in inside) != (word in inside):
            ties.setdefault(head if head in inside else word, []).append((head, word))
    top = max(ties, key=lambda word: len(ties[word]), default=None)
    for word, arcs in ties.items():
        if top is not None and word != top:
            message = f"{name_words([top, word])} both tie the {name} to words outside it"
            for arc in arcs:
                yield Fault(name, message, [top, word], [arc, ties[top][0]])
    if is_tree or len(ties) > 1:
        return
    within = digraph(last, [pair for pair in pairs if pair[0] in inside and pair[1] in inside])
    sources = [part for part in source_components(within) if min(part) >= first]

    def entries(part: set[int]) -> list[Pair]:
        return [(head, word) for word in part for head in inside if head not in part]

    for part in sources if top else sources[1:]:
        if top not in part:
            message = f"{name_words(part)} cannot be reached from the top of the {name}"
            absent = entries(part) + ([] if top else entries(sources[0]))
            yield Fault(name, message, sorted(part), ties[top][:1] if top else (), absent)
