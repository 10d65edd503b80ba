"""Every encoding by name, behind one interface: a sentence's arcs to a string and back."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from constrained_dpsg.encodings.labels import LABELLINGS
from constrained_dpsg.encodings.serializations import SERIALIZATIONS
from constrained_dpsg.errors import InputError
from constrained_dpsg.sentence import Arc

ENCODINGS = (*SERIALIZATIONS, *LABELLINGS)


class Codec(Protocol):
    def serialize(self, forms: Sequence[str], arcs: Iterable[Arc], /) -> str: ...

    def deserialize(self, forms: Sequence[str], text: str, /) -> list[Arc]: ...


def codec(name: str, k: int | None = None) -> Codec:
    """The label encodings also have `encode` and `decode`, which report losses and repairs."""
    if name in LABELLINGS:
        return LABELLINGS[name](k)
    if name not in SERIALIZATIONS:
        raise InputError(f"unknown encoding {name!r}; choose from {', '.join(ENCODINGS)}")
    if k is not None:
        raise InputError(f"the {name} encoding has no planes, so it takes no k")
    return SERIALIZATIONS[name]
