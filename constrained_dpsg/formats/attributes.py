"""The `Name=value|Name=value` cells: FEATS and MISC."""

from collections.abc import Mapping
from functools import lru_cache

from conllu.parser import parse_dict_value


@lru_cache(maxsize=4096)
def attributes(cell: str | None) -> Mapping[str, str | None]:
    return (parse_dict_value(cell) if cell else None) or {}


def without(cell: str | None, *names: str) -> str | None:
    """The cell less some attributes; the others keep their order and spelling."""
    if cell is None:
        return None
    return "|".join(i for i in cell.split("|") if i.partition("=")[0] not in names) or None


def appended(cell: str | None, *items: str) -> str | None:
    return "|".join([cell, *items] if cell else items) or None
