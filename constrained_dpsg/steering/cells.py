"""A sentence's cells before and after a parse: what is cleared, and what is filled in."""

import math
import zlib
from collections.abc import Sequence

from constrained_dpsg.encodings.decisions import UNKNOWN, Inventory, Unit
from constrained_dpsg.formats.attributes import attributes, without
from constrained_dpsg.formats.confidence import remove_marks
from constrained_dpsg.sentence import FAULT, RAW_OUTPUT, Sentence, Word
from constrained_dpsg.steering.constraints import Constraints
from constrained_dpsg.steering.rules import Rules, main_type
from constrained_dpsg.steering.tags import with_tag


def ready_to_parse(
    given: Sentence, constraints: Constraints, retag: bool, decides_tags: bool
) -> Sentence:
    """A copy with the pinned tags, and without what an earlier parse left in it."""
    sentence = given.copy()
    remove_marks(sentence)
    sentence.drop_comments(FAULT, RAW_OUTPUT)
    for word in sentence.words:
        if retag and decides_tags:
            word.upos = None
        for item in word.predicted if decides_tags else ():
            name, _, value = item.partition("=")
            if (name, value) == ("UPOS", word.upos):
                word.upos = None
            elif attributes(word.feats).get(name) == value:
                word.feats = without(word.feats, name)
        word.predicted, word.confidence = (), None
        word.upos = constraints.tags.get(word.id, word.upos)
    sentence.log_prob = sentence.confidence = None
    return sentence


def fill(
    sentence: Sentence,
    units: Sequence[Unit],
    inventory: Inventory,
    is_graph: bool,
    rules: Rules | None,
) -> None:
    """Replace one layer's arcs, and fill blank tags."""
    words = sentence.words
    keeps_graph = bool(sentence.empty_nodes)  # predicted arcs could not refer to them
    if is_graph and not keeps_graph:
        for word in words:
            word.deps = ()
    open_feats = [word.feats is None for word in words]
    for position, head, label, tag in units:
        word = words[position - 1]
        if head is not None and not is_graph:
            word.head, word.deprel = head, inventory.labels[label]
        elif head is not None and not keeps_graph:
            word.deps += ((head, inventory.labels[label]),)
        if tag != UNKNOWN:
            upos, feats = with_tag(word, inventory, tag)
            if word.upos is None:
                word.upos, word.predicted = upos, (f"UPOS={upos}",)
            if word.feats is None and feats:
                _add_feature(word, feats)
    for word in words if rules else ():
        feature = rules and rules.head_features.get(main_type(word.deprel or ""))
        if feature and word.head and open_feats[word.head - 1]:
            _add_feature(words[word.head - 1], feature)


def _add_feature(word: Word, feature: str) -> None:
    if feature not in word.predicted:
        word.predicted += (feature,)
        word.feats = "|".join(sorted([*filter(None, [word.feats]), feature], key=str.lower))


def _graph_mark(word: Word) -> str:
    return f"DEPS={zlib.crc32(repr(word.deps).encode()):08x}"


def mark_graph_as_predicted(sentence: Sentence) -> None:
    """A graph beside a tree follows from it, so must not be pinned once the tree is corrected."""
    for word in () if sentence.empty_nodes else sentence.words:
        word.predicted += (_graph_mark(word),)


def without_predicted_graph(given: Sentence) -> Sentence:
    sentence = given.copy()
    remove_marks(sentence)
    for word in sentence.words:
        if _graph_mark(word) in word.predicted:
            word.deps = ()
    return sentence


def log_odds(log_prob: float) -> float:
    """Bounded, since single precision rounds a near certainty to 1."""
    log_prob = min(max(log_prob, -30.0), -1e-7)
    return log_prob - math.log(-math.expm1(log_prob))


def calibrated(log_prob: float, calibration: Sequence[float]) -> float:
    slope, intercept = calibration
    return (1 + math.tanh((slope * log_odds(log_prob) + intercept) / 2)) / 2
