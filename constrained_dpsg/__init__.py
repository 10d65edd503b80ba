"""Dependency parsing by constrained generation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from constrained_dpsg.errors import (
    DpsgError,
    DpsgWarning,
    InputError,
    ModelError,
    SearchLimit,
    Unsatisfiable,
)

if TYPE_CHECKING:
    from constrained_dpsg.decoding.outlines_bridge import OutlinesProcessor
    from constrained_dpsg.decoding.processor import LegalityProcessor
    from constrained_dpsg.encodings.codecs import codec
    from constrained_dpsg.encodings.formation import formation_grammar
    from constrained_dpsg.formats.tables import read, write
    from constrained_dpsg.parser import ConstrainedParser
    from constrained_dpsg.sentence import Arc, Sentence, Word
    from constrained_dpsg.steering.constraints import Constraints
    from constrained_dpsg.training.adaptation import adapt
    from constrained_dpsg.training.breakdown import breakdown
    from constrained_dpsg.training.metrics import evaluate
    from constrained_dpsg.training.trainer import train

__all__ = [
    "Arc",
    "ConstrainedParser",
    "Constraints",
    "DpsgError",
    "DpsgWarning",
    "InputError",
    "LegalityProcessor",
    "ModelError",
    "OutlinesProcessor",
    "SearchLimit",
    "Sentence",
    "Unsatisfiable",
    "Word",
    "adapt",
    "breakdown",
    "codec",
    "evaluate",
    "formation_grammar",
    "read",
    "train",
    "write",
]

# Imported on first use: some need torch, and the command must be running before a Ctrl-C can come.
_MODULES = {
    "Arc": "sentence",
    "ConstrainedParser": "parser",
    "Constraints": "steering.constraints",
    "LegalityProcessor": "decoding.processor",
    "OutlinesProcessor": "decoding.outlines_bridge",
    "Sentence": "sentence",
    "Word": "sentence",
    "adapt": "training.adaptation",
    "breakdown": "training.breakdown",
    "codec": "encodings.codecs",
    "evaluate": "training.metrics",
    "formation_grammar": "encodings.formation",
    "read": "formats.tables",
    "train": "training.trainer",
    "write": "formats.tables",
}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*globals(), *_MODULES]
