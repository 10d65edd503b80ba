"""Where a run's parses and skipped sentences go."""

import filecmp
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path
from typing import TextIO

from constrained_dpsg.corpus.paths import Plan
from constrained_dpsg.corpus.reading import Place
from constrained_dpsg.formats import tables
from constrained_dpsg.formats.files import open_output

SKIPPED = "dpsg.skipped"


@dataclass
class Progress:
    place: Place = field(default_factory=Place)
    output: int = 0  # the one being written
    written: int = 0  # sentences in it
    parsed: int = 0
    skipped: int = 0


class Outputs(ABC):
    def __init__(self) -> None:
        self.progress = Progress()
        self.side_file: Path | None = None  # once it is known

    @abstractmethod
    def write(self, text: str) -> None:
        """To the output that `progress` names."""

    @abstractmethod
    def set_aside(self, content: bytes) -> None: ...

    @abstractmethod
    def checkpoint(self) -> None:
        """All that was read up to `progress.place` has been written."""


def vacant(path: Path, content: Path | None = None) -> Path:
    """An earlier run's side file may be the only copy of its sentences, unless it is `content`."""
    names = chain([path.name], (f"{path.name}-{number}" for number in count(2)))
    return next(
        each
        for each in map(path.with_name, names)
        if not each.exists() or (content and filecmp.cmp(each, content, shallow=False))
    )


class _Stream(Outputs):
    def __init__(self, file: TextIO) -> None:
        super().__init__()
        self.file = file

    def write(self, text: str) -> None:
        self.file.write(text)

    def set_aside(self, content: bytes) -> None:
        self.side_file = self.side_file or vacant(Path(SKIPPED))
        with self.side_file.open("ab") as file:
            file.write(content)

    def checkpoint(self) -> None:
        self.file.flush()


@contextmanager
def stream(plan: Plan) -> Iterator[Outputs]:
    """Standard output, a pipe or a device: what is written cannot be taken back."""
    with open_output(plan.outputs[0]) as file:
        file.write(tables.header(plan.format))
        yield _Stream(file)
