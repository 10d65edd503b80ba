"""CoNLL-U, streamed in and out. Cells are kept as written, so a clean file comes back the same."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from constrained_dpsg.formats.columns import (
    BLANK,
    Block,
    format_block,
    format_row,
    is_number,
    read_blocks,
    value,
)
from constrained_dpsg.sentence import EmptyNode, MultiwordToken, Sentence, Word

_RANGE = re.compile(r"([0-9]{1,9})-([0-9]{1,9})")
_EMPTY_NODE = re.compile(r"(0|[1-9][0-9]{0,8})\.[1-9][0-9]{0,8}")


def read(lines: Iterable[str], source: str = "<conllu>", first_line: int = 1) -> Iterator[Sentence]:
    """Heads need not make a tree: `structures.checks` judges that."""
    return map(_read_sentence, read_blocks(lines, source, first_line))


def _read_sentence(block: Block) -> Sentence:
    sentence = block.sentence()
    words, tokens = sentence.words, sentence.multiword_tokens
    range_line = block.line
    for line, cells in block.rows:
        block.require_cells(line, cells, 10, "CoNLL-U")
        id_, form, lemma, upos, xpos, feats, head, deprel, deps, misc = cells
        if "-" in id_ and (span := _RANGE.fullmatch(id_)):
            first, last, range_line = int(span[1]), int(span[2]), line
            if first != len(words) + 1 or last < first or (tokens and tokens[-1].last >= first):
                raise block.error(line, f"the range {id_} does not span the words that follow it")
            tokens.append(MultiwordToken(first, last, form, value(misc), tuple(cells[2:9])))
        elif "." in id_ and _EMPTY_NODE.fullmatch(id_):
            node = EmptyNode(id_, _read_deps(block, line, deps), tuple(cells))
            if node.after != len(words):
                raise block.error(line, f"the empty node {id_} must follow word {node.after}")
            sentence.empty_nodes.append(node)
        else:
            block.require_next_id(line, id_, len(words))
            words.append(
                Word(
                    len(words) + 1,
                    form,
                    value(lemma),
                    value(upos),
                    value(xpos),
                    value(feats),
                    None if head == BLANK else block.head(line, head),
                    value(deprel),
                    _read_deps(block, line, deps),
                    value(misc),
                    line=line,
                )
            )
    if tokens and tokens[-1].last > len(words):
        raise block.error(range_line, "the range runs past the sentence's last word")
    if not words:
        raise block.error(block.line, "a sentence with no words")
    return sentence


def _read_deps(block: Block, line: int, cell: str) -> tuple[tuple[int | str, str], ...]:
    if cell == BLANK:
        return ()
    deps: list[tuple[int | str, str]] = []
    for item in cell.split("|"):
        head, _, label = item.partition(":")
        if label and is_number(head):
            deps.append((int(head), label))
        elif label and _EMPTY_NODE.fullmatch(head):
            deps.append((head, label))
        else:
            raise block.error(line, f"the DEPS item {item!r:.30} is not head:label")
    return tuple(deps)


def format_sentence(sentence: Sentence) -> str:
    before: dict[int, list[str]] = defaultdict(list)
    for node in sentence.empty_nodes:
        before[node.after + 1].append(format_row(sentence, *node.cells))
    for token in sentence.multiword_tokens:
        span = f"{token.first}-{token.last}"
        row = format_row(sentence, span, token.form, *token.annotation, token.misc)
        before[token.first].append(row)
    rows = []
    for w in sentence.words:
        deps = "|".join(f"{head}:{label}" for head, label in w.deps)
        cells = (w.id, w.form, w.lemma, w.upos, w.xpos, w.feats, w.head, w.deprel, deps, w.misc)
        rows += [*before.get(w.id, ()), format_row(sentence, *cells)]
    return format_block(sentence, rows + before[len(sentence) + 1], sentence.comments)
