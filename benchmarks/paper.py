"""The DPSG paper's experiments, on corpora that you name.

    main      tables 1 to 4: one model on PTB, a UD treebank, SDP 2015 or SemEval-2016
    variants  table 6: serializations, prompts, plain-text relations and BART
    legality  section 5.4: the paper's own decoding, beside the constrained one
    domain    table 5: each --test with and without practice on its --unlabelled text
    few-shot  figure 3: shares of --train, from the base and from a parser of --source's trees

Models stay in --work, and experiments share them. The same command carries on after a kill.
"""

import argparse
import hashlib
import random
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks.runs import Figures, once, print_table, remembered, trained
from constrained_dpsg import ConstrainedParser, DpsgError, InputError, adapt, evaluate, read, write
from constrained_dpsg.formats.tables import FORMATS, chosen_format
from constrained_dpsg.training.settings import Settings

RECIPES = Path(__file__).parents[1] / "recipes"
PRESETS = {"paper": RECIPES / "paper.toml", "small": RECIPES / "paper-small.toml"}
VARIANTS: dict[str, dict[str, Any]] = {
    "dpsg": {},
    "prufer": {"encoding": "prufer"},
    "bracket-tree": {"encoding": "bracket-tree"},
    "no-pos": {"gold_tags": False},
    "no-pid": {"no_positions": True},
    "no-pid-no-pos": {"no_positions": True, "gold_tags": False},
    "plain-relations": {"plain_relations": True},
    "bart": {"base": "facebook/bart-base"},
}
# Shares of the training set, and of a curve's minutes: few sentences are soon learnt.
SHOTS = {0.001: 0.05, 0.01: 0.15, 0.1: 0.35, 1.0: 0.45}
ADAPTATION_SHARE = 0.25  # of a row's minutes, on top of them


class Experiments:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args, self.work = args, Path(args.work)
        given = {"minutes": args.minutes, "base": args.base, "format": args.format}
        self.common = {"config": PRESETS[args.preset], "gold_tags": True}
        self.common |= {name: value for name, value in given.items() if value is not None}
        preset = Settings.load(PRESETS[args.preset])
        self.minutes, self.base = args.minutes or preset.minutes, args.base or preset.base

    def model(self, name: str, **settings: Any) -> Path:
        return trained(self.work / name, self.args.train, self.args.dev, **self.common | settings)

    def score(self, folder: Path, test: str, constrained: bool = True) -> Figures:
        """Without UD's rules, which only some serializations can obey."""
        args = self.args

        def measure() -> Figures:
            gold = list(read(test, args.format))[:: args.every]
            parser = ConstrainedParser.from_pretrained(folder, rules=False)
            given = (sentence.bare(keep_tags=True) for sentence in gold)
            beam = None if constrained else args.beam
            parses = list(parser.parse_many(given, beam=beam, constrained=constrained))
            scores = evaluate(gold, parses, punctuation=not args.no_punct)
            names = ("UF", "LF") if parser.layers == ["graph"] else ("UAS", "LAS")
            faults = [parse.fault for parse in parses if parse.fault]
            ill_formed = sum(fault.startswith("ill-formed") for fault in faults)
            return {
                "unlabelled": scores[names[0]].f1,
                "labelled": scores[names[1]].f1,
                "formed": 100 - 100 * ill_formed / len(gold),
                "legal": 100 - 100 * len(faults) / len(gold),
            }

        digest = hashlib.sha256(Path(test).read_bytes()).hexdigest()
        key = digest, args.every, args.no_punct, constrained or f"beam {args.beam}"
        return remembered(folder, key, measure)

    def accuracy(self, folder: Path, test: str) -> list[float]:
        figures = self.score(folder, test)
        return [figures["unlabelled"], figures["labelled"]]

    def main(self) -> None:
        rows = ([test, *self.accuracy(self.model("dpsg"), test)] for test in self.args.test)
        print_table(["Test set", "UAS or UF", "LAS or LF"], rows)

    def variants(self) -> None:
        rows = (
            [name, test, *self.accuracy(self.model(name, **VARIANTS[name]), test)]
            for name in self.args.only or VARIANTS
            for test in self.args.test
        )
        print_table(["Variant", "Test set", "UAS", "LAS"], rows)

    def legality(self) -> None:
        rows = (
            [test, "on" if on else "off", *self.score(self.model("dpsg"), test, on).values()]
            for test in self.args.test
            for on in (False, True)
        )
        columns = ["UAS or UF", "LAS or LF", "Well formed, %", "Legal, %"]
        print_table(["Test set", "Constraints", *columns], rows)

    def domain(self) -> None:
        if len(self.args.unlabelled) != len(self.args.test):
            raise InputError("give one --unlabelled file for each --test file")
        print_table(["Test set", "Intermediate fine-tuning", "UAS", "LAS"], self._domain_rows())

    def _domain_rows(self) -> Iterator[Sequence[object]]:
        settings: dict[str, Any] = {"base": self.base}
        settings |= {"minutes": ADAPTATION_SHARE * self.minutes} if self.minutes else {}
        for number, (test, text) in enumerate(
            zip(self.args.test, self.args.unlabelled, strict=True)
        ):
            yield test, "no", *self.accuracy(self.model("dpsg"), test)
            base = self.work / f"adapted-base-{number + 1}"
            once(base, {"text": text, **settings}, partial(adapt, text, base, **settings))
            adapted = self.model(f"adapted-{number + 1}", base=str(base))
            yield test, "yes", *self.accuracy(adapted, test)

    def few_shot(self) -> None:
        args = self.args
        if not args.source:
            raise InputError("few-shot needs --source, the treebank of trees to start from")
        settings = {name: value for name, value in self.common.items() if name != "format"}
        settings |= {"format": args.source_format} if args.source_format else {}
        source = trained(self.work / "dpsg", args.source, args.source_dev, **settings)
        sentences, format_ = (
            list(read(args.train, args.format)),
            chosen_format(args.train, args.format),
        )
        random.Random(0).shuffle(sentences)
        rows = []
        for share, time_share in SHOTS.items():
            count = max(1, int(share * len(sentences)))
            shots = self.work / f"shots-{share:g}.{FORMATS[format_].suffix}"
            write(sentences[:count], shots)
            fresh = self.common | {"layers": "graph"}
            fresh |= {"minutes": time_share * self.minutes} if self.minutes else {}
            transferred = fresh | {"start_from": str(source), "base": Settings().base}
            folders = [
                trained(self.work / f"{name}-{share:g}", shots, args.dev, **own)
                for name, own in (("from-trees", transferred), ("from-base", fresh))
            ]
            rows += [
                [test, count, *(self.score(folder, test)["labelled"] for folder in folders)]
                for test in args.test
            ]
        print_table(["Test set", "Sentences", "LF from trees", "LF from the base"], rows)
        plot([row for row in rows if row[0] == args.test[0]], self.work / "few-shot.svg")


