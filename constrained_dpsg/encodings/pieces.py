"""Words to subword pieces, one word at a time, so that no word vanishes or turns into control."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import groupby

from tokenizers import Tokenizer

from constrained_dpsg.encodings.stand_ins import stand_ins_for

KEPT_FIRST, KEPT_LAST = 4, 2
_KEPT_CHARACTERS = 100  # of each end of a giant word: more than the kept pieces can spell
_WORD_MARKS = ("▁", "Ġ")


class PieceSplitter:
    """Splits words with a private copy of a tokenizer, which threads can share.

    With `stand_ins`, a character outside the vocabulary is read as a like one inside it.
    """

    def __init__(
        self, tokenizer_json: str, unknown_id: int | None, stand_ins: bool = False
    ) -> None:
        self.tokenizer_json, self.stand_ins = tokenizer_json, stand_ins
        self.tokenizer = Tokenizer.from_str(tokenizer_json)
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        self.unknown_id = unknown_id
        added = self.tokenizer.get_added_tokens_decoder()
        self.special_ids: dict[str, int] = {token.content: id_ for id_, token in added.items()}
        self._control_ids = set(added)
        self._word_marks = {self.tokenizer.token_to_id(mark) for mark in _WORD_MARKS}
        framed = self.tokenizer.encode("a")
        content = [i for i, special in enumerate(framed.special_tokens_mask) if not special]
        self.opening: list[int] = framed.ids[: content[0]]
        self.closing: list[int] = framed.ids[content[-1] + 1 :]
        self._word_mark = next((m for m in _WORD_MARKS if self.tokenizer.token_to_id(m)), "")
        self.word = lru_cache(maxsize=100_000)(self._split_word)
        self._knows = lru_cache(maxsize=10_000)(lambda text: unknown_id not in self.text(text))

    def __reduce__(self) -> tuple[type[PieceSplitter], tuple[str, int | None, bool]]:
        return type(self), (self.tokenizer_json, self.unknown_id, self.stand_ins)

    def has_whole(self, word: str) -> bool:
        return self.tokenizer.token_to_id(self._word_mark + word) is not None

    def text(self, text: str) -> list[int]:
        ids: list[int] = self.tokenizer.encode(" " + text, add_special_tokens=False).ids
        return ids

    def decode(self, ids: Sequence[int]) -> str:
        """With a space around each special token."""
        runs = groupby(ids, lambda id_: id_ in self._control_ids and id_ != self.unknown_id)
        parts = [
            self.tokenizer.decode(part, skip_special_tokens=False).strip()
            for is_control, run in runs
            for part in ([[id_] for id_ in run] if is_control else [list(run)])
        ]
        return " ".join(parts)

    def _split_word(self, form: str) -> tuple[int, ...]:
        if len(form) > 2 * _KEPT_CHARACTERS:
            form = form[:_KEPT_CHARACTERS] + form[-_KEPT_CHARACTERS:]
        ids = self.text(form)
        if self.stand_ins and self.unknown_id in ids:
            form = "".join(map(self._readable, form))
            ids = self.text(form)
        if self.holds_control(ids):
            ids = [
                piece
                for piece in self.text(" ".join(form))
                if piece not in self._word_marks and not self.holds_control([piece])
            ]
        if len(ids) > 1 and ids[0] in self._word_marks:
            ids = ids[1:]
        if len(ids) > KEPT_FIRST + KEPT_LAST:
            ids = ids[:KEPT_FIRST] + ids[-KEPT_LAST:]
        return tuple(ids or ([self.unknown_id] if self.unknown_id is not None else self.text("?")))

    def _readable(self, character: str) -> str:
        return next(filter(self._knows, [character, *stand_ins_for(character)]), character)

    def holds_control(self, ids: Sequence[int]) -> bool:
        return any(piece in self._control_ids and piece != self.unknown_id for piece in ids)

    def unknown_share(self, forms: Iterable[str]) -> float:
        """The share of words that hold a character outside the vocabulary, stand-in or none."""
        unknown = [
            self.unknown_id in self.word(form)
            or (self.stand_ins and not form.isascii() and not all(map(self._knows, form)))
            for form in forms
        ]
        return sum(unknown) / max(len(unknown), 1)
