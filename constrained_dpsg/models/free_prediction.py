"""Parsing with no constraints, as the paper does, to show what they are worth."""

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING

from constrained_dpsg.decoding.search import Search
from constrained_dpsg.decoding.unconstrained import read_output
from constrained_dpsg.errors import DpsgWarning
from constrained_dpsg.models.prediction import Job, Predictor
from constrained_dpsg.sentence import Sentence

if TYPE_CHECKING:
    from constrained_dpsg.models.paper import PaperGenerator

_BATCH = 4000  # padded pieces


def parse_freely(predictor: Predictor, jobs: Sequence[Job], beam: int) -> list[Sentence]:
    """An illegal parse comes back with its `fault` and `raw` output."""
    if predictor.generator.spec.layout == "paper":
        return _as_text(predictor, [job.sentence for job in jobs], beam)
    return [found[0] for found in predictor.parse(jobs, Search(beam), constrained=False)]


def _as_text(predictor: Predictor, sentences: Sequence[Sentence], beam: int) -> list[Sentence]:
    generator: PaperGenerator = predictor.generator  # type: ignore[assignment]
    if not generator.spec.full_loss:
        message = "this model was trained without --loss full, so it needs the constraints to copy"
        warnings.warn(message, DpsgWarning, 2)
    parses, filled = list(sentences), [index for index, each in enumerate(sentences) if each.words]
    for batch in generator.batches([sentences[i] for i in filled], _BATCH / beam):
        indices = [filled[position] for position in batch]
        outputs = generator.write_freely([sentences[index] for index in indices], beam)
        for index, tokens in zip(indices, outputs, strict=True):
            given, decode = sentences[index], generator.splitter.decode
            notation = generator.notation(given)
            parses[index] = read_output(given, predictor.grammars[0], notation, tokens, decode)
    return parses
