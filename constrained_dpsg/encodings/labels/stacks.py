"""A label sequence in progress: its planes' stacks, and what a structure must know of its arcs."""

from typing import Self

from constrained_dpsg.structures.checks import Definition

ROOT = 1  # position 0, in a bit set


class Stacks:
    """Every member is replaced and never changed, so that copies share them.

    `right` holds, for each plane, the heads that await a later dependent, and `left` the words
    that await a later head, each with a flag. Sets of positions are bits of an int.
    """

    __slots__ = (
        *("length", "definition", "word", "part", "right", "left", "ancestors", "has_root"),
        *("heads", "dependents", "later_heads"),
    )

    def __init__(self, length: int, planes: int, definition: Definition) -> None:
        self.length, self.definition, self.word, self.part = length, definition, 1, 0
        self.right: tuple[tuple[int, ...], ...] = ((),) * planes
        self.left: tuple[tuple[tuple[int, bool], ...], ...] = ((),) * planes
        self.ancestors = {0: ROOT, 1: 2}  # of the nodes that can still get arcs, and themselves
        self.has_root = False
        self.heads = self.dependents = self.later_heads = 0  # of the current word; the last a count

    def copy(self) -> Self:
        other = object.__new__(type(self))
        other.length, other.definition = self.length, self.definition
        other.word, other.part, other.right, other.left = (
            self.word,
            self.part,
            self.right,
            self.left,
        )
        other.ancestors, other.has_root = self.ancestors, self.has_root
        other.heads, other.dependents = self.heads, self.dependents
        other.later_heads = self.later_heads
        return other

    @property
    def words_left(self) -> int:
        return self.length - self.word

    def top(self, plane: int) -> int:
        """Position 0 lies under every right stack."""
        return self.right[plane][-1] if self.right[plane] else 0

    def set_right(self, plane: int, stack: tuple[int, ...]) -> None:
        self.right = (*self.right[:plane], stack, *self.right[plane + 1 :])

    def set_left(self, plane: int, stack: tuple[tuple[int, bool], ...]) -> None:
        self.left = (*self.left[:plane], stack, *self.left[plane + 1 :])

    def take_head(self, head: int) -> bool:
        if self.heads >> head & 1:
            return False
        if self.definition.single_head and (
            self.heads or self.later_heads or (self.has_root and not head)
        ):
            return False
        self.heads |= 1 << head
        self.has_root |= not head
        return self._link(head, self.word)

    def take_dependent(self, dependent: int) -> bool:
        if self.dependents >> dependent & 1:
            return False
        self.dependents |= 1 << dependent
        return self._link(self.word, dependent)

    def await_heads(self, count: int) -> bool:
        self.later_heads += count
        return not self.definition.single_head or self.later_heads + bool(self.heads) <= 1

    def _link(self, head: int, dependent: int) -> bool:
        above, bit = self.ancestors[head], 1 << dependent
        if self.definition.acyclic and above & bit:
            return False
        self.ancestors = {
            node: own | above if own & bit else own for node, own in self.ancestors.items()
        }
        return True

    def is_anchored(self) -> bool:
        """Once the word has all its heads: whether the root can still reach it.

        Words that it has taken from the left stacks, and their descendants, then can too.
        """
        if not self.definition.rooted:
            return True
        anchors = ROOT
        for stack in self.left:
            for word, _ in stack:
                anchors |= 1 << word
        return bool(self.ancestors[self.word] & anchors)

    def can_become_a_tree(self, promised: int) -> bool:
        """A later word takes one head, and one of them must be the root or hang from its part."""
        if not self.has_root:
            return promised < self.words_left
        awaiting = (head for stack in self.right for head in stack)
        reached = not self.words_left or any(self.ancestors[head] & ROOT for head in awaiting)
        return reached and promised <= self.words_left

    def next_word(self) -> None:
        waiting = [word for stack in self.left for word, _ in stack]
        waiting += (head for stack in self.right for head in stack)
        self.word, self.part = self.word + 1, 0
        self.heads = self.dependents = self.later_heads = 0
        self.ancestors = {node: self.ancestors[node] for node in (0, *waiting)}
        self.ancestors[self.word] = 1 << self.word
