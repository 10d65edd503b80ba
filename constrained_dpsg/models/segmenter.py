"""Raw text to sentences, words and offsets, with UDPipe's trainable tokenizer."""

import re
import tempfile
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from ufal import udpipe

from constrained_dpsg.errors import InputError, ModelError
from constrained_dpsg.formats.files import BOM
from constrained_dpsg.models.stretches import stretches
from constrained_dpsg.sentence import MAX_WORDS, NO_SPACE, SURROGATE, MultiwordToken, Sentence, Word

_WINDOW = 20_000  # characters tokenized at once, within a longer paragraph
_PARAGRAPH_BREAK = re.compile(r"\n[^\S\n]*\n|\r[ \t]*\r|\u2029")
_SPACE = re.compile(r"[^\S ]")
_STOPPED_WORD = re.compile(r"(?<![\w.])\w++\.(?= +\S)")
_LOOKALIKES = str.maketrans("\0‘’“”", "\ufffd''\"\"")


class _Token(NamedTuple):
    start: int
    end: int
    words: tuple[str, ...]  # of a multiword token; else empty


def simplified(text: str) -> str:
    """What the tokenizer sees. It has the same length, so offsets index the original."""
    return _SPACE.sub(" ", text).translate(_LOOKALIKES)


class Lexicon(NamedTuple):
    """What the treebank nearly always does, and a model of characters learns only in part."""

    abbreviations: Collection[str] = ()  # such as "Dr.": they keep their stop and end no sentence
    clitics: Collection[str] = ()  # such as "'s": the last word of a multiword token


class Segmenter:
    """With no trained `model`, splits by UDPipe's language-neutral rules."""

    def __init__(self, model: bytes | None = None, lexicon: Lexicon | None = None) -> None:
        self.model, self.lexicon = model, lexicon or Lexicon()
        self._loaded = None
        if model is not None:
            with tempfile.TemporaryDirectory() as folder:  # UDPipe loads only from a path
                path = Path(folder, "segmenter")
                path.write_bytes(model)
                self._loaded = udpipe.Model.load(str(path))
            if self._loaded is None:
                raise ModelError("the tokenizer's file is damaged")

    def __reduce__(self) -> tuple[type[Segmenter], tuple[bytes | None, Lexicon]]:
        return type(self), (self.model, self.lexicon)

    def sentence(self, text: str) -> Sentence:
        """All of `text` as one sentence."""
        _require_unicode(text, 0)
        if len(text.split(maxsplit=MAX_WORDS)) > MAX_WORDS:
            raise InputError(
                f"sentence {text[:30] + '...'!r} is over the limit of {MAX_WORDS:,} words; "
                "split it, or parse it as running text"
            )
        text = _unmarked(text)
        tokens = [token for sentence in self._tokenize(text) for token in sentence]
        return _sentence(text, tokens, 0) if tokens else Sentence()

    def sentences(
        self, chunks: Iterable[str], longest: int, joined: bool = False
    ) -> Iterator[tuple[Sentence, bool]]:
        """Each sentence of a running text (if `joined`, stretch), and whether it opens a paragraph.

        The result does not depend on how the text is cut into `chunks`.
        """
        remaining = (c[i : i + _WINDOW] for c in chunks for i in range(0, len(c), _WINDOW))
        text = _unmarked(next(remaining, ""))
        offset, window, opens_paragraph = 0, _WINDOW, True
        while True:
            gap = _PARAGRAPH_BREAK.search(text, 0, window)
            if not gap and len(text) <= window and (chunk := next(remaining, "")):
                text += chunk
                continue
            if not text:
                return
            end = gap.end() if gap else min(len(text), window)
            _require_unicode(text[:end], offset)
            found = [part for s in self._tokenize(text[:end]) for part in _at_most(s, longest)]
            if joined:
                found = _joined(found, text)
            if not gap and end < len(text):
                if len(found) < 2:
                    window *= 2
                    continue
                end = found.pop()[0].start  # the window may have cut it: read it again
            for tokens in found:
                yield _sentence(text, tokens, offset), opens_paragraph
                opens_paragraph = False
            opens_paragraph |= bool(gap)
            text, offset, window = text[end:], offset + end, _WINDOW

    def _hide_stop(self, word: re.Match[str]) -> str:
        return word[0][:-1] + word[0][-2] if word[0] in self.lexicon.abbreviations else word[0]

    def _split_clitic(self, form: str) -> tuple[str, ...]:
        for clitic in self.lexicon.clitics if "'" in form else ():
            if form.endswith(clitic) and (host := form.removesuffix(clitic))[-1:].isalpha():
                return host, clitic
        return ()

    def _tokenize(self, text: str) -> Iterator[list[_Token]]:
        options = "ranges;normalized_spaces"
        if self._loaded is None:
            tokenizer = udpipe.InputFormat.newGenericTokenizerInputFormat(options)
        else:
            tokenizer = self._loaded.newTokenizer(options)
        tokenizer.setText(_STOPPED_WORD.sub(self._hide_stop, simplified(text)))
        found, error = udpipe.Sentence(), udpipe.ProcessingError()
        while tokenizer.nextSentence(found, error):
            words, tokens, position = list(found.words), [], 1
            multiword = {token.idFirst: token for token in found.multiwordTokens}
            while position < len(words):
                token, parts = multiword.get(position), []
                if token is not None:
                    parts = [word.form for word in words[position : token.idLast + 1]]
                else:
                    token = words[position]
                span = token.getTokenRangeStart(), token.getTokenRangeEnd()
                tokens.append(_Token(*span, tuple(parts) or self._split_clitic(token.form)))
                position += len(parts) or 1
            yield tokens
        if error.occurred():
            raise InputError(f"the tokenizer failed: {error.message}")


