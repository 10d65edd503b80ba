"""A flat record for each word, as pandas likes them; and JSON Lines, which holds one a line."""

import json
from typing import Any

from constrained_dpsg.sentence import Sentence

_FIELDS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "misc")


def records(sentence: Sentence) -> list[dict[str, Any]]:
    name = sentence.comment("sent_id")
    return [
        {
            "sent_id": name,
            **{field: getattr(word, field) for field in _FIELDS},
            "deps": [{"head": head, "deprel": label} for head, label in word.deps],
            "confidence": word.confidence,
            "start": word.start,
            "end": word.end,
        }
        for word in sentence.words
    ]


def format_sentence(sentence: Sentence, number: int) -> str:
    """In ASCII, since some readers split lines at U+2028 or guess the wrong charset."""
    sentence.require_writable()
    return "".join(json.dumps({"sentence": number, **each}) + "\n" for each in records(sentence))
