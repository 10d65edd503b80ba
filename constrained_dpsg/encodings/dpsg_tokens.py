"""The DPSG encoding in a tokenizer's ids: `word [REL] PID [SPT] ... </s>`."""

from collections.abc import Iterable

from constrained_dpsg.encodings.decisions import STOP
from constrained_dpsg.encodings.encoding import Encoding
from constrained_dpsg.encodings.notation import Notation, Option, Tokens, TokenTable, Trie

State = tuple[int, bool, bool]  # the word, whether it has an arc, and whether a position is due


class DpsgNotation(Notation):
    start = (1, False, False)

    def __init__(self, encoding: Encoding, table: TokenTable, forms: Iterable[str]) -> None:
        super().__init__(encoding, table, forms)
        self.opening = self._following(0)

    def _following(self, word: int) -> Tokens:
        return self.words[word] if word < len(self.words) else (self.table.end,)

    def trie(self, state: State) -> Trie:
        word, has_arc, position_is_due = state
        table = self.table
        if position_is_due:
            return table.shared_trie((len(self.words), word), lambda: self._positions(word))
        if not has_arc:
            isolated = [(STOP, table.isolated + table.separator)] * self.encoding.stops
            return table.shared_trie("relations", lambda: self._relations(()) + isolated)
        # A further unit repeats its word, unless it would then read as the next word's.
        own, following = self.words[word - 1], self._following(word)
        repeated = () if own[: len(following)] == following else own
        return Trie([*self._relations(repeated), (STOP, following)])

    def _relations(self, prefix: Tokens) -> list[Option]:
        numbered = enumerate(self.table.relations, self.encoding.inventory.first_label)
        return [(choice, prefix + tokens) for choice, tokens in numbered]

    def _positions(self, word: int) -> list[Option]:
        table, first = self.table, self.encoding.inventory.first_head
        heads = (head for head in range(len(self.words) + 1) if head != word)
        return [(first + head, table.position(head or word) + table.separator) for head in heads]

    def after(self, state: State, choice: int) -> tuple[State | None, Tokens]:
        word, has_arc, position_is_due = state
        if choice != STOP and not position_is_due:
            return (word, has_arc, True), ()
        if choice != STOP and self.encoding.stops:
            return (word, True, False), ()
        following = (word + 1, False, False) if word < len(self.words) else None
        return following, () if has_arc else self._following(word)
