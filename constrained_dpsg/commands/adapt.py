"""Let a base practise on a domain's unlabelled text, before it is trained as a parser."""

from argparse import ArgumentParser, Namespace

from constrained_dpsg.commands import options, train
from constrained_dpsg.formats.tables import FORMATS
from constrained_dpsg.training.settings import ADAPTATION_SETTINGS


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("text", metavar="TEXT", help="text, or a treebank of which only the words are read")
    add("-o", "--output", required=True, metavar="FOLDER", help="where to save the checkpoint")
    options.add_input_options(parser, ["text", *FORMATS], "text")
    add("--overwrite", action="store_true", help="write into a FOLDER that is not empty")
    train.add_settings(parser, ADAPTATION_SETTINGS)


def run(args: Namespace) -> int:
    from constrained_dpsg.training.adaptation import adapt

    with train.training_process():
        adapt(**vars(args))
    return 0
