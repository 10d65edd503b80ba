"""Which files a run reads, and where each one's parses go."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from constrained_dpsg.errors import InputError
from constrained_dpsg.formats import tables
from constrained_dpsg.formats.files import STANDARD_STREAM

_NO_INPUT = re.compile(r"^\.|\.skipped(-\d+)?$")


class Plan(NamedTuple):
    inputs: list[str]
    outputs: list[str]  # one for all the inputs, or one for each
    folder: Path | None  # that holds the outputs, if each input has its own
    format: str


def plan(names: Sequence[str], output: str, format: str | None) -> Plan:
    """`output` is a folder if it is one, ends in a slash, or has no suffix and an input is one."""
    has_folder = any(name != STANDARD_STREAM and os.path.isdir(name) for name in names)
    is_folder = output != STANDARD_STREAM and (
        os.path.isdir(output)
        or output.endswith(("/", os.sep))
        or (has_folder and not Path(output).suffix and not os.path.exists(output))
    )
    found = [pair for name in names for pair in _files(name, output, is_alone=len(names) == 1)]
    inputs = [path for path, _ in found]
    if not is_folder:
        return Plan(inputs, [output], None, tables.output_format(output, format))
    if STANDARD_STREAM in inputs:
        raise InputError(f"{output} is a folder, and standard input has no name to give a file")
    format = format or "conllu"
    suffix = tables.FORMATS[format].suffix if format in tables.FORMATS else format
    sources: dict[str, str] = {}
    for path, relative in found:
        packed = ".gz" * (relative.suffix == ".gz")
        stem = relative.with_suffix("") if packed else relative
        stem = stem.with_suffix("") if stem.suffix == ".txt" or tables.format_of(stem) else stem
        if (target := f"{Path(output, stem)}.{suffix}{packed}") in sources:
            raise InputError(f"{sources[target]} and {path} would both be written to {target}")
        sources[target] = path
    return Plan(inputs, list(sources), Path(output), format)


def _files(name: str, output: str, is_alone: bool) -> list[tuple[str, Path]]:
    """Each with its path under the output folder."""
    if name == STANDARD_STREAM or not os.path.isdir(name):
        return [(name, Path(Path(name).name))]
    top = Path("" if is_alone else Path(name).resolve().name)
    files = [path for path in _walk(Path(name), output) if not _is_standard_output(path)]
    if any(os.path.isfile(output) and path.samefile(output) for path in files):
        raise InputError(f"{output} would be read as part of {name}; remove it, or write elsewhere")
    found = [(str(path), top / path.relative_to(name)) for path in files]
    if not found:
        raise InputError(f"{name}: the folder holds no files")
    return found


def _is_standard_output(path: Path) -> bool:
    """As in `dpsg parse . > out.conllu`, which would read its own output for ever."""
    try:
        return os.path.samestat(path.stat(), os.fstat(1))
    except OSError:
        return False


def _walk(folder: Path, output: str, above: Sequence[Path] = ()) -> Iterator[Path]:
    """In order of name, without hidden or side files, the output folder or links back up."""
    above = [*above, folder.resolve()]
    for path in sorted(path for path in folder.iterdir() if not _NO_INPUT.search(path.name)):
        if not path.is_dir():
            yield path
        elif path.resolve() not in (*above, Path(output).resolve()):
            yield from _walk(path, output, above)