def plot(rows: Sequence[Sequence[Any]], path: Path) -> None:
    from matplotlib.figure import Figure

    _, counts, *curves = zip(*rows, strict=True)
    figure = Figure((5, 3.2), layout="constrained")
    axes = figure.subplots()
    for curve, label in zip(curves, ("from a tree parser", "from the base"), strict=True):
        axes.plot(counts, curve, marker="o", label=label)
    axes.set(xscale="log", xlabel="Training sentences", ylabel="LF")
    axes.legend()
    figure.savefig(path, metadata={"Date": None})
    print(f"The plot is in {path}")


def main(argv: Sequence[str] | None = None) -> None:
    options = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = options.add_argument
    add("experiment", choices=["main", "variants", "legality", "domain", "few-shot"])
    add("--train", required=True)
    add("--dev")
    add("--test", required=True, nargs="+")
    add("--work", required=True, metavar="FOLDER")
    add("--from", dest="format", choices=list(FORMATS), help="default: by each file's name")
    add("--preset", choices=list(PRESETS), default="paper", help="default: paper")
    add("--minutes", type=float, help="for each row, instead of the preset's budget")
    add("--base", help="instead of the preset's; the paper has google/mt5-base beyond English")
    add("--no-punct", action="store_true", help="score without punctuation, as for PTB")
    add("--every", type=int, default=1, metavar="N", help="score every Nth test sentence")
    add("--only", nargs="+", choices=list(VARIANTS), help="variants: these rows")
    add("--beam", type=int, default=1, help="legality: without constraints (the authors' code: 4)")
    add("--unlabelled", nargs="+", default=[], help="domain: text, or a treebank's words")
    add("--source", help="few-shot: the trees")
    add("--source-dev")
    add("--source-format", choices=list(FORMATS))
    args = options.parse_args(argv)
    for path in (args.train, *args.test, *args.unlabelled):
        if not Path(path).is_file():
            options.error(f"{path} is not a file")
    Path(args.work).mkdir(parents=True, exist_ok=True)
    getattr(Experiments(args), args.experiment.replace("-", "_"))()


if __name__ == "__main__":
    try:
        main()
    except DpsgError as error:
        sys.exit(f"error: {error}")
