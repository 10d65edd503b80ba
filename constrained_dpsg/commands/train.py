"""Train a parser on a treebank. After a kill, the same command carries on."""

import logging
import os
from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import fields
from typing import Any

from tqdm.contrib.logging import logging_redirect_tqdm

from constrained_dpsg.commands import options
from constrained_dpsg.formats.tables import FORMATS
from constrained_dpsg.heap import keep_freed_memory
from constrained_dpsg.training.settings import Settings, value_type


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("train", metavar="TRAIN", help="the training file")
    add("--dev", help="the file that picks the best checkpoint (default: 5%% of TRAIN)")
    add("--silver", metavar="FILE", help="a model-labelled treebank; each epoch adds a sample")
    add("-o", "--output", required=True, metavar="FOLDER", help="where to save the model")
    options.add_input_options(parser, FORMATS, "conllu")
    add("--config", metavar="FILE", help="a TOML file of settings, which options override")
    add("--overwrite", action="store_true", help="replace a model that is in FOLDER")
    add_settings(parser, [setting.name for setting in fields(Settings)])


def add_settings(parser: ArgumentParser, names: Collection[str]) -> None:
    for setting in (each for each in fields(Settings) if each.name in names):
        kind, text = value_type(setting.type), setting.metadata["help"]
        details: dict[str, Any] = {"action": "store_true"}
        if kind is not bool:
            details = {"type": kind, "choices": setting.metadata.get("choices")}
            text += f" (default: {setting.default})" * (setting.default is not None)
        option = "--" + setting.name.replace("_", "-")
        short = ["-k"] * (setting.name == "planes")
        parser.add_argument(*short, option, default=SUPPRESS, help=text, **details)


@contextmanager
def training_process() -> Iterator[None]:
    keep_freed_memory()
    logger = logging.getLogger("constrained_dpsg")
    logger.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.WARNING)
    logger.handlers[:] = [logging.StreamHandler()]
    try:
        with logging_redirect_tqdm([logger]):
            yield
    finally:
        logger.handlers.clear()


def run(args: Namespace) -> int:
    from constrained_dpsg.training.trainer import train

    with training_process():
        train(**vars(args))
    return 0
