"""Writing lemmas, XPOS and features into finished parses."""

from collections.abc import Sequence

import numpy as np

from constrained_dpsg.arrays import Floats
from constrained_dpsg.models.generator import Generator, States
from constrained_dpsg.models.spec import ModelSpec
from constrained_dpsg.sentence import Sentence
from constrained_dpsg.steering import cells
from constrained_dpsg.steering.rules import Rules


def fill_columns(
    generator: Generator,
    names: Sequence[str],
    rules: Rules | None,
    parses: Sequence[Sentence],
    given: Sequence[Sentence],
    states: Sequence[States],
) -> None:
    """`given` and `states` have an item for each parse."""
    for batch in generator.head_batches(states):
        logits = generator.column_logits([states[i] for i in batch], [parses[i] for i in batch])
        forms = [word.form for i in batch for word in parses[i].words]
        tags = [word.upos or "" for i in batch for word in parses[i].words]
        logits |= {name: _fitting(generator.spec, name, tags, logits[name]) for name in names}
        found = {name: generator.columns.cells(name, forms, logits) for name in names}
        start = 0
        for i in batch:
            own = {name: each[start : start + len(given[i])] for name, each in found.items()}
            cells.fill_columns(parses[i], given[i], own, rules)
            start += len(given[i])


def _fitting(spec: ModelSpec, name: str, tags: Sequence[str], logits: Floats) -> Floats:
    """Rules out the classes that training never saw with a word's UPOS."""
    if not (by_tag := spec.cells_by_tag.get(name)):
        return logits
    fits, rows = np.ones(logits.shape, bool), np.array(tags)
    for tag in by_tag.keys() & tags:
        seen = set(by_tag[tag])
        fits[rows == tag] = [cell in seen for cell in spec.columns[name]]
    return np.where(fits, logits, -np.inf)
