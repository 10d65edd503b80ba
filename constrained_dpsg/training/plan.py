"""What a run learns: by default, every layer that its treebank has."""

import warnings
from collections.abc import Sequence

from constrained_dpsg.errors import DpsgWarning, InputError
from constrained_dpsg.formats.tables import FORMATS
from constrained_dpsg.models.columns import filled_columns
from constrained_dpsg.models.layer_names import chosen_layers
from constrained_dpsg.models.spec import GRAPH, TREE, choose_structures
from constrained_dpsg.sentence import COLUMNS, Sentence
from constrained_dpsg.steering.rules import Rules
from constrained_dpsg.structures import structure_named
from constrained_dpsg.training.data import gold_arcs, require_legal
from constrained_dpsg.training.settings import Settings


def layer_structures(
    train: Sequence[Sentence], file_format: str, settings: Settings, takes_both: bool
) -> dict[str, str]:
    """The layers of arcs to learn, each with its structure."""
    present = [name for name in (TREE, GRAPH) if any(gold_arcs(s, name) for s in train)]
    if not present:
        raise InputError("the training data has no arcs")
    defaults = {TREE: "tree", GRAPH: FORMATS[file_format].graph_structure}
    asked = settings.structure.split(",") if settings.structure else []
    if settings.layers:
        names = [name for name in chosen_layers(settings.layers) if name in defaults]
        if not names:
            raise InputError("--layers needs tree or graph, on which the other layers build")
        for name in set(names) - set(present):
            raise InputError(f"the training data has no {name}")
    elif asked and not structure_named(asked[-1]).definition.single_head:
        names = present if len(asked) > 1 else present[-1:]  # a graph's structure asks for it
    elif takes_both and len(present) > 1 and _graph_is_worth_learning(train, defaults[GRAPH]):
        names = present
    else:
        names = present[:1]
    chosen = choose_structures([defaults[name] for name in names], settings.structure)
    return dict(zip(names, chosen, strict=True))


def _graph_is_worth_learning(train: Sequence[Sentence], structure: str) -> bool:
    if all(sentence.enhanced in ([], sentence.tree) for sentence in train):
        return False
    try:
        for sentence in train:
            require_legal(sentence, {GRAPH: structure})
    except InputError as error:
        advice = "DEPS is not learnt, unless --layers names graph and you give --skip-illegal"
        warnings.warn(f"{error}; {advice}", DpsgWarning, 3)
        return False
    return True


def column_names(
    train: Sequence[Sentence], settings: Settings, rules: Rules | None, can_learn: bool
) -> list[str]:
    """The columns to learn."""
    if not settings.layers:
        return filled_columns(train, rules) if can_learn else []
    names = [name for name in chosen_layers(settings.layers) if name in COLUMNS]
    if names and not can_learn:
        raise InputError(f"only the compact layout learns {names[0]}")
    for name in set(names) - set(filled_columns(train, rules) if names else ()):
        raise InputError(f"the training data has no {name}")
    return names
