"""Training runs that are kept in a work folder, so that a killed benchmark carries on."""

import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from constrained_dpsg import InputError, train
from constrained_dpsg.commands.train import training_process
from constrained_dpsg.training.checkpoint import is_unfinished

Figures = dict[str, float]


def once(folder: Path, recipe: dict[str, Any], make: Callable[[], object]) -> Path:
    """Calls `make`, unless the folder holds a finished run of the same recipe."""
    record = folder.with_name(folder.name + ".json")
    wanted = json.dumps(recipe, default=str, sort_keys=True)
    if not record.exists() or not folder.exists() or is_unfinished(folder):
        with training_process():
            make()
        record.write_text(wanted, "utf-8")
    elif record.read_text("utf-8") != wanted:
        raise InputError(f"{folder} holds a run with other data or settings; choose another --work")
    return folder


def trained(folder: Path, treebank: Path | str, dev: Path | str | None, **settings: Any) -> Path:
    recipe = {"train": treebank, "dev": dev, **settings}
    return once(folder, recipe, lambda: train(treebank, folder, dev, **settings))


def remembered(folder: Path, key: object, measure: Callable[[], Figures]) -> Figures:
    """A model's figures, measured once."""
    file = folder / "figures.json"
    known: dict[str, Figures] = json.loads(file.read_text("utf-8")) if file.exists() else {}
    if repr(key) not in known:
        known[repr(key)] = measure()
        file.write_text(json.dumps(known, indent=1), "utf-8")
    return known[repr(key)]


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, each row as soon as it is known."""
    print("| " + " | ".join(columns) + " |\n" + "|---" * len(columns) + "|", flush=True)
    for row in rows:
        cells = (f"{cell:,.2f}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)
