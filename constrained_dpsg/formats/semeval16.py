"""SemEval-2016 Task 9: ten columns, and a row for each of a word's heads."""

from collections.abc import Iterable, Iterator

from constrained_dpsg.formats.columns import (
    BLANK,
    Block,
    format_block,
    format_row,
    read_blocks,
    value,
)
from constrained_dpsg.sentence import Sentence, Word


def read(
    lines: Iterable[str], source: str = "<semeval16>", first_line: int = 1
) -> Iterator[Sentence]:
    return map(_read_sentence, read_blocks(lines, source, first_line))


def _read_sentence(block: Block) -> Sentence:
    sentence = block.sentence()
    words = sentence.words
    for line, cells in block.rows:
        block.require_cells(line, cells, 10, "SemEval-2016")
        id_, form, lemma, upos, xpos, feats, head, label, unused, misc = cells
        if unused != BLANK:
            raise block.error(line, "column 9 is filled, which SemEval-2016 leaves blank; CoNLL-U?")
        if words and id_ == str(len(words)) and form == words[-1].form:
            words[-1].later_rows += ((lemma, upos, xpos, feats, misc),)
        else:
            block.require_next_id(line, id_, len(words))
            word = Word(len(words) + 1, form, value(lemma), value(upos), value(xpos), value(feats))
            word.misc, word.line = value(misc), line
            words.append(word)
        if head != BLANK:
            words[-1].deps += ((block.head(line, head), label),)
        elif label != BLANK:
            raise block.error(line, f"the label {label!r:.30} has no head")
    return sentence


def format_sentence(sentence: Sentence) -> str:
    """Writes the graph, or the tree where there is none."""
    has_graph = any(word.deps for word in sentence.words)
    rows = []
    for word in sentence.words:
        own = (word.lemma, word.upos, word.xpos, word.feats, word.misc)
        arcs = word.deps if has_graph else [(word.head, word.deprel)]
        for number, arc in enumerate(arcs or [(None, None)]):
            *cells, misc = (
                word.later_rows[number - 1] if 0 < number <= len(word.later_rows) else own
            )
            rows.append(format_row(sentence, word.id, word.form, *cells, *arc, None, misc))
    return format_block(sentence, rows, sentence.comments)
