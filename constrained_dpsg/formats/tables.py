"""The annotated formats by name: reading and writing whole files."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from constrained_dpsg.errors import InputError
from constrained_dpsg.formats import conllu, conllx, records, sdp, semeval16
from constrained_dpsg.formats.files import PathLike, open_output, read_lines, source_name
from constrained_dpsg.sentence import Sentence


class TableFormat(NamedTuple):
    read: Callable[[Iterable[str], str, int], Iterator[Sentence]]  # lines, source and first line
    format_sentence: Callable[[Sentence], str]
    suffix: str
    graph_structure: str  # what its graphs are meant to be
    header: str = ""
    needs_ids: bool = False


FORMATS = {
    "conllu": TableFormat(conllu.read, conllu.format_sentence, "conllu", "rooted"),
    "conllx": TableFormat(conllx.read, conllx.format_sentence, "conllx", "rooted"),
    "sdp": TableFormat(sdp.read, sdp.format_sentence, "sdp", "dag", sdp.HEADER + "\n", True),
    "semeval16": TableFormat(semeval16.read, semeval16.format_sentence, "conll", "rooted-dag"),
}
TREE_FORMATS = ("conllu", "conllx")
OUTPUT_FORMATS = (*FORMATS, "jsonl", "dpsg")


def _suffix(path: PathLike) -> str:
    return re.sub(r"\.gz$", "", source_name(path).lower()).rpartition(".")[2]


def output_format(path: PathLike, name: str | None) -> str:
    """One of OUTPUT_FORMATS, which has two that cannot be read back."""
    wanted = name or _suffix(path)
    return wanted if wanted in ("jsonl", "dpsg") else chosen_format(path, name)


def format_of(path: PathLike) -> str | None:
    """The format that a file's name suggests."""
    suffix = _suffix(path)
    return next((name for name, each in FORMATS.items() if each.suffix == suffix), None)


def chosen_format(path: PathLike, name: str | None) -> str:
    name = name or format_of(path) or "conllu"
    if name not in FORMATS:
        raise InputError(f"unknown format {name!r}; choose from {', '.join(FORMATS)}")
    return name


def read(path: PathLike, format: str | None = None, charset: str = "utf-8") -> Iterator[Sentence]:
    """Stream a file's sentences. The format follows the file's name, or else is CoNLL-U."""
    return FORMATS[chosen_format(path, format)].read(
        read_lines(path, charset), source_name(path), 1
    )


def write(sentences: Iterable[Sentence], path: PathLike, format: str | None = None) -> None:
    """The file appears under its name only when it is complete."""
    if isinstance(sentences, Sentence):
        raise InputError("write takes several sentences; put one in a list")
    name = output_format(path, format)
    with open_output(path) as file:
        file.write(header(name))
        for number, sentence in enumerate(sentences, 1):
            file.write(formatted(sentence, number, name))


def header(name: str) -> str:
    return FORMATS[name].header if name in FORMATS else ""


def formatted(sentence: Sentence, number: int, name: str) -> str:
    if name == "jsonl":
        return records.format_sentence(sentence, number)
    if name == "dpsg":
        return sentence.to_dpsg() + "\n"
    if FORMATS[name].needs_ids and sentence.comment("sent_id") is None:
        sentence = replace(sentence, comments=[*sentence.comments, f"# sent_id = {number}"])
    return FORMATS[name].format_sentence(sentence)


def only_layer(sentence: Sentence, is_graph: bool, name: str) -> Sentence:
    """For a format that takes either layer: the new one, never one that only passed through."""
    for word in () if name in (*TREE_FORMATS, "jsonl") else sentence.words:
        if is_graph:
            word.head = word.deprel = None
        else:
            word.deps = ()
    return sentence
