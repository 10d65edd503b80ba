"""One sentence's formation grammar, as Lark or EBNF text that other tools can load."""

import json
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from constrained_dpsg.encodings import dpsg_text
from constrained_dpsg.encodings.decisions import Inventory
from constrained_dpsg.encodings.notation import Notation, Tokens
from constrained_dpsg.encodings.serializations import serialization_named
from constrained_dpsg.errors import InputError
from constrained_dpsg.sentence import Sentence

SYNTAXES = {"lark": ("start", ":"), "ebnf": ("root", " ::=")}


class Items(NamedTuple):
    """The strings that a sentence's parses are made of."""

    words: Sequence[str]
    relations: Sequence[str]
    positions: Sequence[str]  # one more than the words, for the Prüfer sequence's virtual node
    separator: str = dpsg_text.SEPARATOR
    isolated: str = f"{dpsg_text.NO_RELATION} {dpsg_text.NO_HEAD}"
    brackets: Sequence[str] = (dpsg_text.OPEN, dpsg_text.CLOSE)
    gap: str = " "


def formation_grammar(
    words: Sequence[str] | Sentence,
    labels: Iterable[str],
    *,
    encoding: str = "dpsg",
    graph: bool = False,
    syntax: str = "lark",
) -> str:
    """The grammar of the well-formed strings for these words. `syntax` is "lark" or "ebnf".

    With `graph`, a word may have several heads or none.
    """
    if isinstance(words, str) or isinstance(labels, str):
        raise InputError("the words, and the labels, must be a list and not a string")
    sentence = words if isinstance(words, Sentence) else Sentence.from_words(words)
    sentence.require_parsable()
    names = sorted(set(labels))
    if not sentence.words or not names or not all(names):
        raise InputError("a grammar needs at least one word and one label, none of them empty")
    if syntax not in SYNTAXES:
        raise InputError(f"unknown syntax {syntax!r}; choose from {', '.join(SYNTAXES)}")
    serialization_named(encoding).encoding(Inventory(names, names), graph)
    items = Items(
        [dpsg_text.escape(form) for form in sentence.forms],
        [dpsg_text.relation_token(label) for label in names],
        [str(position) for position in range(1, len(sentence) + 2)],
    )
    return _grammar(items, encoding, graph, syntax)


def token_items(notation: Notation, spell: Callable[[Tokens], str]) -> Items:
    table = notation.table
    return Items(
        [spell(word) for word in notation.words],
        [spell(relation) for relation in table.relations],
        [spell(table.position(number)) for number in range(1, len(notation.words) + 2)],
        spell(table.separator),
        spell(table.isolated),
        [spell(bracket) for bracket in table.brackets],
        gap="",
    )


def token_grammar(notation: Notation, spell: Callable[[Tokens], str], syntax: str) -> str:
    """The same grammar for a model's own tokens, each run of which `spell` makes a string."""
    encoding = notation.encoding
    return _grammar(token_items(notation, spell), encoding.name, encoding.stops, syntax)


def _grammar(items: Items, encoding: str, graph: bool, syntax: str) -> str:
    rules = {"dpsg": _dpsg, "prufer": _prufer, "bracket-tree": _bracket_tree}[encoding]
    first, others = rules(items, graph)
    others["relation"] = _any(items.relations)
    start, defines = SYNTAXES[syntax]
    return "".join(f"{name}{defines} {body}\n" for name, body in {start: first, **others}.items())


def _literal(items: Items, *parts: str) -> str:
    return json.dumps(items.gap.join(parts), ensure_ascii=False)


def _any(texts: Iterable[str]) -> str:
    return " | ".join(json.dumps(text, ensure_ascii=False) for text in texts)


def _sequence(items: Items, parts: Iterable[str]) -> str:
    return (f' "{items.gap}" ' if items.gap else " ").join(parts)


def _more(items: Items, body: str) -> str:
    return f"({_sequence(items, ['', body]).strip()})*"


def _named_node(items: Items) -> str:
    """Any word with its own position, around any relation."""
    return " | ".join(
        _sequence(items, [_literal(items, word), "relation", _literal(items, position)])
        for word, position in zip(items.words, items.positions, strict=False)
    )


def _dpsg(items: Items, graph: bool) -> tuple[str, dict[str, str]]:
    rules = {}
    for number, word in enumerate(items.words, 1):
        own, arcs = _literal(items, word), "arc"
        if graph:
            following = items.words[number] if number < len(items.words) else None
            if items.gap:  # text may leave the word out; a model's tokens have one spelling
                repeated = "" if word == following else f'({own} "{items.gap}")? '
            else:
                repeated = "" if following and word.startswith(following) else f"{own} "
            isolated = _literal(items, items.isolated, items.separator)
            arcs = f"({isolated} | arc {_more(items, repeated + 'arc')})"
        rules[f"word{number}"] = _sequence(items, [own, arcs])
    first = _sequence(items, rules)
    rules["arc"] = _sequence(items, ["relation", "position", _literal(items, items.separator)])
    return first, rules | {"position": _any(items.positions[:-1])}


def _prufer(items: Items, _: bool) -> tuple[str, dict[str, str]]:
    last = ["relation", _literal(items, items.positions[-1], items.separator)]
    unit = _sequence(items, ["head", _literal(items, items.separator)])
    first = _sequence(items, ["unit"] * (len(items.words) - 1) + last)
    return first, {"unit": unit, "head": _named_node(items)}


def _bracket_tree(items: Items, _: bool) -> tuple[str, dict[str, str]]:
    opening, closing = (_literal(items, bracket) for bracket in items.brackets)
    node = _sequence(items, ["word", f"{opening} {_more(items, 'node')}", closing])
    return "node", {"node": node, "word": _named_node(items)}
