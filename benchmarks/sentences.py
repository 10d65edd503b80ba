"""English sentences of any length, made from a small phrase book."""

import random

from constrained_dpsg import Sentence

_SUBJECTS = ["the ferry", "an old keeper", "she", "two gulls", "our neighbour 's dog", "nobody"]
_VERBS = ["watched", "had painted", "did n't notice", "wanted to move", "will carry", "found"]
_OBJECTS = ["the harbour", "a very small boat", "them", "three crates of fish", "what we left"]
_EXTRAS = ["", "", "at noon", "before the rain came", ", which surprised us ,", "quite slowly"]
_LINKS = ["and", ", but", "because", ";", "while", ", so"]


def made_up_sentences(count: int, longest: int, seed: int = 0) -> list[Sentence]:
    """Lengths run from 1 to `longest`; as in real text, most are short."""
    chance, sentences = random.Random(seed), []
    for index in range(count):
        length = round(longest ** ((index / max(count - 1, 1)) ** 1.25))
        words: list[str] = []
        while len(words) < length:
            clause = (
                chance.choice(part) for part in (_SUBJECTS, _VERBS, _OBJECTS, _EXTRAS, _LINKS)
            )
            words += " ".join(clause).split()
        words = [words[0].capitalize(), *words[1 : length - 1], "."][:length]
        sentences.append(Sentence.from_words(words))
    return sentences
