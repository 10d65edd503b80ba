"""The DPSG encoding as decisions: word by word, each arc's head and label, a stop, a tag."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from constrained_dpsg.arrays import Bools, Floats, Ints
from constrained_dpsg.encodings.decisions import END, STOP, UNKNOWN, Unit
from constrained_dpsg.encodings.encoding import DecisionMachine, Encoding
from constrained_dpsg.encodings.machine import Written
from constrained_dpsg.structures import Structure
from constrained_dpsg.structures.base import at

HEAD, LABEL, TAG, DONE = range(4)  # what a row decides next
_HASH_FACTOR = 6364136223846793005


@dataclass(frozen=True)
class Dpsg(Encoding):
    """A word's arcs ascend by head and then by label, so that a graph has one spelling."""

    label_first: bool = False
    parallel_arcs: bool = True  # a pair of words may have several labels

    name = "dpsg"

    def machine(
        self, structure: Structure, given_tags: Sequence[Bools] | None = None
    ) -> DpsgMachine:
        return DpsgMachine(self, structure, given_tags)

    def choices(self, units: Iterable[Unit]) -> list[int]:
        inventory, choices = self.inventory, []
        for _, head, label, tag in units:
            if head is None:
                choices.append(STOP)
            else:
                arc = [inventory.first_head + head, inventory.first_label + label]
                choices += reversed(arc) if self.label_first else arc
            if tag != UNKNOWN:
                choices.append(inventory.first_tag + tag)
        return choices

    def read(self, choices: Sequence[int], log_probs: Sequence[float] | None = None) -> Written:
        """An unfinished last unit has UNKNOWN parts."""
        first_label, first_head = self.inventory.first_label, self.inventory.first_head
        log_probs = log_probs or [0.0] * len(choices)
        parts: list[list[int | None]] = []
        by_word: list[float] = []
        word_is_over, arc_is_open = True, False
        for choice, log_prob in zip(choices, log_probs, strict=True):
            if STOP < choice < first_label:
                if parts:
                    parts[-1][3] = choice - self.inventory.first_tag
                continue
            if word_is_over:
                by_word.append(0.0)
            by_word[-1] += log_prob
            if choice <= STOP:
                parts.append([len(by_word), None, UNKNOWN, UNKNOWN])
                word_is_over, arc_is_open = True, False
                continue
            if not arc_is_open:
                parts.append([len(by_word), UNKNOWN, UNKNOWN, UNKNOWN])
            if choice >= first_head:
                parts[-1][1] = choice - first_head
            else:
                parts[-1][2] = choice - first_label
            arc_is_open = not arc_is_open
            word_is_over = not arc_is_open and not self.stops
        return Written([Unit._make(part) for part in parts], by_word, sum(log_probs))


