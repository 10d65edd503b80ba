"""Outputs that nothing held to the grammar: what they say, and why they are illegal."""

from collections.abc import Callable, Sequence

from constrained_dpsg.encodings.decisions import UNKNOWN
from constrained_dpsg.encodings.notation import Notation
from constrained_dpsg.sentence import FAULT, RAW_OUTPUT, Arc, Sentence
from constrained_dpsg.steering import cells
from constrained_dpsg.steering.machine import Grammar


def read_output(
    given: Sentence,
    grammar: Grammar,
    notation: Notation,
    tokens: Sequence[int],
    decode: Callable[[Sequence[int]], str],
) -> Sentence:
    """An ill-formed output keeps the arcs that precede its fault."""
    sentence, encoding, end = given.copy(), grammar.encoding, notation.table.end
    tokens = tokens[: tokens.index(end) + 1] if end in tokens else tokens
    choices, stuck_at = notation.read(tokens)
    units = [unit for unit in encoding.read(choices).units if unit.head != UNKNOWN]
    for word in () if encoding.stops else sentence.words:
        word.head = word.deprel = None
    cells.fill(sentence, units, encoding.inventory, encoding.stops, None)
    if stuck_at is None:
        fault = structural_fault(grammar, len(sentence), encoding.inventory.arcs(units))
    elif stuck_at == len(tokens):
        fault = f"ill-formed: it has no end after {len(tokens)} tokens"
    else:
        found = decode(tokens[stuck_at : stuck_at + 1]).strip()
        fault = f"ill-formed: token {stuck_at + 1}, {found!r}, cannot stand there"
    if fault:
        mark_as_illegal(sentence, fault, decode([token for token in tokens if token != end]))
    return sentence


def structural_fault(grammar: Grammar, length: int, arcs: Sequence[Arc]) -> str | None:
    inventory, structure = grammar.encoding.inventory, grammar.structure
    faults = structure.definition.faults(length, arcs, inventory.root_labels, inventory.word_labels)
    return f"no {structure.name}: {faults[0].message}" if faults else None


def mark_as_illegal(sentence: Sentence, fault: str, raw: str) -> None:
    for key, value in ((FAULT, fault), (RAW_OUTPUT, raw)):
        sentence.comments.append(f"# {key} = {' '.join(value.split())}")
