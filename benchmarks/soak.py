"""Random sentences and hostile scores, through every supported combination of the state machine.

    python benchmarks/soak.py [--sentences 1000000] [--longest 200]

networkx judges each parse. A crash or a hang ends the run; an illegal parse makes its status 1.
"""

import argparse
import faulthandler
import math
import random
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import cycle, product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks.rigged import CycleScorer
from benchmarks.runs import print_table
from constrained_dpsg import Arc, Constraints, SearchLimit, Sentence
from constrained_dpsg.arrays import Floats, Ints
from constrained_dpsg.decoding.search import Scorer, Search, search
from constrained_dpsg.encodings.decisions import STOP, Inventory
from constrained_dpsg.encodings.dpsg import Dpsg
from constrained_dpsg.encodings.encoding import Encoding
from constrained_dpsg.encodings.labels import LABELLINGS
from constrained_dpsg.encodings.labels.machine import Planes
from constrained_dpsg.encodings.labels.planes import PlaneLabelling
from constrained_dpsg.encodings.serializations import SERIALIZATIONS
from constrained_dpsg.steering import cells
from constrained_dpsg.steering.breaches import sentence_breaches
from constrained_dpsg.steering.machine import Grammar
from constrained_dpsg.steering.rules import Rules
from constrained_dpsg.structures import STRUCTURES

LABELS = ["aux", "case", "conj", "dep", "det", "fixed", "goeswith", "nsubj", "obj", "obl", "punct"]
INVENTORY = Inventory(["root"], LABELS, ["ADP", "AUX", "DET", "NOUN", "PUNCT", "VERB", "X"])
UNTAGGED = Inventory(["root"], LABELS)
SCORES = ("random", "cycles", "infinite", "NaN")
SEARCHES = (Search(), Search(), Search(2), Search(2, seed=0), Search(2, best_only=True))
BATCH, PATIENCE = 256, 600  # sentences; seconds for a batch


class Combination(NamedTuple):
    name: str
    grammar: Grammar
    constrained: bool = False

    @property
    def looks_ahead(self) -> bool:
        return bool(self.constrained or self.grammar.rules) or "k = " in self.name


def combinations() -> Iterator[Combination]:
    """The `absolute` and `relative` taggers and the biaffine parser search with DPSG's machine."""
    ud = Rules.load("ud")
    for (name, structure), label_first in product(STRUCTURES.items(), (False, True)):
        is_tree = structure.definition.single_head
        encoding = Dpsg(UNTAGGED if label_first else INVENTORY, not is_tree, label_first)
        for rules, constrained in product([None, ud] if is_tree else [None], (False, True)):
            parts = ["dpsg, label first" if label_first else "dpsg", name]
            parts += ["UD's rules"] * bool(rules) + ["constraints"] * constrained
            yield Combination("; ".join(parts), Grammar(encoding, structure, rules), constrained)
    for name in ("prufer", "bracket-tree"):
        own = SERIALIZATIONS[name].encoding(UNTAGGED, False)
        yield Combination(f"{name}; tree", Grammar(own, STRUCTURES["tree"]))
    for kind, name in product(LABELLINGS.values(), Planes.structures):
        if isinstance(labelling := kind(), PlaneLabelling):
            planes: Encoding = Planes(UNTAGGED, name != "tree", labelling=labelling)
            title = f"{kind.name}, k = {labelling.k}; {name}"
            yield Combination(title, Grammar(planes, STRUCTURES[name]))


class Noise:
    """Random scores, a third of them `special`. Graphs would be dense without a likely stop."""

    def __init__(self, seed: int, special: Sequence[float]) -> None:
        self.random, self.special = np.random.default_rng(seed), special

    def select(self, rows: Ints) -> None:
        """It keeps nothing by row."""

    def log_probs(self, machine: Any) -> Floats:
        draws = self.random.random(machine.allowed().shape, np.float32)
        scores: Floats = -1 - 5 * draws
        for number, value in enumerate(self.special):
            scores[(draws * 1000).astype(int) % (3 * len(self.special)) == number] = value
        scores[draws[:, STOP] < 0.7, STOP] = 0
        return scores


def scorer(kind: str, encoding: Encoding, seed: int) -> Scorer:
    if kind == "cycles" and isinstance(encoding, Dpsg):
        return CycleScorer(seed)
    return Noise(seed, {"infinite": [np.inf, -np.inf], "NaN": [np.nan]}.get(kind, []))


