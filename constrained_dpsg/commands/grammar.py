"""Write the formation grammar of one sentence, for other tools to load."""

from argparse import ArgumentParser, Namespace

from constrained_dpsg.encodings.formation import SYNTAXES, formation_grammar
from constrained_dpsg.encodings.serializations import SERIALIZATIONS
from constrained_dpsg.formats.files import STANDARD_STREAM, open_output
from constrained_dpsg.models.folder import read_spec
from constrained_dpsg.models.spec import GRAPH


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("words", nargs="+", metavar="WORD", help="the sentence's words; spaces split them too")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("-m", "--model", help="take labels and encoding from it (default: en)")
    source.add_argument("--labels", help="the labels, split by commas")
    add("--encoding", choices=list(SERIALIZATIONS), help="default: the model's, or dpsg")
    add("--graph", action="store_true", help="a word may have several heads or none")
    add("--syntax", choices=list(SYNTAXES), default="lark", help="default: lark")


def run(args: Namespace) -> int:
    graph, encoding = args.graph, args.encoding or "dpsg"
    if args.labels is None:
        spec = read_spec(args.model or "en")
        layer = spec.layers[-1 if graph else 0]
        labels, graph = layer.inventory.labels, graph or layer.name == GRAPH
        encoding = args.encoding or (spec.serialization if spec.layout == "paper" else "dpsg")
    else:
        labels = [label.strip() for label in args.labels.split(",")]
    words = " ".join(args.words).split()
    text = formation_grammar(words, labels, encoding=encoding, graph=graph, syntax=args.syntax)
    with open_output(STANDARD_STREAM) as file:
        file.write(text)
    return 0
