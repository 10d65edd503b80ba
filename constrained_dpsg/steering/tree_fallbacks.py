"""Blunt ways to a nearly flawless tree, from which the look-ahead's search can start."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from constrained_dpsg.steering.tree_puzzle import TreePuzzle

_LOOSENING_ROUNDS = 12


def loosened(puzzle: TreePuzzle, parse: list[int]) -> list[int]:
    """A flaw's label falls back. If that is no help, or one arc causes many, a word moves."""
    flaws, tried = puzzle.flaws(parse), Counter[int]()
    best = len(flaws), parse
    for _ in range(_LOOSENING_ROUNDS):
        changes: dict[int, int] = {}
        heads = parse[puzzle.head_slot :: 3]
        blamed = Counter(variable for flaw in flaws for variable in flaw.culprits[:3])
        for flaw in flaws:
            worst = max(flaw.culprits[:3], key=blamed.__getitem__)
            is_stray = blamed[worst] > 2 and worst % 3 == puzzle.head_slot
            word = worst // 3 if is_stray else flaw.key[1]
            own = [_fallback(puzzle, v) for v in flaw.culprits[:4] if v % 3 == puzzle.label_slot]
            labels = [(v, label) for v, label in own if label != parse[v] and not tried[v]]
            if labels and not is_stray:
                changes.update(labels[:1])
            elif (variable := 3 * word + puzzle.head_slot) not in changes:
                nearest = (
                    head
                    for head in puzzle.heads_by_distance(word)
                    if puzzle.may_attach(head, word) and not _descends(heads, head, word)
                )
                for head in islice(nearest, tried[variable], tried[variable] + 1):
                    changes[variable] = heads[word] = head
        if not changes:
            break
        tried.update(changes.keys())
        parse = puzzle.changed(parse, changes, lambda variable: not puzzle.is_pinned(variable))
        flaws = puzzle.flaws(parse)
        best = min(best, (len(flaws), parse), key=lambda candidate: candidate[0])
    return best[1]


def _fallback(puzzle: TreePuzzle, label_variable: int) -> tuple[int, int]:
    return label_variable, (puzzle.domains[label_variable] or [0])[0]


def plainest(puzzle: TreePuzzle, parse: list[int], decided: int) -> list[int]:
    """Each free word joins the head of the innermost arc above it, which crosses nothing."""
    parse, words = parse.copy(), range(1, puzzle.length + 1)

    def is_free(variable: int) -> bool:
        return variable > decided and not puzzle.is_pinned(variable)

    heads = parse[puzzle.head_slot :: 3]
    loose = [word for word in words if is_free(3 * word + puzzle.head_slot)]
    held = sorted(set(words) - set(loose), key=lambda word: -abs(heads[word] - word))
    above = [0] * len(heads)
    for word in held:
        start, end = sorted((word, heads[word]))
        if start:
            above[start + 1 : end] = [heads[word]] * (end - start - 1)

    def is_poor_root(word: int) -> tuple[bool, ...]:
        label, tag = 3 * word + puzzle.label_slot, 3 * word + 2
        labels = puzzle.domains[label] or () if is_free(label) else [parse[label]]
        cannot = not puzzle.may_attach(0, word) or not any(puzzle.suits_head[0][i] for i in labels)
        need_not = any(puzzle.suits_head[1][i] for i in labels)
        return cannot, need_not, above[word] > 0, not is_free(tag)

    root = next((word for word in held if not heads[word]), None)
    root = root or min(loose, key=is_poor_root, default=0)
    for word in loose:
        head = 0 if word == root else above[word] or root
        if puzzle.may_attach(head, word):
            parse[3 * word + puzzle.head_slot] = head
    for word in words:
        if is_free(label := 3 * word + puzzle.label_slot):
            _, parse[label] = _fallback(puzzle, label)
        puzzle.adapt(parse, word, is_free)
    return parse


def _descends(heads: Sequence[int], word: int, ancestor: int) -> bool:
    seen = set()
    while word != ancestor and word not in seen:
        seen.add(word)
        word = heads[word]
    return word == ancestor
