"""The folder in which a run keeps what it needs to carry on after a kill."""

import hashlib
import json
import shutil
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

from constrained_dpsg.errors import ModelError
from constrained_dpsg.formats.files import replacing
from constrained_dpsg.training.processes import processes
from constrained_dpsg.training.settings import Settings
from constrained_dpsg.version import __version__

CHECKPOINT = "checkpoint"
_RUN = "run.json"


def is_unfinished(folder: Path) -> bool:
    return (folder / CHECKPOINT / _RUN).exists()


def open_checkpoint(folder: Path, settings: Settings, data: Iterable[str], overwrite: bool) -> Path:
    """The folder for checkpoints, kept if it is this very run's. The first process makes it."""
    with processes().main_process_first():
        if processes().is_main_process:
            _open(folder, settings, data, overwrite)
    return folder / CHECKPOINT


def _open(folder: Path, settings: Settings, data: Iterable[str], overwrite: bool) -> None:
    digest = hashlib.sha256()
    for text in data:
        digest.update(text.encode())
    fingerprint = {**asdict(settings), "data": digest.hexdigest(), "release": __version__}
    if processes().num_processes > 1:  # a step must hold the same batches after a resumption
        fingerprint["batches_per_step"] = settings.batches_per_step or processes().num_processes
    checkpoint = folder / CHECKPOINT
    run = checkpoint / _RUN
    if run.exists():
        earlier = json.loads(run.read_text("utf-8"))
        changed = [name for name, value in fingerprint.items() if earlier.get(name) != value]
        if not changed:
            return
        if not overwrite:
            raise ModelError(
                f"{folder} holds an unfinished run that differs in {', '.join(changed)}; "
                "repeat its command to resume it, or use --overwrite"
            )
        shutil.rmtree(checkpoint)
    if checkpoint.is_dir() and any(checkpoint.iterdir()):
        raise ModelError(f"{checkpoint} is in the way and is not this program's; move it")
    try:
        checkpoint.mkdir(parents=True, exist_ok=True)
        with replacing(run) as path:
            path.write_text(json.dumps(fingerprint), "utf-8")
    except OSError as error:
        raise ModelError(f"cannot write to {folder}: {error.strerror}") from error
