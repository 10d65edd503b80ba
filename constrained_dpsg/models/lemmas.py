"""A lemma as two choices: an edit of the form, and a way to write its capitals."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from difflib import SequenceMatcher

from constrained_dpsg.encodings.decisions import UNKNOWN

CASINGS: tuple[Callable[[str], str], ...] = (str.lower, str, str.capitalize, str.upper)
_BETWEEN = "\t"  # no form or lemma holds one
_UNCHANGED = _BETWEEN * 3
_SHORTEST_STEM = 2


def _lowered(text: str) -> str:
    """Of the same length, which `lower` alone is not for "İ"."""
    lowered = text.lower()
    return lowered if len(lowered) == len(text) else "".join(c.lower()[0] for c in text)


def _affix_edit(form: str, lemma: str) -> str | None:
    """The old and new prefix and the old and new suffix, around the longest common stem."""
    if form == lemma:
        return _UNCHANGED
    at, to, size = SequenceMatcher(None, form, lemma, autojunk=False).find_longest_match()
    parts = form[:at], lemma[:to], form[at + size :], lemma[to + size :]
    return _BETWEEN.join(parts) if size >= _SHORTEST_STEM else None


def learn_edits(pairs: Iterable[tuple[str, str]]) -> list[str]:
    """An edit that only one form needs, such as a typo's, is tied to that whole form."""
    users: dict[str | None, set[tuple[str, str]]] = defaultdict(set)
    for form, lemma in {(_lowered(form), _lowered(lemma)) for form, lemma in set(pairs)}:
        users[_affix_edit(form, lemma)].add((form, lemma))
    edits = {_UNCHANGED}
    for edit, own in users.items():
        is_general = edit == _UNCHANGED or len(own) > 1
        edits.update([edit] if edit and is_general else map(_BETWEEN.join, own))
    return sorted(edits)


class Edits:
    """A model's edits, known by their index. They match a form whatever its capitals."""

    def __init__(self, edits: Sequence[str]) -> None:
        self._index = {edit: index for index, edit in enumerate(edits)}
        self._parts = [edit.split(_BETWEEN) for edit in edits]
        self._by_form: dict[str, list[int]] = defaultdict(list)
        self._by_suffix: dict[str, list[int]] = defaultdict(list)
        for index, parts in enumerate(self._parts):
            table = self._by_form[parts[0]] if len(parts) == 2 else self._by_suffix[parts[2]]
            table.append(index)
        self._longest_suffix = max(map(len, self._by_suffix))

    def candidates(self, form: str) -> Iterator[int]:
        """The edits that apply. The one that changes nothing always does."""
        form = _lowered(form)
        yield from self._by_form.get(form, ())
        for size in range(min(len(form) - 1, self._longest_suffix) + 1):
            for index in self._by_suffix.get(form[len(form) - size :], ()):
                prefix = self._parts[index][0]
                if form.startswith(prefix) and len(prefix) + size < len(form):
                    yield index

    def edited(self, form: str, edit: int) -> str:
        parts = self._parts[edit]
        if len(parts) == 2:
            return parts[1]
        return parts[1] + form[len(parts[0]) : len(form) - len(parts[2])] + parts[3]

    def lemma(self, form: str, edit: int, casing: int) -> str:
        return CASINGS[casing](self.edited(form, edit)).strip() or form

    def choices(self, form: str, lemma: str) -> tuple[int, int]:
        """The edit and the casing that make this lemma, or UNKNOWN."""
        pair = _lowered(form), _lowered(lemma)
        edit = self._index.get(_affix_edit(*pair) or "")
        if edit is None and (edit := self._index.get(_BETWEEN.join(pair))) is None:
            return UNKNOWN, UNKNOWN
        edited = self.edited(form, edit)
        fitting = (number for number, write in enumerate(CASINGS) if write(edited) == lemma)
        return edit, next(fitting, UNKNOWN)
