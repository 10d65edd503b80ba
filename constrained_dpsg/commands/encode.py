"""Write a treebank as labels or strings, to train a tagger or a sequence model of your own."""

import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from constrained_dpsg.commands import options
from constrained_dpsg.encodings.codecs import ENCODINGS, codec
from constrained_dpsg.encodings.dpsg_text import escape
from constrained_dpsg.encodings.labels import LABELLINGS, Labelling
from constrained_dpsg.encodings.labels.base import name_arcs
from constrained_dpsg.encodings.labels.planes import PlaneLabelling
from constrained_dpsg.errors import DpsgWarning, InputError
from constrained_dpsg.formats import encoded, tables
from constrained_dpsg.formats.files import STANDARD_STREAM, open_output, source_name
from constrained_dpsg.models.spec import GRAPH, TREE
from constrained_dpsg.sentence import FAULT, RAW_OUTPUT, EmptyNode, Sentence, Word

HEADER_ENCODING, HEADER_LAYER, LOST = "dpsg_encoding", "dpsg_layer", "dpsg_lost"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", nargs="?", default=STANDARD_STREAM, help="default: standard input")
    options.add_output_options(parser)
    options.add_input_options(parser, tables.FORMATS, "conllu")
    add("--encoding", choices=ENCODINGS, default="dpsg", help="default: dpsg")
    add("-k", type=int, help="the number of planes (default: the fewest that hold every arc)")
    add(
        "--layer",
        choices=(TREE, GRAPH),
        help="default: for labels the graph, and for strings the tree, if the file has one",
    )


def run(args: Namespace) -> int:
    options.require_other_outputs([args.file], [args.output], args.overwrite)
    chosen = codec(args.encoding, args.k)
    sentences = list(tables.read(args.file, args.format, args.charset))
    layer = _layer(sentences, args)
    graphs = [sentence.tree if layer == TREE else sentence.enhanced for sentence in sentences]
    if isinstance(chosen, PlaneLabelling) and args.k is None:
        needed = (len(chosen.assign({arc[:2] for arc in arcs})) for arcs in graphs)
        chosen = codec(args.encoding, max([1, *needed]))
    header = [f"# {HEADER_ENCODING} = {args.encoding}", f"# {HEADER_LAYER} = {layer}"]
    losses: list[tuple[Sentence, list[str]]] = []
    with open_output(args.output) as file:
        for sentence, arcs in zip(sentences, graphs, strict=True):
            lost = list(_through_empty_nodes(sentence)) if layer == GRAPH else []
            try:
                if isinstance(chosen, Labelling):
                    labels, relations, unfit = chosen.encode(len(sentence), arcs)
                    lost += [name_arcs([arc]) for arc in unfit]
                    text = partial(encoded.format_labels, labels=labels, relations=relations)
                else:
                    words, string = (
                        map(escape, sentence.forms),
                        chosen.serialize(sentence.forms, arcs),
                    )
                    text = partial(encoded.format_string, escaped_words=words, text=string)
            except InputError as error:
                raise InputError(f"{sentence.where()}: {error}") from None
            sentence.drop_comments(HEADER_ENCODING, HEADER_LAYER, LOST, FAULT, RAW_OUTPUT)
            notes = [f"# {LOST} = {', '.join(lost)}"] * bool(lost)
            file.write(text(replace(sentence, comments=[*header, *sentence.comments, *notes])))
            header = []
            losses += [(sentence, lost)] * bool(lost)
    if losses:
        count, (first, named) = sum(len(lost) for _, lost in losses), losses[0]
        message = (
            f"{count:,} arcs of {len(losses):,} sentences need more planes or an empty node; a "
            f"{LOST} comment lists each, and the first is {named[0]} at {first.where()}"
        )
        warnings.warn(message, DpsgWarning, 1)
    return 0


def _layer(sentences: Sequence[Sentence], args: Namespace) -> str:
    has = {TREE: any(s.tree for s in sentences), GRAPH: any(s.enhanced for s in sentences)}
    order = [GRAPH, TREE] if args.encoding in LABELLINGS else [TREE, GRAPH]
    layer: str = args.layer or next((name for name in order if has[name]), order[0])
    if sentences and not has[layer]:
        raise InputError(f"{source_name(args.file)}: there is no {args.layer or 'arc'} to encode")
    for sentence in sentences if layer == TREE else ():
        for word in (word for word in sentence.words if word.head is None):
            raise InputError(f"{sentence.where(word)}: word {word.id} has no head")
    return layer


def _through_empty_nodes(sentence: Sentence) -> Iterator[str]:
    nodes: list[Word | EmptyNode] = [*sentence.words, *sentence.empty_nodes]
    for node in nodes if sentence.empty_nodes else ():
        for head, label in node.deps:
            if isinstance(head, str) or isinstance(node.id, str):
                yield f"{head}->{node.id} {label}"
