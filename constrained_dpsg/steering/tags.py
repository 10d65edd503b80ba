"""Between a model's tags ("ADP|ExtPos=ADV") and a word's UPOS and FEATS. Given cells always win."""

import numpy as np

from constrained_dpsg.arrays import Bools
from constrained_dpsg.encodings.decisions import UNKNOWN, Inventory
from constrained_dpsg.formats.attributes import attributes
from constrained_dpsg.sentence import Sentence, Word


def tag_of(word: Word, feature: str | None) -> str | None:
    value = attributes(word.feats).get(feature or "")
    return f"{word.upos}|{feature}={value}" if word.upos and value else word.upos


def with_tag(word: Word, inventory: Inventory, tag: int) -> tuple[str | None, str | None]:
    """The UPOS and FEATS that a word gets from a tag."""
    upos, _, feature = inventory.tags[tag].partition("|") if tag != UNKNOWN else ("", "", "")
    if word.upos and word.upos != upos:
        return word.upos, word.feats
    return upos or None, word.feats or feature or None


class TagMasks:
    """The tags that agree with each word's given cells."""

    def __init__(self, inventory: Inventory) -> None:
        self.parts = [tag.partition("|")[::2] for tag in inventory.tags]
        self._known: dict[tuple[str | None, str | None], Bools] = {}

    def __call__(self, sentence: Sentence) -> Bools:
        masks = [self._mask(word.upos, word.feats) for word in sentence.words]
        return np.array(masks, bool).reshape(len(masks), len(self.parts))

    def _mask(self, upos: str | None, feats: str | None) -> Bools:
        if (upos, feats) not in self._known:
            features = ["", *(feats or "").split("|")]
            same_upos = np.array([upos in (None, own) for own, _ in self.parts], bool)
            same_feature = np.array([not feats or own in features for _, own in self.parts], bool)
            # A tag that the model lacks stays on the word, whichever the model then picks.
            masks = (same_upos & same_feature, same_upos)
            self._known[upos, feats] = next((m for m in masks if m.any()), np.ones_like(same_upos))
        return self._known[upos, feats]
