"""An arc diagram in box-drawing characters: a word a line, so that any length and script fit."""

from collections import defaultdict

from constrained_dpsg.pictures.diagram import MISSED, UNSURE, WRONG, Diagram, Drawn, levels, visible
from constrained_dpsg.sentence import Arc

_UP, _DOWN, _LEFT, _RIGHT = 1, 2, 4, 8
_BOXES = " ╵╷│╴┘┐┤╶└┌├─┴┬┼"  # by the sum of the directions that a cell joins


def _label(drawn: Drawn) -> str:
    note = {UNSURE: f"? {drawn.confidence or 0:.2f}", WRONG: " ✗"}.get(drawn.kind, "")
    return visible(drawn.arc.label) + note


def to_terminal(diagram: Diagram) -> str:
    """One arc into each word is drawn. Its others follow it as text: `+head:label`, or `gold`."""
    first: dict[int, Drawn] = {}
    notes = defaultdict(list)
    for number, drawn in enumerate((*diagram.main, *diagram.further)):
        head, word, _ = drawn.arc
        if number < len(diagram.main) and word not in first and head != word:
            first[word] = drawn
        else:
            notes[word].append(f"{'gold ' if drawn.kind == MISSED else '+'}{head}:{_label(drawn)}")
    grid = _grid(list(first.values()), len(diagram.words))
    labels = {word: _label(drawn) for word, drawn in first.items()}
    tags = [visible(word.upos or "") for word in diagram.words]
    label_width, tag_width = (max(map(len, each), default=0) for each in (labels.values(), tags))
    lines = []
    for number, (own, tag) in enumerate(zip(diagram.words, tags, strict=True), 1):
        tip = "▶" if number in first else "─" if grid[number][0] & _RIGHT else " "
        cells = [
            "".join(_BOXES[cell] for cell in reversed(grid[number])) + tip,
            labels.get(number, "").ljust(label_width),
            str(number).rjust(len(str(len(tags)))),
            *[tag.ljust(tag_width)] * bool(tag_width),
            visible(own.form),
        ]
        lines.append("  ".join([" ".join(cells), *notes[number]]) + "\n")
    return "".join(lines)


def _grid(arcs: list[Drawn], length: int) -> list[list[int]]:
    """[1 + words][columns], from the words outwards. A head's arcs to one side share a column."""
    spans: dict[tuple[int, bool], Arc] = {}
    for drawn in sorted(arcs, key=lambda each: abs(each.arc.head - each.arc.dependent)):
        spans[drawn.arc.head, drawn.arc.head < drawn.arc.dependent] = drawn.arc
    columns = dict(zip(spans, levels(list(spans.values()), length, share_ends=False), strict=True))
    width = max(columns.values(), default=0) + 1
    grid = [[0] * width for _ in range(length + 1)]

    def reach(row: int, column: int) -> None:
        for cell in range(column):
            grid[row][cell] |= _RIGHT | _LEFT * (cell < column - 1)

    for (head, word, _), _, _ in arcs:
        column = columns[head, head < word] or width
        reach(word, column)
        if not head:
            grid[word][-1] |= _LEFT
            continue
        reach(head, column)
        for row in range(min(head, word), max(head, word)):
            grid[row][column - 1] |= _DOWN
            grid[row + 1][column - 1] |= _UP
    return grid
