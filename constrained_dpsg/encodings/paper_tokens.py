"""The paper's special tokens in a tokenizer, and its positional prompt (sections 3.2 and 3.3)."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

from constrained_dpsg.encodings.dpsg_text import NO_HEAD, NO_RELATION, SEPARATOR, relation_token
from constrained_dpsg.encodings.pieces import PieceSplitter
from constrained_dpsg.encodings.speller import Tokens, TokenTable
from constrained_dpsg.errors import ModelError

ANY_TAG = "[POS]"


def tag_token(tag: str) -> str:
    return f"[POS {tag}]"  # no relation's token holds a space


def add_tokens(tokenizer: Any, labels: Sequence[str], tags: Sequence[str] = ()) -> int:
    """Add the paper's tokens to a transformers tokenizer, and return its new size."""
    tokens = [SEPARATOR, NO_RELATION, ANY_TAG, *map(relation_token, labels), *map(tag_token, tags)]
    tokenizer.add_tokens(tokens, special_tokens=True)
    return len(tokenizer)


def token_table(splitter: PieceSplitter, labels: Sequence[str], end: int, size: int) -> TokenTable:
    def id_of(token: str) -> int:
        found: int | None = splitter.tokenizer.token_to_id(token)
        if found is None:
            raise ModelError(f"the tokenizer lacks the token {token}; call add_tokens first")
        return found

    return TokenTable(
        size=size,
        relations=[id_of(relation_token(label)) for label in labels],
        separator=id_of(SEPARATOR),
        isolated=(id_of(NO_RELATION), *splitter.text(NO_HEAD)),
        end=end,
        position=cache(partial(_position, splitter)),
    )


def _position(splitter: PieceSplitter, number: int) -> Tokens:
    return tuple(splitter.text(str(number)))


def prompt(
    splitter: PieceSplitter, table: TokenTable, forms: Sequence[str], tags: Sequence[str] = ()
) -> list[int]:
    """`word [POS] 1 [SPT] word [POS] 2 [SPT] ...`; a tag that the tokenizer lacks is `[POS]`."""
    id_of: Any = splitter.tokenizer.token_to_id
    ids = list(splitter.opening)
    for position, form in enumerate(forms, 1):
        tag = (id_of(tag_token(tags[position - 1])) if tags else None) or id_of(ANY_TAG)
        ids += [*splitter.word(form), tag, *table.position(position), table.separator]
    return ids + splitter.closing
