"""Lemmas, XPOS and features as classes: a word's targets in training, and its cells from scores."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import regex

from constrained_dpsg.arrays import Bools, Floats, Ints
from constrained_dpsg.encodings.decisions import UNKNOWN
from constrained_dpsg.encodings.pieces import PieceSplitter
from constrained_dpsg.formats.attributes import without
from constrained_dpsg.models.lemmas import CASINGS, Edits, learn_edits
from constrained_dpsg.sentence import FEATS, LEMMA, XPOS, Sentence, Word
from constrained_dpsg.steering.rules import Rules

CASING = "casing"
_NO_FEATURES = "_"
_IMPOSSIBLE = -1e4
# In nats, for a lemma that the subword vocabulary has whole: "make" is one, and "mak" is not.
_KNOWN_WORD_BONUS = 2.0
# For one that the training data has. Only in parsing: in training every right lemma would get it.
_KNOWN_LEMMA_BONUS = 3.0
_INFLECTED = ("ADJ", "ADV", "NOUN", "VERB")
_LETTERS = regex.compile(r"[\p{L}\p{M}]+")
_LONGEST_FEATURELESS = 10  # words: a longer sentence with no features has not been given any


def _features(word: Word, rules: Rules | None) -> str:
    """Without the feature that is chosen as part of the tag."""
    return without(word.feats, (rules and rules.tag_feature) or "") or _NO_FEATURES


def filled_columns(sentences: Iterable[Sentence], rules: Rules | None) -> list[str]:
    """Features that the rules alone call for do not count as annotation."""
    words = [word for sentence in sentences for word in sentence.words]
    implied = {_NO_FEATURES, *(rules.head_features.values() if rules else ())}
    filled = {
        LEMMA: any(word.lemma for word in words),
        XPOS: any(word.xpos for word in words),
        FEATS: any(word.feats and _features(word, rules) not in implied for word in words),
    }
    return [name for name, is_filled in filled.items() if is_filled]


def learn_classes(name: str, sentences: Iterable[Sentence], rules: Rules | None) -> list[str]:
    words = (word for sentence in sentences for word in sentence.words)
    if name == LEMMA:
        return learn_edits((word.form, word.lemma) for word in words if word.lemma)
    if name == XPOS:
        return sorted({word.xpos for word in words if word.xpos})
    return sorted({_NO_FEATURES, *(_features(word, rules) for word in words)})


def learn_cells_by_tag(
    names: Collection[str],
    sentences: Iterable[Sentence],
    rules: Rules | None,
    known: Mapping[str, Mapping[str, Sequence[str]]],
) -> dict[str, dict[str, list[str]]]:
    """For XPOS and features, the classes that each UPOS has had, here or in `known`."""
    seen = {(name, tag, c) for name in known for tag, own in known[name].items() for c in own}
    for word in (word for sentence in sentences for word in sentence.words if word.upos):
        cells = {XPOS: word.xpos, FEATS: _features(word, rules)}
        seen |= {(name, word.upos or "", cell) for name, cell in cells.items() if cell}
    found: dict[str, dict[str, list[str]]] = {}
    for name, tag, cell in sorted(each for each in seen if each[0] in names):
        found.setdefault(name, {}).setdefault(tag, []).append(cell)
    return found


def ordinary_lemmas(sentences: Iterable[Sentence]) -> set[str]:
    """In small letters. Names, numbers and addresses are not to be saved with a model."""
    words = (word for sentence in sentences for word in sentence.words)
    lemmas = {word.lemma.lower() for word in words if word.lemma and word.upos in _INFLECTED}
    return set(filter(_LETTERS.fullmatch, lemmas))


def choice_sizes(classes: Mapping[str, Sequence[str]]) -> dict[str, int]:
    """The choices that a model makes for each word, and how many options each has."""
    sizes = {name: len(own) for name, own in classes.items()}
    return sizes | ({CASING: len(CASINGS)} if LEMMA in classes else {})


class Columns:
    def __init__(
        self, classes: Mapping[str, Sequence[str]], lemmas: Iterable[str], splitter: PieceSplitter
    ) -> None:
        self.classes, self.lemmas, self.splitter = classes, set(lemmas), splitter
        self._index = {name: {c: i for i, c in enumerate(own)} for name, own in classes.items()}
        self._edits = Edits(classes.get(LEMMA) or learn_edits([]))
        self._edit_priors = lru_cache(maxsize=50_000)(self._find_edit_priors)
        self._lemma_choices = lru_cache(maxsize=200_000)(self._edits.choices)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.classes, self.lemmas, self.splitter)

    def targets(
        self, sentence: Sentence, annotated: Collection[str], rules: Rules | None
    ) -> dict[str, list[int]]:
        """For each choice, each word's right option, or UNKNOWN."""
        words = sentence.words
        targets = {name: [UNKNOWN] * len(words) for name in choice_sizes(self.classes)}
        is_short = len(words) <= _LONGEST_FEATURELESS
        has_features = is_short or FEATS in filled_columns([sentence], rules)
        for at, word in enumerate(words):
            if LEMMA in annotated and word.lemma:
                targets[LEMMA][at], targets[CASING][at] = self._lemma_choices(word.form, word.lemma)
            if XPOS in annotated and word.xpos:
                targets[XPOS][at] = self._index[XPOS].get(word.xpos, UNKNOWN)
            if FEATS in annotated and has_features and (word.upos or word.feats):
                targets[FEATS][at] = self._index[FEATS].get(_features(word, rules), UNKNOWN)
        return targets

    def edit_priors(self, forms: Sequence[str], in_training: bool = False) -> Floats:
        """[words, edits], to add to the logits: rules out the edits that do not fit a form."""
        weights = np.array([_KNOWN_WORD_BONUS, 0 if in_training else _KNOWN_LEMMA_BONUS])
        edits, known = zip(*map(self._edit_priors, forms), strict=True)
        priors = np.full((len(forms), len(self.classes[LEMMA])), _IMPOSSIBLE, np.float32)
        rows = np.repeat(np.arange(len(forms)), [len(own) for own in edits])
        priors[rows, np.concatenate(edits)] = np.concatenate(known) @ weights
        return priors

    def _find_edit_priors(self, form: str) -> tuple[Ints, Bools]:
        """The edits that fit; and for each, whether its result is a piece, and a known lemma."""
        edits = list(self._edits.candidates(form))
        results = (self._edits.edited(form, edit).lower() for edit in edits)
        known = [(self.splitter.has_whole(each), each in self.lemmas) for each in results]
        return np.array(edits), np.array(known)

    def cells(self, name: str, forms: Sequence[str], logits: Mapping[str, Floats]) -> list[str]:
        """Each word's best cell in one column; "" for no features."""
        if name == LEMMA:
            # NaN would win the argmax, and could choose an edit that does not fit.
            own = np.nan_to_num(logits[LEMMA]).clip(_IMPOSSIBLE / 4, -_IMPOSSIBLE / 4)
            edits = (own + self.edit_priors(forms)).argmax(1).tolist()
            casings = logits[CASING].argmax(1).tolist()
            return list(map(self._edits.lemma, forms, edits, casings, strict=True))
        chosen = (self.classes[name][index] for index in logits[name].argmax(1).tolist())
        return ["" if cell == _NO_FEATURES else cell for cell in chosen]
