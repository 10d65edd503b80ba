"""The names by which users choose what a model learns or writes."""

from collections.abc import Iterable, Sequence

from constrained_dpsg.errors import InputError
from constrained_dpsg.models.spec import GRAPH, TREE
from constrained_dpsg.sentence import COLUMNS

LAYER_NAMES = (TREE, GRAPH, *COLUMNS)


def chosen_layers(
    asked: str | Iterable[str], offered: Sequence[str] = LAYER_NAMES, owner: str = "a model"
) -> list[str]:
    """In the order of `offered`. A string has commas between its names."""
    if not isinstance(asked, Iterable):
        raise InputError(f"layers must be names, such as 'tree,lemma', not {asked!r}")
    names = [
        str(n).strip().lower() for n in (asked.split(",") if isinstance(asked, str) else asked)
    ]
    for name in (name for name in names if name not in offered):
        raise InputError(f"{owner} has no layer {name!r}; choose from {', '.join(offered)}")
    return [name for name in offered if name in names]
