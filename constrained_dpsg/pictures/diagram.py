"""What a picture shows, whatever draws it: which arcs, on which side, how high and how marked."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from constrained_dpsg.errors import InputError
from constrained_dpsg.formats.attributes import attributes
from constrained_dpsg.formats.confidence import CONFIDENCE
from constrained_dpsg.sentence import Arc, Sentence, Word

UNSURE_BELOW = 0.8
PLAIN, UNSURE, ENHANCED, WRONG, MISSED = "plain", "unsure", "enhanced", "wrong", "missed"
# Controls, which XML forbids or a terminal obeys, and marks that would reorder what follows.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


class Drawn(NamedTuple):
    arc: Arc
    kind: str
    confidence: float | None = None


class Diagram(NamedTuple):
    words: Sequence[Word]
    main: list[Drawn]  # the tree, or the graph where there is none
    further: list[Drawn]  # what the graph adds to the tree, and gold arcs that were missed

    @property
    def is_right_to_left(self) -> bool:
        kinds = [unicodedata.bidirectional(each) for word in self.words for each in word.form]
        return kinds.count("R") + kinds.count("AL") > kinds.count("L")

    @property
    def differences(self) -> int:
        """The words whose arcs are not the gold ones."""
        arcs = (*self.main, *self.further)
        return len({each.arc.dependent for each in arcs if each.kind in (WRONG, MISSED)})


def visible(text: str) -> str:
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def diagram(sentence: Sentence, gold: Sentence | None = None) -> Diagram:
    """A layer is compared only if both sentences have it, or if `sentence` has no arcs at all."""
    if gold is not None and gold.forms != sentence.forms:
        raise InputError(f"{sentence.where()} and {gold.where()} differ in their words")
    for each in filter(None, (sentence, gold)):
        for head, word, _ in (*each.tree, *each.enhanced):
            if not 0 <= head <= len(each):
                raise InputError(
                    f"{each.where()}: word {word} has the head {head}, which is no word"
                )
    wrong, missed = set[Arc](), set[Arc]()
    if gold is not None:
        for ours, theirs in ((sentence.tree, gold.tree), (sentence.enhanced, gold.enhanced)):
            if theirs and (ours or not sentence.arcs):
                wrong |= {*ours} - {*theirs}
                missed |= {*theirs} - {*ours}
    main = []
    for arc in sentence.arcs:
        confidence = _confidence(sentence.words[arc.dependent - 1])
        is_unsure = confidence is not None and confidence < UNSURE_BELOW
        kind = WRONG if arc in wrong else UNSURE if is_unsure else PLAIN
        main.append(Drawn(arc, kind, confidence))
    added = sorted({*sentence.enhanced} - {*sentence.arcs})
    further = [Drawn(arc, WRONG if arc in wrong else ENHANCED) for arc in added]
    return Diagram(sentence.words, main, further + [Drawn(arc, MISSED) for arc in sorted(missed)])


def _confidence(word: Word) -> float | None:
    with suppress(ValueError):
        marked = attributes(word.misc).get(CONFIDENCE)
        return float(marked) if marked and word.confidence is None else word.confidence
    return None


def levels(arcs: Sequence[Arc], length: int, share_ends: bool = True) -> list[int]:
    """Each arc's level from 1, above the shorter arcs that it overlaps; 0 for one from the root."""
    heights, found = [0] * (length + 2), [0] * len(arcs)
    for index in sorted(range(len(arcs)), key=lambda i: abs(arcs[i].head - arcs[i].dependent)):
        start, end = sorted(arcs[index][:2])
        if start:
            end = max(end + (not share_ends), start + 1)
            found[index] = 1 + max(heights[start:end])
            heights[start:end] = [found[index]] * (end - start)
    return found
