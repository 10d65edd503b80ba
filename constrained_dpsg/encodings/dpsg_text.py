"""The paper's serializer and its inverse (section 3.1): `word [REL] PID [SPT] ...` as a string."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from urllib.parse import quote, unquote

from constrained_dpsg.errors import InputError
from constrained_dpsg.sentence import Arc

SEPARATOR = "[SPT]"
NO_RELATION = "[NO]"
NO_HEAD = "no"
OPEN, CLOSE = "[[", "]]"  # of the bracket tree; escaping keeps both out of words and relations
_NEEDS_ESCAPE = re.compile(r"[\s\[\]%\x00-\x1f\x7f]")


def escape(text: str) -> str:
    """Percent-encode spaces, controls, brackets and "%": text is one item, and never a token."""
    if not isinstance(text, str) or not text:
        raise InputError(f"a word or label must be a string that is not empty, not {text!r}")
    return _NEEDS_ESCAPE.sub(lambda match: quote(match[0]), text)


def relation_token(label: str) -> str:
    token = f"[{escape(label)}]"
    return f"[%{ord(label[0]):X}{label[1:]}]" if token in (SEPARATOR, NO_RELATION) else token


def serialize(forms: Sequence[str], arcs: Iterable[Arc]) -> str:
    """A further unit repeats its word, unless it would then read as the next word's."""
    by_word = defaultdict(list)
    for head, word, label in sorted(arcs):
        if head == word or not (0 <= head <= len(forms) and 1 <= word <= len(forms)):
            raise InputError(f"the arc {head}->{word} does not join two of {len(forms)} words")
        by_word[word].append(f"{relation_token(label)} {head or word} {SEPARATOR}")
    items = []
    for word, form in enumerate(forms, 1):
        for number, unit in enumerate(by_word[word] or [f"{NO_RELATION} {NO_HEAD} {SEPARATOR}"]):
            if number == 0 or word == len(forms) or forms[word] != form:
                items.append(escape(form))
            items.append(unit)
    return " ".join(items)


def deserialize(forms: Sequence[str], text: str) -> list[Arc]:
    """The arcs that `text` spells for these words. Whether they are legal is not checked."""
    units = [unit.split() for unit in text.split(SEPARATOR)]
    if not units[-1]:
        units.pop()
    arcs: list[Arc] = []
    word, isolated = 0, False
    for number, unit in enumerate(units, 1):
        fault = f"unit {number} ({' '.join(unit)!r:.60})"
        if len(unit) not in (2, 3) or not re.fullmatch(r"\[[^\[\]]+\]", unit[-2]):
            raise InputError(f"{fault} is not a word, a relation and a position")
        *named, relation, position = unit
        form = unquote(named[0]) if named else None
        if word < len(forms) and form == forms[word]:
            word += 1
        elif not word or form not in (None, forms[word - 1]):
            raise InputError(f"{fault} does not follow the order of the words")
        elif isolated or relation == NO_RELATION:
            raise InputError(f"{fault} gives word {word} both a head and none")
        isolated = relation == NO_RELATION
        if isolated and position == NO_HEAD:
            continue
        if isolated or not re.fullmatch("[1-9][0-9]{0,8}", position) or int(position) > len(forms):
            raise InputError(f"{fault} has no valid position")
        head = int(position)
        arcs.append(Arc(0 if head == word else head, word, unquote(relation[1:-1])))
    if word < len(forms):
        raise InputError(f"the sequence ends before word {word + 1}")
    return arcs
