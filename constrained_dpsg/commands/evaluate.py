"""Score a system's file, or a model, against a gold file."""

import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from constrained_dpsg.commands import options
from constrained_dpsg.errors import DpsgWarning, InputError
from constrained_dpsg.formats import tables
from constrained_dpsg.formats.text import running_text
from constrained_dpsg.sentence import Sentence
from constrained_dpsg.training.breakdown import GROUPINGS, breakdown
from constrained_dpsg.training.metrics import Score, evaluate

_MODEL_OPTIONS = (
    *("model", "revision", "layers", "structure", "rules", "beam", "unconstrained", "device"),
    *("precision", "raw", "gold_tags"),
)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("gold", metavar="GOLD")
    add("system", metavar="SYSTEM", nargs="?", help="without it, the model parses GOLD's words")
    options.add_input_options(parser, tables.FORMATS, "conllu")
    options.add_model_options(parser)
    add("--no-punct", action="store_true", help="leave punctuation out of UAS and LAS, as for PTB")
    add("--by", action="append", choices=GROUPINGS, default=[], help="break LAS or LF down")
    given = parser.add_mutually_exclusive_group()
    given.add_argument("--raw", action="store_true", help="parse GOLD's raw text, not its words")
    given.add_argument("--gold-tags", action="store_true", help="show the model GOLD's UPOS tags")


def run(args: Namespace) -> int:
    gold = list(tables.read(args.gold, args.format, args.charset))
    if not gold:
        raise InputError(f"{args.gold}: the gold file has no sentences")
    if args.system is None:
        system = _parse(gold, args)
        given = "raw text" if args.raw else "gold words" + " and gold tags" * args.gold_tags
        title = f"{args.model or 'en'}, from {given}"
    elif any(getattr(args, name) for name in _MODEL_OPTIONS):
        raise InputError("give either a SYSTEM file or a model and its options, not both")
    else:
        system, title = (
            list(tables.read(args.system, _system_format(args), args.charset)),
            args.system,
        )
    scores = evaluate(gold, system, punctuation=not args.no_punct)
    if not scores.keys() & {"LAS", "LF"}:
        warnings.warn("no arcs are scored: the two sides share no tree or graph", DpsgWarning, 1)
    if tables.chosen_format(args.gold, args.format) != "conllu":
        scores = {name: score for name, score in scores.items() if name not in ("ELAS", "EULAS")}
    print(f"{title}, against {args.gold}" + ", without punctuation" * args.no_punct)
    if args.unconstrained or any(sentence.fault for sentence in system):
        print(f"{sum(bool(s.fault) for s in system):,} of {len(system):,} parses are illegal")
    print(f"{'Metric':10}{'Precision':>10}{'Recall':>10}{'F1':>10}")
    for name, score in scores.items():
        print(f"{name:10}{score.precision:10.2f}{score.recall:10.2f}{score.f1:10.2f}")
    for grouping in args.by:
        _print_breakdown(grouping, breakdown(gold, system, grouping, not args.no_punct))
    return 0


def _system_format(args: Namespace) -> str | None:
    """A parse in CoNLL-U may be scored against a gold file that needs --from."""
    return (
        "conllu"
        if tables.format_of(args.system) == "conllu" != tables.format_of(args.gold)
        else args.format
    )


def _print_breakdown(grouping: str, scores: dict[str, Score]) -> None:
    width = max(map(len, [grouping, *scores])) + 2
    columns = "".join(
        f"{name:>10}" for name in ("Gold arcs", "Missed", "Precision", "Recall", "F1")
    )
    print(f"\n{grouping.capitalize():{width}}{columns}")
    for name, score in scores.items():
        counts = f"{score.gold:10,}{score.gold - score.correct:10,}"
        print(f"{name:{width}}{counts}{score.precision:10.2f}{score.recall:10.2f}{score.f1:10.2f}")


def _parse(gold: Sequence[Sentence], args: Namespace) -> list[Sentence]:
    from constrained_dpsg.training.data import warn_of_unseen_labels

    parser = options.load_parser(args)
    warn_of_unseen_labels(gold, parser.model.generator.spec.layers[: len(parser.layers)])
    how = {"beam": args.beam, "constrained": not args.unconstrained}
    if args.raw:
        return list(options.with_progress(parser.parse_text(running_text(gold), **how)))
    bare = (sentence.bare(args.gold_tags) for sentence in gold)
    return list(options.with_progress(parser.parse_many(bare, **how), len(gold)))
