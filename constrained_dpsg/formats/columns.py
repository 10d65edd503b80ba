"""What the tabular formats share: blocks of comment lines and rows of cells."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from constrained_dpsg.errors import InputError
from constrained_dpsg.formats.files import BOM
from constrained_dpsg.sentence import Sentence

BLANK = "_"


@dataclass(slots=True)
class Block:
    """One sentence's lines."""

    source: str
    line: int
    comments: list[str] = field(default_factory=list)
    rows: list[tuple[int, list[str]]] = field(default_factory=list)  # (line number, cells)

    def error(self, line: int, message: str) -> InputError:
        return InputError(f"{self.source}:{line}: {message}")

    def sentence(self) -> Sentence:
        return Sentence(comments=self.comments, source=self.source, line=self.line)

    def require_cells(self, line: int, cells: list[str], expected: int, format_name: str) -> None:
        if len(cells) != expected:
            raise self.error(
                line,
                f"found {len(cells)} columns where {format_name} has {expected}, split by tabs",
            )
        if "" in cells:
            raise self.error(line, f"column {cells.index('') + 1} is empty; write _ for no value")

    def require_next_id(self, line: int, cell: str, words_so_far: int) -> None:
        if cell != str(words_so_far + 1):
            hint = "; is a blank line missing before it?" if cell == "1" else ""
            raise self.error(line, f"found ID {cell!r:.20}, expected {words_so_far + 1}{hint}")

    def head(self, line: int, cell: str) -> int:
        if not is_number(cell):
            raise self.error(line, f"the head {cell!r:.20} is not a word's number")
        return int(cell)


def read_blocks(lines: Iterable[str], source: str, first_line: int = 1) -> Iterator[Block]:
    block = None
    for number, raw in enumerate(lines, first_line):
        line = raw.rstrip("\r\n").removeprefix(BOM)
        if not line.strip():
            # Comments with no words yet belong to the sentence that follows.
            if block and block.rows:
                yield block
                block = None
            continue
        block = block or Block(source, number)
        if not line.lstrip().startswith("#"):
            block.rows.append((number, _split_cells(line)))
        elif block.rows:
            raise block.error(number, "a comment inside a sentence; is a blank line missing?")
        else:
            block.comments.append(line.lstrip())
    if block and not block.rows:
        raise block.error(block.line, "comments with no sentence after them")
    if block:
        yield block


def _split_cells(line: str) -> list[str]:
    line = line.strip(" \t")
    if "\t" not in line:
        return [cell for cell in line.split(" ") if cell]
    cells = line.split("\t")
    if " \t" in line or "\t " in line:
        return [cell.strip(" ") for cell in cells]
    return cells


def is_number(cell: str) -> bool:
    return cell.isascii() and cell.isdigit() and len(cell) < 10


def value(cell: str) -> str | None:
    return None if cell == BLANK else cell


def format_row(sentence: Sentence, *values: object) -> str:
    cells = [BLANK if item is None or item == "" else str(item) for item in values]
    row = "\t".join(cells)
    if row.count("\t") >= len(cells) or "\n" in row or "\r" in row:
        raise InputError(f"{sentence.where()}: a cell of word {cells[0]} holds a tab or line break")
    return row


def format_block(sentence: Sentence, rows: list[str], comments: list[str]) -> str:
    """No format can hold a sentence without words, so that one takes no lines."""
    sentence.require_writable()
    for comment in comments:
        if not comment.startswith("#") or "\n" in comment or "\r" in comment:
            raise InputError(f"{sentence.where()}: a comment must be one line that starts with #")
    return "\n".join([*comments, *rows, "", ""]) if rows else ""
