"""SemEval 2015's SDP format: a column of arguments for each predicate. Tops are arcs from 0."""

from collections.abc import Iterable, Iterator
from urllib.parse import unquote

from constrained_dpsg.errors import InputError
from constrained_dpsg.formats.attributes import attributes
from constrained_dpsg.formats.columns import (
    BLANK,
    Block,
    format_block,
    format_row,
    read_blocks,
    value,
)
from constrained_dpsg.sentence import Sentence, Word

HEADER = "#SDP 2015"
TOP = "root"
_FIXED_COLUMNS = 7
_IDLE_PREDICATE = "Predicate=Yes"  # marked as one, though it has no argument
_FRAME_ESCAPES = str.maketrans({"%": "%25", "|": "%7C", "=": "%3D"})


def read(lines: Iterable[str], source: str = "<sdp>", first_line: int = 1) -> Iterator[Sentence]:
    """POS becomes `xpos`; FRAME becomes `Frame` in `misc`; the id becomes `sent_id`."""
    blanked = ("" if line.strip().removeprefix("\ufeff") == HEADER else line for line in lines)
    return map(_read_sentence, read_blocks(blanked, source, first_line))


def _read_sentence(block: Block) -> Sentence:
    sentence = block.sentence()
    if sentence.comments:
        sentence.comments[-1] = f"# sent_id = {sentence.comments[-1][1:].strip()}"
    for line, cells in block.rows:
        if len(cells) < _FIXED_COLUMNS:
            block.require_cells(line, cells, _FIXED_COLUMNS, "SDP 2015, before its arguments,")
        if not {cells[4], cells[5]} <= {"+", "-"}:
            raise block.error(line, "columns 5 and 6 (TOP and PRED) must be + or -")
    predicates = [position for position, (_, cells) in enumerate(block.rows, 1) if cells[5] == "+"]
    for position, (line, cells) in enumerate(block.rows, 1):
        block.require_next_id(line, cells[0], position - 1)
        name = f"SDP 2015 with {len(predicates)} predicates"
        block.require_cells(line, cells, _FIXED_COLUMNS + len(predicates), name)
        _, form, lemma, pos, top, _, frame, *roles = cells
        arguments = [(h, role) for h, role in zip(predicates, roles, strict=True) if role != BLANK]
        word = Word(position, form, value(lemma), xpos=value(pos), line=line)
        word.deps = (*[(0, TOP)] * (top == "+"), *arguments)
        word.misc = value(frame) and f"Frame={frame.translate(_FRAME_ESCAPES)}"
        sentence.words.append(word)
    for position in set(predicates) - {arc.head for arc in sentence.enhanced}:
        word = sentence.words[position - 1]
        word.misc = "|".join(filter(None, [word.misc, _IDLE_PREDICATE]))
    return sentence


def format_sentence(sentence: Sentence) -> str:
    """Writes the graph, or the tree where there is none."""
    labels: dict[tuple[int, int], str] = {}
    for head, dependent, label in sentence.enhanced or sentence.tree:
        if labels.setdefault((head, dependent), label) != label and head:
            raise InputError(
                f"{sentence.where()}: SDP cannot hold two labels on the arc {head}->{dependent}; "
                "write CoNLL-U instead"
            )
    idle = {word.id for word in sentence.words if _IDLE_PREDICATE in (word.misc or "")}
    predicates = sorted({head for head, _ in labels if head} | idle)
    rows = [
        format_row(
            sentence,
            word.id,
            word.form,
            word.lemma,
            word.xpos or word.upos,
            "+" if (0, word.id) in labels else "-",
            "+" if word.id in predicates else "-",
            unquote(attributes(word.misc).get("Frame") or ""),
            *(labels.get((head, word.id)) for head in predicates),
        )
        for word in sentence.words
    ]
    name = sentence.comment("sent_id")
    remarks = [line for line in sentence.comments if line.startswith("# parse_") or "=" not in line]
    comments = [line for line in remarks if not line.startswith(("# newdoc", "# newpar"))]
    return format_block(sentence, rows, comments + [f"#{name}"] * (name is not None))