def some_of(arcs: Sequence[Arc], length: int, chance: random.Random) -> Constraints:
    """Constraints that these arcs meet, so that a parse exists."""
    pairs = {arc[:2] for arc in arcs}
    drawn = ((chance.randint(0, length), chance.randint(1, length)) for _ in range(3))
    return Constraints(
        arcs=chance.sample(arcs, min(len(arcs), chance.randint(1, 5))),
        forbidden_arcs=[pair for pair in drawn if pair not in pairs],
    )


def try_batch(
    combination: Combination, lengths: Sequence[int], kind: str, how: Search, seed: int
) -> Counter[str]:
    grammar, tally = combination.grammar, Counter[str]()
    encoding, inventory = grammar.encoding, grammar.encoding.inventory
    sentences = [Sentence.from_words(["w"] * length) for length in lengths]
    known = [Constraints()] * len(sentences)
    if combination.constrained:
        witnesses = search(grammar.machine(sentences), Noise(seed + 1, []), Search())
        known = [
            some_of(inventory.arcs(found.parses[0].units), length, random.Random(seed))
            for found, length in zip(witnesses, lengths, strict=True)
        ]
    try:
        machine = grammar.machine(sentences, known)
    except SearchLimit:
        if not combination.constrained:
            raise
        return Counter(sentences=len(lengths), refused=len(lengths))
    results = search(machine, scorer(kind, encoding, seed), how)
    for sentence, own, found in zip(sentences, known, results, strict=True):
        is_legal = bool(found.parses)
        for written in found.parses:
            arcs, definition = inventory.arcs(written.units), grammar.structure.definition
            is_legal &= not definition.faults(len(sentence), arcs, ["root"], LABELS)
            is_legal &= {*own.arcs} <= {*arcs} and not {a[:2] for a in arcs} & {*own.forbidden_arcs}
            if grammar.rules and is_legal:
                cells.fill(parse := sentence.copy(), written.units, inventory, False, grammar.rules)
                is_legal = not sentence_breaches(grammar.rules, parse)
        tally.update(sentences=1, illegal=int(not is_legal))
    return tally


def soak(combination: Combination, count: int, longest: int, seed: int) -> Counter[str]:
    """Lengths are log-uniform, so that most sentences are short."""
    chance, tally = random.Random(f"{seed} {combination.name}"), Counter[str]()
    lengths = sorted(round(longest ** chance.random()) for _ in range(count - 1)) + [longest]
    size = 1 if combination.constrained else min(BATCH, math.ceil(count / 16))
    ways = list(product(SCORES, SEARCHES))
    chance.shuffle(ways)
    for start, (kind, how) in zip(range(0, count, size), cycle(ways)):
        faulthandler.dump_traceback_later(PATIENCE, exit=True, file=2)
        try:
            batch = lengths[start : start + size]
            tally += try_batch(combination, batch, kind, how, chance.getrandbits(32))
        finally:
            faulthandler.cancel_dump_traceback_later()
    return tally


def main(argv: Sequence[str] | None = None) -> int:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--sentences", type=int, default=1_000_000)
    options.add_argument("--longest", type=int, default=200)
    options.add_argument("--seed", type=int, default=0)
    options.add_argument(
        "--look-ahead-share",
        type=float,
        default=0.002,
        help="a machine that looks ahead, in Python, gets this share of an exact one's sentences",
    )
    args = options.parse_args(argv)
    every, total = list(combinations()), Counter[str]()
    shares = [args.look_ahead_share if each.looks_ahead else 1 for each in every]

    def rows() -> Iterator[list[object]]:
        for combination, share in zip(every, shares, strict=True):
            started, count = time.perf_counter(), math.ceil(args.sentences * share / sum(shares))
            total.update(tally := soak(combination, count, args.longest, args.seed))
            counts = [tally[name] for name in ("sentences", "illegal", "refused")]
            yield [combination.name, *counts, time.perf_counter() - started]

    print_table(
        ["Combination", "Sentences", "Illegal", "Refused by SearchLimit", "Seconds"], rows()
    )
    print(f"{total['illegal']:,} of {total['sentences']:,} parses are illegal")
    return int(total["illegal"] > 0)


if __name__ == "__main__":
    sys.exit(main())
