"""The paper's ways to write a parse as a string, by name."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from constrained_dpsg.encodings import bracket_tree, dpsg_text, prufer
from constrained_dpsg.encodings.decisions import Inventory
from constrained_dpsg.encodings.dpsg import Dpsg
from constrained_dpsg.encodings.dpsg_tokens import DpsgNotation
from constrained_dpsg.encodings.encoding import Encoding
from constrained_dpsg.encodings.notation import Notation
from constrained_dpsg.errors import InputError
from constrained_dpsg.sentence import Arc


class Serialization(NamedTuple):
    kind: type[Encoding]
    notation: type[Notation]
    serialize: Callable[[Sequence[str], Iterable[Arc]], str]
    deserialize: Callable[[Sequence[str], str], list[Arc]]
    marks: tuple[str, ...] = ()  # the special tokens that only this one has

    def encoding(self, inventory: Inventory, stops: bool, parallel_arcs: bool = True) -> Encoding:
        if self.kind is Dpsg:
            return Dpsg(inventory, stops, label_first=True, parallel_arcs=parallel_arcs)
        if stops:
            raise InputError(f"the {self.kind.name} encoding holds only trees, not graphs")
        return self.kind(inventory)


SERIALIZATIONS = {
    each.kind.name: each
    for each in (
        Serialization(Dpsg, DpsgNotation, dpsg_text.serialize, dpsg_text.deserialize),
        Serialization(prufer.Prufer, prufer.PruferNotation, prufer.serialize, prufer.deserialize),
        Serialization(
            bracket_tree.BracketTree,
            bracket_tree.BracketNotation,
            bracket_tree.serialize,
            bracket_tree.deserialize,
            (dpsg_text.OPEN, dpsg_text.CLOSE),
        ),
    )
}


def serialization_named(name: str) -> Serialization:
    if name not in SERIALIZATIONS:
        raise InputError(f"unknown encoding {name!r}; choose from {', '.join(SERIALIZATIONS)}")
    return SERIALIZATIONS[name]
