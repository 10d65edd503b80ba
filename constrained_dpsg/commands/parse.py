"""Parse text or a treebank."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from itertools import count

from constrained_dpsg.commands import options
from constrained_dpsg.errors import InputError
from constrained_dpsg.formats import tables, text
from constrained_dpsg.formats.confidence import marked
from constrained_dpsg.formats.files import STANDARD_STREAM, read_lines, source_name
from constrained_dpsg.models.spec import GRAPH, TREE
from constrained_dpsg.parser import ConstrainedParser, Parsable
from constrained_dpsg.sentence import Sentence

_PART = 65_536  # characters: running text is read in parts, since one line can hold it all


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "files",
        nargs="*",
        metavar="FILE",
        default=[STANDARD_STREAM],
        help="default: standard input",
    )
    options.add_output_options(parser)
    options.add_input_options(parser, ["text", "lines", "words", *tables.FORMATS], "running text")
    add("--to", choices=tables.OUTPUT_FORMATS, help="default: by OUT's name, else conllu")
    options.add_model_options(parser)
    add("--keep", action="store_true", help="hold the input's filled heads and labels fixed")
    add("--retag", action="store_true", help="replace the input's tags, features and lemmas")
    add("--nbest", type=int, metavar="K", help="write up to K parses of each sentence")
    add("--confidence", action="store_true", help="write each arc's confidence to MISC")


def run(args: Namespace) -> int:
    for path in args.files:
        _check_input(path, args)
    if args.unconstrained and args.nbest is not None:
        raise InputError("--nbest lists legal parses, so it cannot go with --unconstrained")
    parser = options.load_parser(args)
    ids = count(1)
    sentences = (sentence for path in args.files for sentence in _read(path, args, parser, ids))
    how = {"beam": args.beam, "keep": args.keep, "retag": args.retag}
    if args.nbest is None:
        found = options.with_progress(
            parser.parse_many(sentences, **how, constrained=not args.unconstrained)
        )
        parses: Iterator[Sentence] = map(marked, found) if args.confidence else found
    else:
        lists = options.with_progress(parser.nbest_many(sentences, args.nbest, **how))
        parses = (
            marked(p, args.confidence, rank) for each in lists for rank, p in enumerate(each, 1)
        )
    target = tables.output_format(args.output, args.to)
    if args.unconstrained and target != "conllu":
        raise InputError("only CoNLL-U can mark the illegal parses of --unconstrained")
    if args.unconstrained and args.confidence and parser.model.generator.spec.layout == "paper":
        raise InputError("in the paper's layout, --confidence needs the constraints")
    if target == "conllx" and TREE not in parser.layers:
        raise InputError("CoNLL-X holds trees, and this model writes graphs")
    parses = (tables.only_layer(each, parser.layers[-1] == GRAPH, target) for each in parses)
    tables.write(parses, args.output, target)
    return 0


def _check_input(path: str, args: Namespace) -> None:
    """Refuse early what would fail, or do harm, only after the model has loaded."""
    options.require_other_output(path, args)
    if args.keep and (args.format or tables.format_of(path)) not in tables.FORMATS:
        raise InputError(f"{source_name(path)}: --keep needs annotated input; try --from conllu")


def _read(
    path: str, args: Namespace, parser: ConstrainedParser, ids: Iterator[int]
) -> Iterator[Parsable]:
    name, source = args.format or tables.format_of(path) or "text", source_name(path)
    if args.keep and name not in tables.TREE_FORMATS and GRAPH not in parser.layers:
        raise InputError(f"{source}: --keep cannot hold this graph's arcs: the model writes trees")
    if name in tables.FORMATS:
        return tables.read(path, name, args.charset)
    lines = read_lines(path, args.charset, _PART if name == "text" else -1)
    lines = text.refusing_tables(lines, source, guessed=not args.format)
    if name == "text":
        return parser.encode_text(lines, ids)
    split = text.split_at_spaces if name == "words" else parser.model.segmenter.sentence
    return text.as_document(text.sentence_lines(lines, source, split), ids)
