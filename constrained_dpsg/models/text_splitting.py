"""Running text to sentences: the tokenizer's own, or those that the encoder finds in stretches."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from constrained_dpsg.arrays import Floats
from constrained_dpsg.models.batching import batch_by_batch, one_ahead, read_ahead
from constrained_dpsg.models.generator import Generator, States
from constrained_dpsg.models.segmenter import Segmenter
from constrained_dpsg.models.stretches import cut
from constrained_dpsg.sentence import Sentence

LONGEST_IN_TEXT = 500  # words; running text with no sentence ends is cut here


@dataclass
class Encoded:
    """A sentence from running text, with its states if finding its ends gave them too."""

    sentence: Sentence
    states: States | None = None


def split_text(
    parts: Iterable[str], segmenter: Segmenter, generator: Generator
) -> Iterator[tuple[Encoded, bool]]:
    """Each sentence, and whether it opens a paragraph."""
    threshold = generator.spec.start_threshold
    found = segmenter.sentences(parts, LONGEST_IN_TEXT, joined=threshold is not None)
    if threshold is None:
        yield from ((Encoded(sentence), opens) for sentence, opens in found)
        return
    chunks = read_ahead(found, lambda pair: generator.size(pair[0]) / generator.batch_factor)
    started = ((c, generator.start_encoding([stretch for stretch, _ in c])) for c in chunks)
    for chunk, finish in one_ahead(started):
        logits = start_logits(generator, states := finish())
        for (stretch, opens), own, starts in zip(chunk, states, logits, strict=True):
            first, *others = cut(stretch, (starts > threshold).tolist())
            # A sentence that was cut out must be encoded again, on its own.
            yield Encoded(first, None if others else own), opens
            yield from ((Encoded(sentence), False) for sentence in others)


def start_logits(generator: Generator, states: Sequence[States]) -> list[Floats]:
    return batch_by_batch(generator.start_logits, states, generator.head_batches(states))
