"""What the Prüfer sequence and the bracket tree share: units that name any word and a relation."""

import re
from collections.abc import Iterable, Sequence
from urllib.parse import unquote

import numpy as np

from constrained_dpsg.arrays import Bools
from constrained_dpsg.encodings.decisions import END, STOP, Inventory
from constrained_dpsg.encodings.notation import Option, Tokens, TokenTable
from constrained_dpsg.errors import InputError
from constrained_dpsg.sentence import Arc
from constrained_dpsg.structures.tree import Tree

FIRST_UNIT = STOP + 1


def unit_choice(inventory: Inventory, node: int, label: int) -> int:
    return FIRST_UNIT + node * len(inventory.labels) + label


def node_and_label(inventory: Inventory, choice: int) -> tuple[int, int]:
    return divmod(choice - FIRST_UNIT, len(inventory.labels))


def unit_mask(inventory: Inventory, nodes: Bools, is_root: Bools, done: Bools) -> Bools:
    """Each of `nodes` [rows, nodes] with each label that suits the row's arc."""
    units = nodes[:, :, None] & inventory.labels_by_head[1 - is_root][:, None]
    mask = np.zeros((len(nodes), FIRST_UNIT + nodes.shape[1] * len(inventory.labels)), bool)
    mask[:, FIRST_UNIT:] = units.reshape(mask[:, FIRST_UNIT:].shape) & ~done[:, None]
    mask[:, END] = done
    return mask


def unit_options(
    inventory: Inventory, table: TokenTable, words: Sequence[Tokens], ending: Tokens
) -> list[Option]:
    return [
        (unit_choice(inventory, node, label), word + relation + table.position(node) + ending)
        for node, word in enumerate(words, 1)
        for label, relation in enumerate(table.relations)
    ]


def tree_of(length: int, arcs: Iterable[Arc], encoding: str) -> list[Arc]:
    """The arcs in their dependents' order."""
    tree = sorted(arcs, key=lambda arc: arc.dependent)
    for fault in Tree.definition.faults(length, tree):
        raise InputError(f"the {encoding} encoding holds only trees: {fault.message}")
    return tree


def read_unit(names: Sequence[str | None], items: Sequence[str]) -> tuple[int, str]:
    """The position and label in `word [REL] PID`. A node whose name is None has no word."""
    fault = f"the unit {' '.join(items)!r:.60}"
    if len(items) not in (2, 3) or not re.fullmatch(r"\[[^\[\]]+\]", items[-2]):
        raise InputError(f"{fault} is not a word, a relation and a position")
    *named, relation, position = items
    if not re.fullmatch("[1-9][0-9]{0,8}", position) or int(position) > len(names):
        raise InputError(f"{fault} has no valid position")
    if names[int(position) - 1] != (unquote(named[0]) if named else None):
        raise InputError(f"{fault} does not name the word at its position")
    return int(position), unquote(relation[1:-1])
