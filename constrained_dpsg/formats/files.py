"""Opening files: standard streams, gzip, character sets and all-or-nothing writes."""

import codecs
import gzip
import io
import os
import shutil
import sys
import uuid
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, TextIO

from constrained_dpsg.errors import InputError
from constrained_dpsg.sentence import SURROGATE

PathLike = str | os.PathLike[str]
STANDARD_STREAM = "-"
BOM = "\ufeff"


def source_name(path: PathLike) -> str:
    return "<stdin>" if path == STANDARD_STREAM else os.fspath(path)


def is_stream(path: PathLike) -> bool:
    """A standard stream, a pipe or a device, which cannot be read twice or replaced."""
    return path == STANDARD_STREAM or (os.path.exists(path) and not os.path.isfile(path))


def undecodable(name: str, line: int | None, charset: str) -> InputError:
    advice = "save it as UTF-8 or name its encoding with --charset"
    return InputError(f"{name}{f':{line}' if line else ''}: not {charset} text; {advice}")


def read_lines(
    path: PathLike, charset: str = "utf-8", longest: int = -1, escape: bool = False
) -> Iterator[str]:
    """A file's lines, ending in "\\n". A line over `longest` characters comes in parts.

    With `escape`, bad bytes are no error, and come as lone surrogates.
    """
    name = source_name(path)
    try:
        codecs.lookup(charset)
        opener: Any = gzip.open if name.endswith(".gz") else open
        target = sys.stdin.fileno() if path == STANDARD_STREAM else path
        keep_open = {"closefd": False} if path == STANDARD_STREAM else {}
        # Escaping bad bytes, instead of failing on a whole buffer, lets the error name the line.
        with opener(target, "rt", encoding=charset, errors="surrogateescape", **keep_open) as file:
            number, line_start = 1, True
            while line := file.readline(longest):
                if not escape and SURROGATE.search(line):
                    raise undecodable(name, number, charset)
                yield line.removeprefix(BOM) if line_start else line
                line_start = line.endswith("\n")
                number += line_start
    except LookupError as error:
        raise InputError(f"unknown charset {charset!r}") from error
    except UnicodeError as error:
        raise undecodable(name, None, charset) from error
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{name}: {getattr(error, 'strerror', None) or error}") from error


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A temporary name that becomes `path` only if the block ends well."""
    final = Path(path).resolve()
    partial = final.with_name(f".{final.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield partial
        if final.exists():
            shutil.copymode(final, partial)
        partial.replace(final)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def open_output(path: PathLike) -> Iterator[TextIO]:
    """UTF-8 output with LF line ends. A file gets its name only once it is complete."""
    with ExitStack() as stack:
        binary: IO[bytes] | gzip.GzipFile
        try:
            if path == STANDARD_STREAM:
                binary = open(sys.stdout.fileno(), "wb", closefd=False)  # noqa: SIM115
            elif is_stream(path):
                binary = open(path, "wb")  # noqa: SIM115
            else:
                binary = stack.enter_context(replacing(path)).open("wb")
        except OSError as error:
            raise InputError(f"cannot write {os.fspath(path)}: {error.strerror}") from error
        stack.enter_context(binary)
        if os.fspath(path).endswith(".gz"):
            binary = stack.enter_context(gzip.GzipFile("", "wb", 6, binary, mtime=0))
        yield stack.enter_context(io.TextIOWrapper(binary, encoding="utf-8", newline="\n"))
