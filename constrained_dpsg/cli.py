"""The `dpsg` command."""

import io
import os
import signal
import sys
import warnings
from argparse import ArgumentParser
from collections.abc import Sequence
from importlib import import_module

from constrained_dpsg.errors import DpsgError
from constrained_dpsg.heap import collecting_garbage_rarely
from constrained_dpsg.version import __version__

COMMANDS = ("parse", "train", "adapt", "evaluate", "check", "show", "encode", "decode", "grammar")


def main(argv: Sequence[str] | None = None) -> int:
    try:
        return _run(argv)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


def _run(argv: Sequence[str] | None) -> int:
    modules = {name: import_module(f"constrained_dpsg.commands.{name}") for name in COMMANDS}
    parser = ArgumentParser("dpsg", description="Dependency parsing by constrained generation.")
    parser.add_argument("--version", action="store_true", help="print the version")
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, module in modules.items():
        module.add_arguments(
            subparsers.add_parser(name, help=module.__doc__, description=module.__doc__)
        )
    args = parser.parse_args(argv)
    if vars(args).pop("version"):
        print(__version__)
        return 0
    if (command := vars(args).pop("command")) is None:
        parser.error(f"choose a command: {', '.join(COMMANDS)}")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # reports quote labels in any script
    try:
        with warnings.catch_warnings(), collecting_garbage_rarely():
            warnings.showwarning = lambda message, *_, **__: _say("warning", message)
            status: int = modules[command].run(args)
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        os.dup2(
            os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno()
        )  # or Python complains at exit
        return 141
    except (DpsgError, OSError) as error:
        _say("error", error)
        return 1


def _say(kind: str, message: object) -> None:
    print(f"dpsg: {kind}: {' '.join(str(message).splitlines())}", file=sys.stderr)