class DpsgMachine(DecisionMachine):
    """Exact masks for an encoding and a structure."""

    encoding: Dpsg

    def __init__(
        self, encoding: Dpsg, structure: Structure, given_tags: Sequence[Bools] | None = None
    ) -> None:
        super().__init__(encoding, structure)
        count = len(structure.lengths)
        self.opening, self.closing = (LABEL, HEAD) if encoding.label_first else (HEAD, LABEL)
        own = encoding.inventory
        self.firsts = {HEAD: own.first_head, LABEL: own.first_label, TAG: own.first_tag}
        self.expects = np.where(structure.lengths > 0, self.opening, DONE)
        self.word = np.minimum(structure.lengths, 1)
        # The latest finished arc, whether it is this word's, and the first half of the next one.
        self.head = np.zeros(count, np.int64)
        self.label = np.full(count, UNKNOWN)
        self.has_arc = np.zeros(count, bool)
        self.pending = np.zeros(count, np.int64)
        self.units_written = np.zeros(count, np.int64)
        self.arc_hash = np.zeros(count, np.int64)
        self.given_tags = given_tags

    @property
    def done(self) -> Bools:
        done: Bools = self.expects == DONE
        return done

    @property
    def signatures(self) -> Ints:
        return self.arc_hash

    def arc_part(self, choice: int) -> int:
        return END if STOP < choice < self.encoding.inventory.first_label else choice

    def scripted(self) -> tuple[Bools, Ints]:
        """Scripts leave out the tags."""
        tags_written = (self.word - 1) * bool(self.encoding.inventory.tags)
        return (self.expects != TAG) & ~self.done, self.time - tags_written

    def legal(self) -> Bools:
        inventory = self.encoding.inventory
        first_label, first_head = inventory.first_label, inventory.first_head
        mask = np.zeros((len(self.word), first_head + self.structure.width), bool)
        present = np.bincount(self.expects, minlength=DONE + 1).tolist()
        if present[DONE]:
            mask[:, END] = self.done
        label_first = self.encoding.label_first
        if present[HEAD] or (label_first and present[LABEL]):
            can_close = self.structure.can_close(self.word)
            heads = self._heads(can_close)
            if self.encoding.stops:
                mask[:, STOP] = (self.expects == self.opening) & can_close
        if present[LABEL]:
            labels = self._labels_for_any(heads) if label_first else self._labels(self.pending)
            mask[:, first_label:first_head] = labels & (self.expects == LABEL)[:, None]
        if present[HEAD]:
            heads = self._heads_for_pending_label(heads) if label_first else heads
            mask[:, first_head:] = heads & (self.expects == HEAD)[:, None]
        if present[TAG]:
            for_tag = (self.expects == TAG).nonzero()[0]
            mask[for_tag, inventory.first_tag : first_label] = True
            if self.given_tags is not None:
                for row in for_tag:
                    tags = self.given_tags[self.sentences[row]][self.word[row] - 1]
                    mask[row, inventory.first_tag : first_label] = tags
        return mask

    @property
    def _some_word_goes_on(self) -> bool:
        """Whether some word has an arc and may get another, which must then come later in order."""
        return self.encoding.stops and bool(np.count_nonzero(self.has_arc))

    def _heads(self, can_close: Bools) -> Bools:
        """The heads that some label suits and after which the word can still be closed."""
        heads = self.structure.addable(self.word)
        if not self.structure.definition.single_head and not can_close.all():
            anchors = self.structure.anchors(self.word)
            if self.encoding.stops:  # an anchor may follow, if its position is higher
                anchors = np.logical_or.accumulate(anchors[:, ::-1], 1)[:, ::-1]
            heads &= anchors | can_close[:, None]
        if self._some_word_goes_on:
            lowest = (self.head + ~self._labels(self.head).any(1)) * self.has_arc
            heads &= np.arange(heads.shape[1]) >= lowest[:, None]
        return heads

    def _labels(self, head: Ints) -> Bools:
        labels: Bools = self.encoding.inventory.labels_by_head[np.minimum(head, 1)]
        if self._some_word_goes_on:
            after = self.label + 1 if self.encoding.parallel_arcs else labels.shape[1]
            lowest = after * (self.has_arc & (head == self.head))
            labels &= np.arange(labels.shape[1]) >= lowest[:, None]
        return labels

    def _labels_for_any(self, heads: Bools) -> Bools:
        if not self._some_word_goes_on:
            from_root, from_word = self.encoding.inventory.labels_by_head
            labels: Bools = from_root & heads[:, :1] | from_word & heads[:, 1:].any(
                1, keepdims=True
            )
            return labels
        # Of the words, only the lowest can be the latest arc's head, so the highest allows most.
        highest = heads.shape[1] - 1 - heads[:, ::-1].argmax(1)
        from_root = self._labels(np.zeros_like(highest)) & heads[:, :1]
        either: Bools = from_root | self._labels(highest) & at(heads, highest)[:, None]
        return either

    def _heads_for_pending_label(self, heads: Bools) -> Bools:
        label = np.where(self.expects == HEAD, self.pending, 0)
        suits = self.encoding.inventory.labels_by_head[:, label]
        heads = heads & suits[np.minimum(np.arange(heads.shape[1]), 1)].T
        if self._some_word_goes_on:
            repeats = np.flatnonzero(self.has_arc & (label <= self.label))
            heads[repeats, self.head[repeats]] = False
        return heads

    def advance(self, choices: Ints, log_probs: Floats | None = None) -> None:
        inventory, stops = self.encoding.inventory, self.encoding.stops
        moving = ((choices >= STOP) & (self.expects != DONE)).nonzero()[0]
        self.record(moving, choices, log_probs)
        kinds = self.expects[moving]
        opened, finished, tagged = (
            moving[kinds == kind] for kind in (self.opening, self.closing, TAG)
        )
        firsts = self.firsts
        closed = opened[:0] if stops else finished
        if len(opened):
            self._hash(opened, choices)
            if stops:
                closed, opened = opened[choices[opened] == STOP], opened[choices[opened] != STOP]
                self.units_written[closed] += 1
            self.pending[opened] = choices[opened] - firsts[self.opening]
            self.expects[opened] = self.closing
        if len(finished):
            self._hash(finished, choices)
            halves = self.pending[finished], choices[finished] - firsts[self.closing]
            head, label = halves[::-1] if self.encoding.label_first else halves
            self.head[finished], self.label[finished] = head, label
            self.structure.add(finished, head, self.word[finished])
            self.units_written[finished] += 1
            self.has_arc[finished] = True
            self.expects[finished] = self.opening
        if len(closed):
            self.structure.close(closed, self.word[closed])
            self.expects[closed] = TAG
        if len(over := tagged if inventory.tags else closed):
            more = self.word[over] < self.structure.lengths[over]
            self.word[over] += more
            self.has_arc[over] = False
            self.expects[over] = np.where(more, self.opening, DONE)

    def _hash(self, rows: Ints, choices: Ints) -> None:
        self.arc_hash[rows] = self.arc_hash[rows] * _HASH_FACTOR + choices[rows]
