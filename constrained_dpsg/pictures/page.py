"""A self-contained HTML page of arc diagrams."""

from collections.abc import Iterable, Iterator
from html import escape

from constrained_dpsg.pictures.diagram import (
    ENHANCED,
    MISSED,
    UNSURE,
    UNSURE_BELOW,
    WRONG,
    Diagram,
    visible,
)
from constrained_dpsg.pictures.svg import COLOURS, to_svg
from constrained_dpsg.sentence import Sentence

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
body {{ font: 15px/1.4 system-ui, sans-serif; margin: 1.5em; color: #222; background: #fff }}
h1 {{ font-size: 1.2em }}
h2 {{ font-size: .85em; color: #546e7a; margin: 0 }}
section {{ border-top: 1px solid #ddd; padding: .7em 0; content-visibility: auto;
  contain-intrinsic-size: auto 260px }}
section p {{ margin: .2em 0; overflow-wrap: anywhere }}
section div {{ overflow-x: auto }}
header span, header label {{ margin-right: 1.5em }}
body:has(#only:checked) .same {{ display: none }}
</style>
<header>
<h1>{title}</h1>
<p>{legend}</p>
</header>
"""
_LEGEND = {
    UNSURE: f"dashed: confidence under {UNSURE_BELOW}",
    ENHANCED: "below: added by the graph",
}
_GOLD_LEGEND = {WRONG: "thick: not in the gold file", MISSED: "dotted: only in the gold file"}
_FILTER = '<label><input type="checkbox" id="only"> only sentences that differ</label>'


def to_page(
    title: str, shown: Iterable[tuple[Sentence, Diagram, str]], has_gold: bool
) -> Iterator[str]:
    """In parts. Each sentence comes with its diagram, and a note on how it differs, if it does."""
    entries = (_LEGEND | _GOLD_LEGEND if has_gold else _LEGEND).items()
    legend = " ".join(
        f'<span style="color: {COLOURS[kind]}">{text}</span>' for kind, text in entries
    )
    yield _HEAD.format(title=escape(visible(title)), legend=legend + _FILTER * has_gold)
    for number, (sentence, diagram, note) in enumerate(shown, 1):
        heading = " · ".join(filter(None, [sentence.comment("sent_id") or str(number), note]))
        text = sentence.text or " ".join(sentence.forms)
        yield (
            f'<section id="s{number}" class="{"differs" if note else "same"}">\n'
            f"<h2>{escape(visible(heading))}</h2>\n"
            f'<p dir="auto">{escape(visible(text))}</p>\n'
            f'<div tabindex="0" dir="{"rtl" if diagram.is_right_to_left else "ltr"}">'
            f"{to_svg(diagram)}</div>\n</section>\n"
        )
    yield "</html>\n"
