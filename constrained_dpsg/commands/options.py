"""Options that several subcommands share."""

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from threading import RLock

from tqdm import tqdm

from constrained_dpsg.errors import InputError
from constrained_dpsg.formats.files import STANDARD_STREAM, source_name
from constrained_dpsg.models.devices import PRECISIONS
from constrained_dpsg.models.layer_names import LAYER_NAMES
from constrained_dpsg.parser import ConstrainedParser
from constrained_dpsg.structures import STRUCTURES


def add_input_options(
    parser: ArgumentParser, formats: Iterable[str], default: str, of: str = "the input"
) -> None:
    parser.add_argument(
        "--from",
        dest="format",
        choices=list(formats),
        help=f"{of}'s format (default: by the file's name, else {default})",
    )
    parser.add_argument("--charset", default="utf-8", help="the input's encoding (default: utf-8)")


def add_output_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", default=STANDARD_STREAM, metavar="OUT", help="default: standard output")
    add("--overwrite", action="store_true", help="let OUT be one of the input files")


def require_other_outputs(inputs: Iterable[str], outputs: Iterable[str], overwrite: bool) -> None:
    """An input may hold someone's annotation."""
    files = set()
    for path in inputs:
        try:
            status = os.fstat(sys.stdin.fileno()) if path == STANDARD_STREAM else os.stat(path)
        except OSError as error:
            raise InputError(f"{source_name(path)}: {error.strerror}") from error
        files.add((status.st_dev, status.st_ino))
    for output in filter(os.path.isfile, () if overwrite else outputs):
        if ((status := os.stat(output)).st_dev, status.st_ino) in files:
            raise InputError(f"{output} is also the input; use --overwrite to replace it")


def add_legality_options(parser: ArgumentParser) -> None:
    parser.add_argument("--structure", help=f"which parses are legal: {', '.join(STRUCTURES)}")
    parser.add_argument("--rules", help="the annotation scheme's rules: ud, none or a file")


def add_model_options(parser: ArgumentParser) -> None:
    parser.add_argument("-m", "--model", help="en, en-fast, a folder or a Hub id (default: en)")
    parser.add_argument("--revision", help="of a model on the Hub: a branch, tag or commit")
    parser.add_argument(
        "--layers", help=f"which to write, of {','.join(LAYER_NAMES)} (default: all of the model's)"
    )
    add_legality_options(parser)
    parser.add_argument(
        "--beam", type=int, help="the beam's width (default: a beam only where needed)"
    )
    parser.add_argument(
        "--unconstrained", action="store_true", help="mask nothing; mark each illegal parse"
    )
    parser.add_argument("--device", help="cpu, cuda, ... (default: cuda if there is one)")
    parser.add_argument(
        "--precision", choices=PRECISIONS, help="of the arithmetic (default: the fastest)"
    )


def load_parser(args: Namespace) -> ConstrainedParser:
    return ConstrainedParser.from_pretrained(
        args.model or "en",
        layers=args.layers,
        structure=args.structure,
        rules=args.rules,
        device=args.device,
        precision=args.precision,
        revision=args.revision,
    )


def with_progress[Item](items: Iterable[Item], total: int | None = None) -> Iterator[Item]:
    """Shown on a terminal only, and only once the work takes a while."""
    tqdm.set_lock(RLock())  # its own lock spans processes, and so starts one to keep track of it
    return iter(tqdm(items, total=total, unit=" sentences", disable=None, leave=False, delay=2))
