"""Sentence boundaries that the encoder decides.

A stretch is the words between two boundaries that leave no doubt. The encoder reads it whole, and
says where sentences start in it.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import regex

from constrained_dpsg.formats.text import running_text
from constrained_dpsg.sentence import Sentence

LONGEST_STRETCH = 100  # words; past it, the tokenizer's boundary stands
SENTENCE_END = regex.compile(r"\p{Sentence_Terminal}")
_CLOSING = regex.compile(r"[\p{Pe}\p{Pf}\"']+")


def is_doubtful(before: Sequence[str], after: Sequence[str]) -> bool:
    """Sure is a single stop, perhaps before a closing quote, and then no small letter or symbol."""
    ending = next((form for form in reversed(before) if not _CLOSING.fullmatch(form)), "")
    opening = after[0][0]
    return not (SENTENCE_END.fullmatch(ending) and opening.isalpha() and not opening.islower())


def stretches[Part](
    paragraph: Iterable[Part], forms: Callable[[Part], Sequence[str]]
) -> Iterator[list[Part]]:
    """A paragraph's sentences, grouped."""
    group: list[Part] = []
    words: list[str] = []
    for part in paragraph:
        own = forms(part)
        if group and (len(words) + len(own) > LONGEST_STRETCH or not is_doubtful(words, own)):
            yield group
            group, words = [], []
        group.append(part)
        words += own
    if group:
        yield group


def cut(stretch: Sentence, starts: Iterable[bool]) -> list[Sentence]:
    """Its sentences, given each word's vote to start one. A token is never cut."""
    inner = {n for token in stretch.multiword_tokens for n in range(token.first, token.last)}
    cuts = [before for before, vote in enumerate(starts) if vote and before and before not in inner]
    if not cuts:
        return [stretch]
    sentences = []
    for before, last in pairwise([0, *cuts, len(stretch)]):
        sentence = Sentence(
            [replace(word, id=word.id - before) for word in stretch.words[before:last]],
            multiword_tokens=[
                replace(token, first=token.first - before, last=token.last - before)
                for token in stretch.multiword_tokens
                if before < token.first <= last
            ],
        )
        sentence.comments.append(f"# text = {running_text([sentence]).rstrip()}")
        sentences.append(sentence)
    return sentences
