"""An arc diagram as SVG, with no style sheet or script, so that it can stand in any page."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from html import escape
from itertools import accumulate

from constrained_dpsg.pictures.diagram import (
    ENHANCED,
    MISSED,
    PLAIN,
    UNSURE,
    WRONG,
    Diagram,
    Drawn,
    levels,
    visible,
)

COLOURS = {
    PLAIN: "#37474f",
    UNSURE: "#b26a00",
    ENHANCED: "#1565c0",
    WRONG: "#c62828",
    MISSED: "#2e7d32",
}
DASHES = {UNSURE: "5 3", MISSED: "2 3"}
_WORD_SIZE, _LABEL_SIZE = 15, 11
_CELL = 0.62  # of the font size: a monospace character's width
_STEP, _MARGIN, _GAP, _CORNER, _SLOT = 22, 14, 18, 6, 6
_WORD_ROW = 40


def _width(text: str, size: int) -> float:
    wide = (unicodedata.east_asian_width(character) in "WF" for character in text)
    return sum(1 + each for each in wide) * size * _CELL


def _label(drawn: Drawn) -> str:
    figure = f" {drawn.confidence:.2f}" if drawn.kind == UNSURE else ""
    return visible(drawn.arc.label) + figure


def _text(x: float, y: float, text: str, size: int, colour: str, more: str = "") -> str:
    place = f'x="{x:.0f}" y="{y:.0f}"'
    return f'<text {place} font-size="{size}" fill="{colour}"{more}>{escape(text)}</text>'


def to_svg(diagram: Diagram) -> str:
    """The main arcs go above the words, and the further ones below."""
    words, sides = diagram.words, (diagram.main, diagram.further)
    widths = [
        max(_width(visible(w.form), _WORD_SIZE), _width(visible(w.upos or ""), _LABEL_SIZE)) + _GAP
        for w in words
    ]
    for drawn in (*diagram.main, *diagram.further):  # a label stands beside its dependent
        head, dependent, _ = drawn.arc
        room = _width(_label(drawn), _LABEL_SIZE) + 2 * _GAP
        for node in (dependent, head) if abs(head - dependent) == 1 and head else (dependent,):
            widths[node - 1] = max(widths[node - 1], room)
    total = sum(widths) + 2 * _MARGIN
    centres = [_MARGIN + end - own / 2 for end, own in zip(accumulate(widths), widths, strict=True)]
    is_mirrored = diagram.is_right_to_left
    centres = [0, *(total - x if is_mirrored else x for x in centres)]
    heights = [levels([drawn.arc for drawn in side], len(words)) for side in sides]
    above, below = (_STEP * (max(own, default=0) + own.count(0)) for own in heights)
    top = _MARGIN + above
    parts = [
        *_arcs(diagram.main, heights[0], centres, top, -1),
        *_arcs(diagram.further, heights[1], centres, top + _WORD_ROW, 1),
    ]
    for word, x in zip(words, centres[1:], strict=True):
        form = _text(
            x, top + 17, visible(word.form), _WORD_SIZE, "#000", ' direction="rtl"' * is_mirrored
        )
        parts += [form, _text(x, top + 33, visible(word.upos or ""), _LABEL_SIZE, "#607d8b")]
    width, height = round(total), top + _WORD_ROW + below + _MARGIN
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="monospace" text-anchor="middle" role="img" '
        'direction="ltr" '
        f'aria-label="A dependency parse"><rect width="100%" height="100%" fill="#fff"/>\n'
        + "\n".join(parts)
        + "\n</svg>\n"
    )


def _arcs(
    side: Sequence[Drawn], heights: Sequence[int], centres: Sequence[float], base: int, way: int
) -> Iterator[str]:
    """`way` is -1 above the words and 1 below."""
    ends = _ends(side, heights, centres)
    root_level, labels = max(heights, default=0), []
    for index, (drawn, level) in enumerate(zip(side, heights, strict=True)):
        colour, x, label = COLOURS[drawn.kind], ends[index, 1], _label(drawn)
        root_level += not level
        y, middle = base + way * _STEP * (level or root_level), x
        path = f"M{x:.0f} {y}V{base}"
        if level:
            start = ends[index, 0]
            turn, near = _CORNER if x > start else -_CORNER, y - way * _CORNER
            path = f"M{start:.0f} {base}V{near}q0 {way * _CORNER} {turn} {way * _CORNER}"
            path += f"H{x - turn:.0f}q{turn} 0 {turn} {-way * _CORNER}V{base}"
            reach = min(abs(x - start) / 2, _width(label, _LABEL_SIZE) / 2 + 2 * _GAP)
            middle = x - reach if x > start else x + reach
        dashes = f' stroke-dasharray="{DASHES[drawn.kind]}"' if drawn.kind in DASHES else ""
        weight = 2 if drawn.kind == WRONG else 1
        yield (
            f'<g class="{drawn.kind}"><path d="{path}" fill="none" stroke="{colour}" '
            f'stroke-width="{weight}"{dashes}/>'
            f'<path d="M{x:.0f} {base}l-3 {way * 7}h6z" fill="{colour}"/></g>'
        )
        halo = ' stroke="#fff" stroke-width="6" stroke-linejoin="round" paint-order="stroke"'
        labels.append(_text(middle, y + 4, label, _LABEL_SIZE, colour, halo))
    yield from labels  # over every line


def _ends(
    side: Sequence[Drawn], heights: Sequence[int], centres: Sequence[float]
) -> dict[tuple[int, int], float]:
    """The x of each arc's head (0) and dependent (1), spread so that nested arcs do not cross."""
    at_node = defaultdict(list)
    for index, (drawn, level) in enumerate(zip(side, heights, strict=True)):
        head, word, _ = drawn.arc
        for end, node, other in ((0, head, word), (1, word, head)):
            lean = 0 if not level else -1 if centres[other] < centres[node] else 1
            at_node[node].append((lean, -lean * level, index, end))
    ends = {}
    for node, own in at_node.items():
        spacing = min(_SLOT, 2 * _GAP / len(own))
        for slot, (_, _, index, end) in enumerate(sorted(own)):
            ends[index, end] = centres[node] + spacing * (slot - (len(own) - 1) / 2)
    return ends
