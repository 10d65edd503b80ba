"""Output files that grow in a hidden folder, so that the same command can carry on after a kill."""

import gzip
import json
import logging
import os
import shutil
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from constrained_dpsg.corpus.outputs import SKIPPED, Outputs, Progress, vacant
from constrained_dpsg.corpus.paths import Plan
from constrained_dpsg.corpus.reading import Place
from constrained_dpsg.errors import DpsgWarning, InputError
from constrained_dpsg.formats import tables
from constrained_dpsg.formats.files import replacing

Fingerprint = Callable[[], Mapping[str, str]]  # what a run depends on, by a name for users
_STATE, _LOCK = "state.json", "lock"


class _Journal(Outputs):
    """Each output is a file named by its number. The state says how much of each is good."""

    def __init__(self, plan: Plan, work: Path, fingerprint: Fingerprint | None) -> None:
        super().__init__()
        self.plan, self.work = plan, work
        self.fingerprint = fingerprint and cache(fingerprint)
        self._open = ExitStack()
        self._file: tuple[int, BinaryIO | gzip.GzipFile] | None = None
        self._unsynced: set[Path] = set()
        if not (sizes := self._resume()):
            (work / _STATE).unlink(missing_ok=True)  # first: it must never name what is gone
        for path in work.iterdir():
            if path.name in sizes:
                os.truncate(path, sizes[path.name])
            elif path.name != _LOCK and not self._is_kept(path.name):
                path.unlink()

    def _is_kept(self, name: str) -> bool:
        return name == _STATE or (name.isdecimal() and int(name) < self.progress.output)

    def _resume(self) -> dict[str, int]:
        """The good sizes of the files that were growing; none to start afresh."""
        try:
            state = json.loads((self.work / _STATE).read_text("utf-8"))
        except FileNotFoundError, ValueError:  # a power cut can leave it empty
            return {}
        ours = self.fingerprint() if self.fingerprint else {"the input": ""}
        sizes: dict[str, int] = state["sizes"]
        changed = [name for name, value in ours.items() if state["run"].get(name) != value]
        if not changed and any(self._size(name) < size for name, size in sizes.items()):
            changed = ["its unfinished output"]
        if changed:
            message = f"starting again, since an unfinished run differs in {', '.join(changed)}"
            warnings.warn(message, DpsgWarning, 2)
            return {}
        self.progress = Progress(
            **state["progress"] | {"place": Place(*state["progress"]["place"])}
        )
        logging.getLogger("constrained_dpsg").warning(
            "dpsg: carrying on after %s sentences", f"{self.progress.parsed:,}"
        )
        return sizes

    def _size(self, name: str) -> int:
        return (self.work / name).stat().st_size if (self.work / name).exists() else 0

    def write(self, text: str) -> None:
        number = self.progress.output
        if self._file is None or self._file[0] != number:
            self.close()
            self._unsynced.add(path := self.work / str(number))
            file: BinaryIO | gzip.GzipFile = self._open.enter_context(path.open("ab"))
            text = text if file.tell() else tables.header(self.plan.format) + text
            if self.plan.outputs[number].endswith(".gz"):  # a gzip file may have many members
                file = self._open.enter_context(gzip.GzipFile("", "wb", 6, file, mtime=0))
            self._file = number, file
        self._file[1].write(text.encode())

    def set_aside(self, content: bytes) -> None:
        with (self.work / SKIPPED).open("ab") as file:
            file.write(content)
        self._unsynced.add(self.work / SKIPPED)

    def close(self) -> None:
        self._file = None
        self._open.close()

    def checkpoint(self) -> None:
        if self.fingerprint is None:
            return
        self.close()
        while self._unsynced:
            with self._unsynced.pop().open("ab") as file:
                os.fsync(file.fileno())
        sizes = {name: self._size(name) for name in (str(self.progress.output), SKIPPED)}
        state = {"run": self.fingerprint(), "progress": asdict(self.progress), "sizes": sizes}
        with replacing(self.work / _STATE) as path:
            path.write_text(json.dumps(state), "utf-8")

    def publish(self) -> None:
        """Links, so that a kill in the middle leaves the journal whole."""
        self.close()
        if (self.work / _STATE).exists():  # or a resumed run would write to a published file
            self.checkpoint()
        if self.progress.skipped:  # first, since an output may replace the input
            folder, first = self.plan.folder, self.plan.outputs[0]
            wanted = folder / SKIPPED if folder else Path(f"{first}.skipped")
            self.side_file = vacant(wanted, self.work / SKIPPED)
            with replacing(self.side_file) as path:
                shutil.copyfile(self.work / SKIPPED, path)
        for number, output in enumerate(self.plan.outputs):
            if not (source := self.work / str(number)).exists():  # its input had no sentence
                self.progress.output = number
                self.write("")
                self.close()
            Path(output).parent.mkdir(parents=True, exist_ok=True)
            with replacing(output) as path:
                _link_or_copy(source, path)


def _link_or_copy(source: Path, target: Path) -> None:
    try:
        target.hardlink_to(source)
    except OSError:  # some file systems have no links
        shutil.copyfile(source, target)


@contextmanager
def journal(plan: Plan, fingerprint: Fingerprint | None) -> Iterator[Outputs]:
    """With no `fingerprint` the input cannot be read twice, and a failed run keeps nothing."""
    first = Path(plan.outputs[0]).resolve()
    work = (
        plan.folder / ".unfinished" if plan.folder else first.with_name(f".{first.name}.unfinished")
    )
    name = plan.folder or plan.outputs[0]
    try:
        work.mkdir(parents=bool(plan.folder), exist_ok=True)
        (lock := FileLock(work / _LOCK, timeout=0)).acquire()
    except Timeout:
        raise InputError(f"another run is writing {name}") from None
    except OSError as error:
        raise InputError(f"cannot write {name}: {error.strerror}") from error
    is_published = False
    try:
        outputs = _Journal(plan, work, fingerprint)
        try:
            yield outputs
            outputs.publish()
            is_published = True
        finally:
            outputs.close()
    except OSError as error:
        raise InputError(f"cannot write {name}: {error.strerror}; repeat the command") from error
    finally:
        lock.release()
        if is_published or not (work / _STATE).exists():
            (work / _STATE).unlink(missing_ok=True)
            shutil.rmtree(work, ignore_errors=True)
