"""The optimisation loop: its budget, schedule, checkpoints and progress bar."""

import math
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from tqdm import tqdm

from constrained_dpsg.errors import InputError
from constrained_dpsg.formats.files import replacing
from constrained_dpsg.models.batching import like_sized_batches
from constrained_dpsg.models.bf16 import arithmetic, is_faster_in_bf16
from constrained_dpsg.training.processes import from_first, processes, sum_gradients
from constrained_dpsg.training.settings import Settings

CHECKPOINT_SECONDS = 60
_WARM_UP = 0.03  # of the budget
_AIMED_STEPS = 1500  # without a budget, small treebanks get more epochs
_LENGTH_JITTER = 2  # pieces: batches differ from epoch to epoch


class Task(NamedTuple):
    """What to optimise. Examples are known by their index."""

    network: nn.Module
    rates: dict[nn.Parameter, float]  # the weights to train, and their peak learning rates
    sizes: Sequence[int]
    loss: Callable[[list[int]], tuple[Tensor, int]]  # a batch's summed loss, and its words
    shares: Sequence[float] | None = None  # each example's chance of being in an epoch


@dataclass
class Progress:
    step: int = 0
    epoch: int = 0
    batch: int = 0  # within the epoch
    seconds: float = 0.0
    evaluations: int = 0
    best: float = -1.0


class Loop:
    """With a budget in epochs, a resumed run ends with the same weights as an unbroken one."""

    def __init__(self, task: Task, settings: Settings, state_file: Path) -> None:
        self.task, self.settings, self.state_file = task, settings, state_file
        self.processes = processes()
        self.together = settings.batches_per_step or self.processes.num_processes
        if self.together < self.processes.num_processes:
            raise InputError("--batches-per-step must be at least the number of processes")
        task.network.to(self.processes.device)
        self.parameters = list(task.rates)
        groups = [
            {"params": list(group), "peak": rate}
            for rate, group in groupby(self.parameters, task.rates.__getitem__)
        ]
        self.optimizer = torch.optim.AdamW(
            groups, betas=(0.9, 0.98), weight_decay=settings.weight_decay, fused=True
        )
        self.epochs = settings.epochs
        if not settings.epochs and not settings.minutes:
            self.epochs = min(max(_AIMED_STEPS // len(self._batches(0)), 10), 40)
        self.progress = Progress()
        if state_file.exists():
            self._resume()

    def run(self, evaluate: Callable[[Progress, float], None]) -> None:
        """The first process calls `evaluate`, with the recent loss. It updates `progress.best`."""
        progress, settings, is_first = self.progress, self.settings, self.processes.is_main_process
        evaluations = min(settings.evaluations, math.ceil(settings.minutes or settings.evaluations))
        saved, loss = time.monotonic(), math.nan
        batches = self._batches(progress.epoch)
        bar_format = "training {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
        spent = self._spent(progress.batch / len(batches))
        with tqdm(
            total=1.0,
            initial=spent,
            bar_format=bar_format,
            disable=None if is_first else True,
            leave=False,
        ) as bar:
            while progress.evaluations < evaluations:
                started, cpu_started = time.monotonic(), time.process_time()
                midway = self._spent((progress.batch + 0.5) / len(batches))
                latest = self._step(batches[progress.batch], midway)
                loss = latest if math.isnan(loss) else 0.98 * loss + 0.02 * latest
                progress.step, progress.batch = progress.step + 1, progress.batch + 1
                if progress.batch == len(batches):
                    progress.epoch, progress.batch = progress.epoch + 1, 0
                    batches = self._batches(progress.epoch)
                elapsed = time.monotonic() - started
                if self.processes.device.type == "cpu":  # a suspended run spends no budget
                    elapsed = min(elapsed, time.process_time() - cpu_started)
                progress.seconds += from_first(elapsed)
                spent = self._spent(progress.batch / len(batches))
                bar.set_postfix_str(f"epoch {progress.epoch + 1}, loss {loss:.3f}", refresh=False)
                bar.update(spent - bar.n)
                due = int(spent * evaluations) > progress.evaluations
                if due:
                    self.task.network.eval()
                    if is_first:
                        evaluate(progress, loss)
                    progress.evaluations = int(spent * evaluations)
                if is_first and (due or time.monotonic() - saved > CHECKPOINT_SECONDS):
                    self._save()
                    saved = time.monotonic()

    def _spent(self, share_of_epoch: float) -> float:
        """The share of the budget that is used."""
        by_epochs = (self.progress.epoch + share_of_epoch) / (self.epochs or math.inf)
        return min(
            1.0, max(by_epochs, self.progress.seconds / 60 / (self.settings.minutes or math.inf))
        )

    def _batches(self, epoch: int) -> list[list[list[int]]]:
        """The batches of each step."""
        chance = random.Random(f"{self.settings.seed} {epoch}")
        sizes = [size + chance.random() * _LENGTH_JITTER for size in self.task.sizes]
        shares = self.task.shares or [1] * len(sizes)
        used = [at for at, share in enumerate(shares) if share == 1 or chance.random() < share]
        batches = [
            [used[place] for place in batch]
            for batch in like_sized_batches([sizes[at] for at in used], self.settings.batch_pieces)
        ]
        chance.shuffle(batches)
        return [batches[at : at + self.together] for at in range(0, len(batches), self.together)]

    def _step(self, batches: list[list[int]], spent: float) -> float:
        """Each batch has its own seed, so the sum is the same whichever process takes which."""
        self.task.network.train()
        factor = min(spent / _WARM_UP, (1 - spent) / (1 - _WARM_UP))
        for group in self.optimizer.param_groups:
            group["lr"] = group["peak"] * factor
        device, rank = self.processes.device, self.processes.process_index
        precision = self.settings.precision or ("bf16" if is_faster_in_bf16(device) else "fp32")
        total, all_words = 0.0, 0
        for at in range(rank, len(batches), self.processes.num_processes):
            torch.manual_seed(self.settings.seed << 32 | self.progress.step * self.together + at)
            with arithmetic(device, precision):
                loss, words = self.task.loss(batches[at])
            (loss / (self.settings.batch_pieces * self.together)).backward()
            total, all_words = total + loss.item(), all_words + words
        if self.together > 1:
            sum_gradients(self.parameters)
        if torch.isfinite(torch.nn.utils.clip_grad_norm_(self.parameters, 1.0, foreach=True)):
            self.optimizer.step()
        self.optimizer.zero_grad()
        return total / max(all_words, 1)

    def _save(self) -> None:
        state = {
            "parameters": [parameter.detach() for parameter in self.parameters],
            "optimizer": self.optimizer.state_dict(),
            "progress": asdict(self.progress),
        }
        with replacing(self.state_file) as path, path.open("wb") as file:
            torch.save(state, file)

    def _resume(self) -> None:
        state: dict[str, Any] = torch.load(self.state_file, "cpu", weights_only=True)
        with torch.no_grad():
            for parameter, saved in zip(self.parameters, state["parameters"], strict=True):
                parameter.copy_(saved)
        moments = {"state": state["optimizer"]["state"]}  # the rates come from the settings
        self.optimizer.load_state_dict(self.optimizer.state_dict() | moments)
        self.progress = Progress(**state["progress"])
