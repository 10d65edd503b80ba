"""How sure the parser is, and which cells are its own, as MISC attributes and comments."""

from constrained_dpsg.formats.attributes import appended, attributes, without
from constrained_dpsg.sentence import Sentence

CONFIDENCE, PREDICTED = "ArcConfidence", "Predicted"
_COMMENTS = ("# parse_confidence = ", "# parse_log_prob = ", "# parse_rank = ")


def marked(parsed: Sentence, confidence: bool = True, rank: int | None = None) -> Sentence:
    """A copy that says in its cells what `parsed` holds in its attributes."""
    sentence = parsed.copy()
    remove_marks(sentence)
    values = (
        f"{sentence.confidence:.4f}" if confidence and sentence.confidence is not None else None,
        f"{sentence.log_prob:.4f}" if sentence.log_prob is not None else None,
        rank,
    )
    sentence.comments += [f"{key}{v}" for key, v in zip(_COMMENTS, values, strict=True) if v]
    if rank and rank > 1:  # an alternative is no new sentence of the document
        sentence.comments = [
            f"{line}-alt{rank}" if line.startswith("# sent_id") else line
            for line in sentence.comments
            if not line.startswith(("# newdoc", "# newpar"))
        ]
    for word in sentence.words if confidence else ():
        if word.confidence is not None:
            word.misc = appended(word.misc, f"{CONFIDENCE}={word.confidence:.4f}")
        if word.predicted:
            word.misc = appended(
                word.misc, f"{PREDICTED}={','.join(word.predicted).replace('=', ':')}"
            )
    return sentence


def remove_marks(sentence: Sentence) -> None:
    """Take the marks out of the cells; what was predicted moves to `Word.predicted`."""
    sentence.comments = [line for line in sentence.comments if not line.startswith(_COMMENTS)]
    for word in sentence.words:
        if word.misc and (CONFIDENCE in word.misc or PREDICTED in word.misc):
            if items := attributes(word.misc).get(PREDICTED):
                word.predicted = tuple(item.replace(":", "=", 1) for item in items.split(","))
            word.misc = without(word.misc, CONFIDENCE, PREDICTED)
