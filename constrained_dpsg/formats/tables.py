"""The annotated formats by name: reading and writing whole files."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from constrained_dpsg.errors import InputError
from constrained_dpsg.formats import conllu, conllx, sdp, semeval16
from constrained_dpsg.formats.files import PathLike, open_output, read_lines, source_name
from constrained_dpsg.sentence import Sentence


class TableFormat(NamedTuple):
    read: Callable[[Iterable[str], str], Iterator[Sentence]]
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


def format_of(path: PathLike) -> str | None:
    """The format that a file's name suggests."""
    suffix = re.sub(r"\.gz$", "", source_name(path).lower()).rpartition(".")[2]
    return next((name for name, each in FORMATS.items() if each.suffix == suffix), None)


def chosen_format(path: PathLike, name: str | None) -> str:
    name = name or format_of(path) or "conllu"
    if name not in FORMATS:
        raise InputError(f"unknown format {name!r}; choose from {', '.join(FORMATS)}")
    return name


def read(path: PathLike, format: str | None = None, charset: str = "utf-8") -> Iterator[Sentence]:
    """Stream a file's sentences. The format follows the file's name, or else is CoNLL-U."""
    return FORMATS[chosen_format(path, format)].read(read_lines(path, charset), source_name(path))


def write(sentences: Iterable[Sentence], path: PathLike, format: str | None = None) -> None:
    """The file appears under its name only when it is complete."""
    if isinstance(sentences, Sentence):
        raise InputError("write takes several sentences; put one in a list")
    table = FORMATS[chosen_format(path, format)]
    with open_output(path) as file:
        file.write(table.header)
        for number, sentence in enumerate(sentences, 1):
            if table.needs_ids and sentence.comment("sent_id") is None:
                sentence = replace(sentence, comments=[*sentence.comments, f"# sent_id = {number}"])
            file.write(table.format_sentence(sentence))
