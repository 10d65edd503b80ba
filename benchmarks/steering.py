"""What rules, constraints, n-best lists and confidence achieve on a treebank.

python benchmarks/steering.py TREEBANK [-m MODEL]
python benchmarks/steering.py TREEBANK --replay     # which gold trees the masks refuse
"""

import argparse
import random
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks.official import as_document, validator_errors
from constrained_dpsg import ConstrainedParser, Constraints, Sentence, read
from constrained_dpsg.steering.rules import main_type
from constrained_dpsg.structures import STRUCTURES
from constrained_dpsg.training.data import example

BINS = 10


def right_words(gold: Sentence, parse: Sentence) -> list[bool]:
    """As LAS counts them: subtypes are ignored."""
    return [
        a.head == b.head and main_type(a.deprel or "") == main_type(b.deprel or "")
        for a, b in zip(gold.words, parse.words, strict=True)
    ]


def percent(flags: Sequence[Sequence[bool]]) -> float:
    return 100 * sum(map(sum, flags)) / sum(map(len, flags))


def refused_gold_trees(parser: ConstrainedParser, gold: Sequence[Sentence]) -> list[Sentence]:
    """Feeds each gold decision to masks that see the words and gold FEATS, but no arc or UPOS."""
    generator, refused = parser.model.generator, []
    grammar = parser.grammars[0]
    for sentence in gold:
        given = sentence.copy()
        for word in given.words:
            word.head = word.deprel = word.upos = None
        units = example(sentence, generator, parser.model.rules).units[0]
        machine = grammar.machine([given])
        for choice in grammar.encoding.choices(units):
            if not (machine.allowed()[0, choice] and machine.permits(0, choice)):
                break
            machine.advance(np.array([choice]))
        if not machine.done[0] or machine.written(0).units != units:
            refused.append(sentence)
    return refused


def random_constraints(gold: Sentence, labels: Sequence[str], chance: random.Random) -> Constraints:
    """From one gold arc to all; of some, only the head or only the label."""
    words = chance.sample(gold.words, chance.randint(1, len(gold)))
    kinds = {word.id: chance.choice(["head", "label", "both", "both"]) for word in words}
    return Constraints(
        heads={
            w.id: w.head or 0 for w in words if kinds[w.id] != "label" or w.deprel not in labels
        },
        labels={w.id: str(w.deprel) for w in words if kinds[w.id] != "head" and w.deprel in labels},
    )


def report_constraints(parser: ConstrainedParser, gold: Sequence[Sentence]) -> None:
    chance, labels = random.Random(0), parser.grammars[0].encoding.inventory.labels
    known = [random_constraints(sentence, labels, chance) for sentence in gold]
    with warnings.catch_warnings(record=True) as waivers:
        warnings.simplefilter("always")
        parses = list(parser.parse_many([s.bare() for s in gold], known))  # raises if it refuses
    honoured = sum(
        all(parse.words[word - 1].head == head for word, head in own.heads.items())
        and all(parse.words[word - 1].deprel == label for word, label in own.labels.items())
        for parse, own in zip(parses, known, strict=True)
    )
    legal = sum(not STRUCTURES["tree"].definition.faults(len(p), p.arcs) for p in parses)
    failing = {sentence for sentence, _ in validator_errors(as_document(parses))}
    print(f"Random gold constraints, {len(gold)} sentences: {honoured} honoured, {legal} legal,")
    print(
        f"  none refused, {len(waivers)} warn of a broken rule, {len(failing)} fail the validator"
    )
    for waiver in waivers[:5]:
        print("   ", waiver.message)


def report_one_pin(
    parser: ConstrainedParser, gold: Sequence[Sentence], parses: Sequence[Sentence]
) -> None:
    chance, labels = random.Random(0), parser.grammars[0].encoding.inventory.labels
    cases = []
    for ours, theirs in zip(gold, parses, strict=True):
        right = right_words(ours, theirs)
        if wrong := [w for w in ours.words if not right[w.id - 1] and w.deprel in labels]:
            cases.append((ours, theirs, chance.choice(wrong)))
    pins = [Constraints({w.id: w.head or 0}, {w.id: w.deprel or ""}) for _, _, w in cases]
    again = parser.parse_many([ours.bare() for ours, _, _ in cases], pins)
    before: list[list[bool]] = []
    after: list[list[bool]] = []
    for (ours, theirs, word), new in zip(cases, again, strict=True):
        for flags, parse in ((before, theirs), (after, new)):
            flags.append([ok for i, ok in enumerate(right_words(ours, parse), 1) if i != word.id])
    print(f"Pinning one wrong word, {len(cases)} sentences: LAS on the other words", end=" ")
    print(f"{percent(before):.2f} -> {percent(after):.2f}")


def report_oracle(parser: ConstrainedParser, gold: Sequence[Sentence]) -> None:
    lists = parser.nbest_many([sentence.bare() for sentence in gold], 10)
    flags = [[right_words(s, parse) for parse in each] for s, each in zip(gold, lists, strict=True)]
    first, oracle = [each[0] for each in flags], [max(each, key=sum) for each in flags]
    print(f"10 best: LAS {percent(first):.2f} for the first, {percent(oracle):.2f} for the oracle")


def calibration_error(confidences: np.ndarray, right: np.ndarray) -> float:
    """Expected calibration error, over bins of equal width."""
    bins = np.minimum((confidences * BINS).astype(int), BINS - 1)
    return float(np.abs(np.bincount(bins, confidences - right)).sum() / len(right))


def report_confidence(gold: Sequence[Sentence], parses: Sequence[Sentence]) -> None:
    flags = [
        [a == b for a, b in zip(g.tree, p.tree, strict=True)]
        for g, p in zip(gold, parses, strict=True)
    ]
    right = np.concatenate(flags)
    confidences = np.array([word.confidence for parse in parses for word in parse.words])
    doubtful = np.argsort(confidences)[: len(right) // 10]
    whole = np.array([parse.confidence for parse in parses]), np.array(list(map(all, flags)))
    print(f"Calibration error: {calibration_error(confidences, right):.4f} for words,", end=" ")
    print(f"{calibration_error(*whole):.4f} for sentences")
    share = (~right[doubtful]).sum() / (~right).sum()
    print(f"The least confident 10% of words hold {share:.1%} of the errors")


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("treebank")
    options.add_argument("-m", "--model", default="en")
    options.add_argument("--replay", action="store_true")
    args = options.parse_args()
    gold, parser = list(read(args.treebank)), ConstrainedParser.from_pretrained(args.model)
    if args.replay:
        refused = refused_gold_trees(parser, gold)
        print(f"{len(gold) - len(refused)} of {len(gold)} gold trees replay")
        for sentence in refused:
            print(sentence.where(), sentence.comment("sent_id"))
        return
    parses = list(parser.parse_many([sentence.bare() for sentence in gold]))
    report_confidence(gold, parses)
    report_one_pin(parser, gold, parses)
    report_constraints(parser, gold)
    report_oracle(parser, gold)


if __name__ == "__main__":
    main()
