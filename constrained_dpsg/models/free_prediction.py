"""Parsing with no constraints, as the paper does, to show what they are worth."""

import copy
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING

from constrained_dpsg.decoding.search import Search
from constrained_dpsg.decoding.unconstrained import mark_as_illegal, read_output, structural_fault
from constrained_dpsg.encodings.dpsg_text import serialize
from constrained_dpsg.errors import DpsgWarning
from constrained_dpsg.models.prediction import Job, Predictor, like_sized_batches
from constrained_dpsg.sentence import Sentence

if TYPE_CHECKING:
    from constrained_dpsg.models.paper import PaperGenerator

_BATCH = 4000  # padded pieces


def parse_freely(predictor: Predictor, jobs: Sequence[Job], beam: int) -> list[Sentence]:
    """An illegal parse comes back with its `fault` and `raw` output."""
    if predictor.generator.spec.layout == "paper":
        return _as_text(predictor, [job.sentence for job in jobs], beam)
    loose = copy.copy(predictor)  # the compact layout cannot write an ill-formed sequence
    loose.grammars = [grammar.formation_only() for grammar in predictor.grammars]
    parses = [found[0] for found in loose.parse(jobs, Search(beam))]
    for parse in parses:
        for grammar in predictor.grammars:
            if grammar.encoding.stops and parse.empty_nodes:
                continue  # its graph was passed through
            arcs = parse.enhanced if grammar.encoding.stops else parse.tree
            if not parse.fault and (fault := structural_fault(grammar, len(parse), arcs)):
                mark_as_illegal(parse, fault, serialize(parse.forms, arcs))
    return parses


def _as_text(predictor: Predictor, sentences: Sequence[Sentence], beam: int) -> list[Sentence]:
    generator: PaperGenerator = predictor.generator  # type: ignore[assignment]
    if not generator.spec.full_loss:
        message = "this model was trained without --loss full, so it needs the constraints to copy"
        warnings.warn(message, DpsgWarning, 2)
    parses, filled = list(sentences), [index for index, each in enumerate(sentences) if each.words]
    for batch in like_sized_batches([generator.size(sentences[i]) for i in filled], _BATCH / beam):
        indices = [filled[position] for position in batch]
        outputs = generator.write_freely([sentences[index] for index in indices], beam)
        for index, tokens in zip(indices, outputs, strict=True):
            given, decode = sentences[index], generator.splitter.decode
            notation = generator.notation(given)
            parses[index] = read_output(given, predictor.grammars[0], notation, tokens, decode)
    return parses