def _unmarked(text: str) -> str:
    return " " + text[1:] if text.startswith(BOM) else text


def _require_unicode(text: str, offset: int) -> None:
    if found := SURROGATE.search(text):
        raise InputError(
            f"the character at offset {offset + found.start()} is a lone surrogate "
            f"({found[0]!r}), which is not Unicode text"
        )


def _at_most(tokens: list[_Token], longest: int) -> Iterator[list[_Token]]:
    part: list[_Token] = []
    words = 0
    for token in tokens:
        words += len(token.words) or 1
        if part and words > longest:
            yield part
            part, words = [], len(token.words) or 1
        part.append(token)
    yield part


def _joined(sentences: list[list[_Token]], text: str) -> list[list[_Token]]:
    groups = stretches(sentences, lambda tokens: [text[start:end] for start, end, _ in tokens])
    return [[token for tokens in group for token in tokens] for group in groups]


def _sentence(text: str, tokens: list[_Token], offset: int) -> Sentence:
    plain = " ".join(text[tokens[0].start : tokens[-1].end].split())
    sentence = Sentence(comments=[f"# text = {plain}"])
    words = sentence.words
    for start, end, parts in tokens:
        surface = " ".join(text[start:end].split())
        misc = NO_SPACE if text[end : end + 1].strip() else None
        if len(parts) > 1 and all(part.strip() == part != "" for part in parts):
            span = len(words) + 1, len(words) + len(parts)
            sentence.multiword_tokens.append(MultiwordToken(*span, surface, misc))
            forms, misc = _as_written(parts, surface), None
        else:
            forms = [surface]
        for form in forms:
            words.append(
                Word(len(words) + 1, form, misc=misc, start=offset + start, end=offset + end)
            )
    return sentence


def _as_written(parts: tuple[str, ...], surface: str) -> list[str]:
    """The words of a multiword token, in the surface's own characters where they spell it."""
    if (
        sum(map(len, parts)) != len(surface)
        or "".join(parts).lower() != simplified(surface).lower()
    ):
        return list(parts)
    characters = iter(surface)
    return ["".join(next(characters) for _ in part) for part in parts]
