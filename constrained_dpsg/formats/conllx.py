"""CoNLL-X, as PTB conversions and CODT use it: a tree in ten columns, or the first eight."""

from collections.abc import Iterable, Iterator

from constrained_dpsg.formats.attributes import attributes
from constrained_dpsg.formats.columns import (
    BLANK,
    Block,
    format_block,
    format_row,
    is_number,
    read_blocks,
    value,
)
from constrained_dpsg.sentence import Sentence, Word

_PROJECTIVE = ("PHead", "PDeprel")  # the last two columns, which MISC keeps under these names


def read(lines: Iterable[str], source: str = "<conllx>", first_line: int = 1) -> Iterator[Sentence]:
    """CPOSTAG becomes UPOS, and POSTAG becomes XPOS."""
    return map(_read_sentence, read_blocks(lines, source, first_line))


def _read_sentence(block: Block) -> Sentence:
    sentence = block.sentence()
    width = 8 if len(block.rows[0][1]) == 8 else 10
    for line, cells in block.rows:
        block.require_cells(line, cells, width, "CoNLL-X")
        block.require_next_id(line, cells[0], len(sentence))
        _, form, lemma, upos, xpos, feats, head, deprel, *projective = cells
        if projective not in ([], [BLANK, BLANK]) and not is_number(projective[0]):
            raise block.error(line, "columns 9 and 10 are not a head and its label; CoNLL-U?")
        word = Word(len(sentence) + 1, form, value(lemma), value(upos), value(xpos), value(feats))
        word.head = None if head == BLANK else block.head(line, head)
        kept = zip(_PROJECTIVE, projective, strict=False)
        word.misc = "|".join(f"{name}={cell}" for name, cell in kept if cell != BLANK) or None
        word.deprel, word.line = value(deprel), line
        sentence.words.append(word)
    return sentence


def format_sentence(sentence: Sentence) -> str:
    """Writes the tree. The format has no comments, ranges, graph or MISC."""
    rows = []
    for w in sentence.words:
        cells = (w.id, w.form, w.lemma, w.upos, w.xpos, w.feats, w.head, w.deprel)
        rows.append(format_row(sentence, *cells, *map(attributes(w.misc).get, _PROJECTIVE)))
    return format_block(sentence, rows, [])
