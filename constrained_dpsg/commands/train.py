"""Train a parser on a treebank. After a kill, the same command carries on."""

import logging
from argparse import SUPPRESS, ArgumentParser, Namespace
from dataclasses import fields
from typing import Any

from tqdm.contrib.logging import logging_redirect_tqdm

from constrained_dpsg.commands import options
from constrained_dpsg.formats.tables import FORMATS
from constrained_dpsg.training.settings import Settings, value_type


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("train", metavar="TRAIN", help="the training file")
    add("--dev", help="the file that picks the best checkpoint (default: 5%% of TRAIN)")
    add("-o", "--output", required=True, metavar="FOLDER", help="where to save the model")
    options.add_input_options(parser, FORMATS, "conllu")
    add("--config", metavar="FILE", help="a TOML file of settings, which options override")
    add("--overwrite", action="store_true", help="replace a model that is in FOLDER")
    for setting in fields(Settings):
        kind, text = value_type(setting.type), setting.metadata["help"]
        details: dict[str, Any] = {"action": "store_true"}
        if kind is not bool:
            details = {"type": kind, "choices": setting.metadata.get("choices")}
            text += f" (default: {setting.default})" * (setting.default is not None)
        add("--" + setting.name.replace("_", "-"), default=SUPPRESS, help=text, **details)


def run(args: Namespace) -> int:
    from constrained_dpsg.training.trainer import logger, train

    logger.setLevel(logging.INFO)
    logger.handlers[:] = [logging.StreamHandler()]
    with logging_redirect_tqdm([logger]):
        train(**vars(args))
    return 0
