"""Pairing the words of two analyses of one text, by the rules of the CoNLL 2018 shared task."""

import os
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from constrained_dpsg.errors import InputError
from constrained_dpsg.sentence import Sentence, Word

_SPACES = re.compile("[ \u00a0\u1680\u2000-\u200a\u202f\u205f\u3000]")  # Unicode's category Zs
ROOT = -1
Span = tuple[int, int]


class Placed(NamedTuple):
    """A word, and the characters of its token."""

    word: Word
    start: int
    end: int
    is_part: bool  # of a multiword token
    sentence: Sentence
    base: int  # the index of the sentence's first word

    def index_of(self, position: int) -> int:
        return self.base + position - 1 if position else ROOT


class Corpus:
    """Sentences laid end to end over their characters, spaces left out."""

    def __init__(self, sentences: Iterable[Sentence]) -> None:
        self.words: list[Placed] = []
        self.tokens: list[Span] = []
        self.sentences: list[Span] = []
        surfaces, end = [], 0
        for sentence in sentences:
            if not isinstance(sentence, Sentence):
                raise InputError("expected sentences; for a file, pass read(path)")
            opening, base = end, len(self.words)
            ranges = {token.first: token for token in sentence.multiword_tokens}
            part_until = 0
            for word in sentence.words:
                if word.id > part_until:
                    token = ranges.get(word.id)
                    part_until = token.last if token else 0
                    surfaces.append(_SPACES.sub("", (token or word).form))
                    self.tokens.append((end, end := end + len(surfaces[-1])))
                self.words.append(Placed(word, *self.tokens[-1], part_until > 0, sentence, base))
            self.sentences += [(opening, end)] * bool(sentence.words)
        self.text = "".join(surfaces)

    def word_at(self, offset: int) -> Placed:
        index = bisect_right(self.words, offset, key=lambda placed: placed.end)
        return self.words[min(index, len(self.words) - 1)]

    def describe(self, offset: int) -> str:
        if offset >= len(self.text):
            return "nothing more"
        found = self.word_at(offset)
        return f"{found.word.form!r:.40} ({found.sentence.where(found.word)})"


def align(gold: Corpus, system: Corpus) -> dict[int, int]:
    """The gold word for each system word that has one, both as indices."""
    if gold.text != system.text:
        offset = len(os.path.commonprefix([gold.text, system.text]))
        raise InputError(
            f"the texts differ: the gold data has {gold.describe(offset)} "
            f"where the system has {system.describe(offset)}"
        )
    pairs: dict[int, int] = {}
    sides, at = (gold.words, system.words), [0, 0]
    while at[0] < len(gold.words) and at[1] < len(system.words):
        ours, theirs = gold.words[at[0]], system.words[at[1]]
        if ours.is_part or theirs.is_part:
            in_gold, in_system = _multiword_region(sides, at)
            forms = [
                [side[i].word.form.lower() for i in region]
                for side, region in zip(sides, (in_gold, in_system), strict=True)
            ]
            pairs.update((in_system[s], in_gold[g]) for g, s in _common_subsequence(*forms))
            at = [in_gold.stop, in_system.stop]
        elif (ours.start, ours.end) == (theirs.start, theirs.end):
            pairs[at[1]] = at[0]
            at = [at[0] + 1, at[1] + 1]
        else:
            at[ours.start > theirs.start] += 1
    return pairs


def _multiword_region(sides: Sequence[list[Placed]], at: list[int]) -> list[range]:
    """On each side, the words under a run of overlapping multiword tokens."""
    leader = 0 if sides[0][at[0]].is_part else 1
    token, other = sides[leader][at[leader]], sides[1 - leader][at[1 - leader]]
    starts = list(at)
    starts[1 - leader] += not other.is_part and other.start < token.start
    stops, end = list(starts), token.end
    while True:
        upcoming = {s: sides[s][stops[s]] for s in (0, 1) if stops[s] < len(sides[s])}
        if not any(w.start < end if w.is_part else w.end <= end for w in upcoming.values()):
            return list(map(range, starts, stops, strict=True))
        side, taken = min(upcoming.items(), key=lambda item: item[1].start)
        end = max(end, taken.end) if taken.is_part else end
        stops[side] += 1


def _common_subsequence(gold: list[str], system: list[str]) -> Iterator[tuple[int, int]]:
    @cache
    def longest(g: int, s: int) -> int:
        if g == len(gold) or s == len(system):
            return 0
        if gold[g] == system[s]:
            return 1 + longest(g + 1, s + 1)
        return max(longest(g + 1, s), longest(g, s + 1))

    g = s = 0
    while g < len(gold) and s < len(system):
        if gold[g] == system[s]:
            yield g, s
            g, s = g + 1, s + 1
        elif longest(g + 1, s) == longest(g, s):
            g += 1
        else:
            s += 1
