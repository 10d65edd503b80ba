"""The paper's special tokens in a tokenizer, and its positional prompt (sections 3.2 and 3.3).

A token that the tokenizer lacks is spelled as plain text.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any
from urllib.parse import quote

from constrained_dpsg.encodings.dpsg_text import (
    CLOSE,
    NO_HEAD,
    NO_RELATION,
    OPEN,
    SEPARATOR,
    escape,
    relation_token,
)
from constrained_dpsg.encodings.notation import Tokens, TokenTable
from constrained_dpsg.encodings.pieces import PieceSplitter
from constrained_dpsg.errors import ModelError

ANY_TAG = "[POS]"


def tag_token(tag: str) -> str:
    return f"[POS {tag}]"  # no relation's token holds a space


def add_tokens(
    tokenizer: Any, labels: Sequence[str], tags: Sequence[str] = (), marks: Sequence[str] = ()
) -> int:
    """Add the paper's tokens to a transformers tokenizer, and return its new size."""
    tokens = [SEPARATOR, NO_RELATION, ANY_TAG, *map(relation_token, labels), *map(tag_token, tags)]
    tokenizer.add_tokens([*tokens, *marks], special_tokens=True)
    return len(tokenizer)


class PaperTokens:
    """One tokenizer's spelling of prompts and, in `table`, of parses."""

    def __init__(self, splitter: PieceSplitter, labels: Sequence[str], end: int, size: int) -> None:
        self._arguments = splitter, labels, end, size
        self.splitter = splitter
        self.is_plain = SEPARATOR not in splitter.special_ids
        self.any_tag = self._mark(ANY_TAG)
        relations = [self._mark(relation_token(label)) for label in labels]
        if len(set(relations)) < len(relations):
            raise ModelError("the tokenizer spells two of the labels alike")
        brackets = self._mark(OPEN), self._mark(CLOSE)
        isolated = (*self._mark(NO_RELATION), *splitter.text(NO_HEAD))
        # A copy must neither hold a relation's bracket nor stop where a relation would start.
        spelling: Any = splitter.tokenizer.id_to_token
        self._brackets = {token for each in relations for token in each if "[" in spelling(token)}
        self._starts = {each[0] for each in relations}
        self.table = TokenTable(
            size,
            relations,
            self._mark(SEPARATOR),
            isolated,
            brackets,
            end,
            position=lru_cache(maxsize=None)(self._position),
            copy=lru_cache(maxsize=100_000)(self._copy),
        )

    def __reduce__(self) -> tuple[type[PaperTokens], tuple[Any, ...]]:
        return type(self), self._arguments

    def _mark(self, token: str) -> Tokens:
        special = self.splitter.special_ids.get(token)
        return self._plain(token) if special is None else (special,)

    def _plain(self, text: str) -> Tokens:
        ids = self.splitter.text(text)
        if not ids or self.splitter.unknown_id in ids or self.splitter.holds_control(ids):
            ids = self.splitter.text(quote(text, "[]%:"))
        return tuple(ids)

    def _position(self, number: int) -> Tokens:
        return tuple(self.splitter.text(str(number)))

    def _copy(self, form: str) -> Tokens:
        split = self._plain if self.is_plain else self.splitter.word
        tokens = split(escape(form) if self.is_plain else form)
        if self._brackets.isdisjoint(tokens) and tokens[-1] not in self._starts:
            return tokens
        return split(quote(form, ""))

    def prompt(
        self, forms: Sequence[str], tags: Sequence[str] = (), positions: bool = True
    ) -> list[int]:
        """`word [POS] 1 [SPT] word [POS] 2 [SPT] ...`. An unknown tag is `[POS]`."""
        ids, table = list(self.splitter.opening), self.table
        for position, form in enumerate(forms, 1):
            ids += table.copy(form)
            tag = self.splitter.special_ids.get(tag_token(tags[position - 1])) if tags else None
            ids += [tag] if tag is not None else self.any_tag if tags or positions else ()
            ids += table.position(position) if positions else ()
            ids += table.separator
        return ids + self.splitter.closing
