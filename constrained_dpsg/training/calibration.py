"""Turning the model's probabilities into chances of being right, by Platt scaling on dev."""

from collections.abc import Sequence

import numpy as np

from constrained_dpsg.models.spec import GRAPH, Layer
from constrained_dpsg.sentence import Sentence
from constrained_dpsg.training.data import gold_arcs

_UNCALIBRATED = (1.0, 0.0)
_PRIOR_WEIGHT = 5.0  # keeps a tiny dev set from moving the fit far


def calibrate(layer: Layer, gold: Sequence[Sentence], parsed: Sequence[Sentence]) -> None:
    """`parsed` must come from the layer as it was before calibration."""
    words, sentences = [], []
    for ours, theirs in zip(gold, parsed, strict=True):
        wanted = gold_arcs(ours, layer.name)
        wrong = {arc.dependent for arc in set(wanted) ^ set(gold_arcs(theirs, layer.name))}
        judged = [
            (word.confidence, word.id not in wrong)
            for word, given in zip(theirs.words, ours.words, strict=True)
            if (wanted if layer.name == GRAPH else given.head is not None and given.deprel)
        ]
        words += judged
        sentences += [(theirs.confidence, not wrong)] * (len(judged) == len(ours))
    layer.word_calibration, layer.sentence_calibration = _fit(words), _fit(sentences)


def _fit(outcomes: Sequence[tuple[float | None, bool]]) -> tuple[float, float]:
    """Logistic regression on the logit, with steps from a bound on the curvature: they converge."""
    if not outcomes:
        return _UNCALIBRATED
    probability, right = np.array(outcomes, float).T
    probability = probability.clip(1e-12, 1 - 1e-12)
    inputs = np.stack([np.log(probability / (1 - probability)), np.ones_like(right)], 1)
    inverse = np.linalg.inv(inputs.T @ inputs / 4 + _PRIOR_WEIGHT * np.eye(2))
    weights = np.array(_UNCALIBRATED)
    for _ in range(1000):
        predicted = (1 + np.tanh(inputs @ weights / 2)) / 2
        weights -= inverse @ (
            inputs.T @ (predicted - right) + _PRIOR_WEIGHT * (weights - _UNCALIBRATED)
        )
    return max(round(float(weights[0]), 4), 0.01), round(float(weights[1]), 4)
