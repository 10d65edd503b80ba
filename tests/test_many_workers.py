"""Two real local workers, one of which is killed."""

import os
import signal
import socket
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import load_file

from constrained_dpsg import ConstrainedParser, train
from tests.support import ROOT, SAMPLE


def test_ray_gives_one_processs_parses_although_a_worker_dies(en_fast, tmp_path, monkeypatch):
    ray = pytest.importorskip("ray")
    from constrained_dpsg.ray_data import parse_dataset

    class Mortal(ConstrainedParser):
        def encode_text(self, document):
            if "17" in document and not (tmp_path / "killed").exists():
                (tmp_path / "killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return super().encode_text(document)

    texts = [f"{n} owls hunt. They can't row.\n\nStop" for n in range(30)] + [""]
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    ray.init("local", num_cpus=3, include_dashboard=False, _node_ip_address="127.0.0.1")
    try:
        dataset = ray.data.from_items(
            [*({"text": t, "id": 2**60 + 1} for t in texts), {"text": None, "id": None}],
            override_num_blocks=4,
        )
        rows = parse_dataset(dataset, Mortal(en_fast.model), workers=2, batch_size=8).take_all()
    finally:
        ray.shutdown()
    assert (tmp_path / "killed").exists()
    rows.remove({"text": None, "id": None, "conllu": None})
    assert {row["id"] for row in rows} == {2**60 + 1}
    assert sorted((row["text"], row["conllu"]) for row in rows) == sorted(
        (text, "".join(each.to_conllu() for each in en_fast.parse_text(text))) for text in texts
    )


WORKER = """
import os, signal, sys
from constrained_dpsg.cli import main
from constrained_dpsg.models.storage import Model
from constrained_dpsg.training import loop

def mortal(self, *arguments, step=loop.Loop._step):
    if os.environ["RANK"] == "1" and self.progress.step == 5 and not os.path.exists("killed"):
        open("killed", "w")
        os.kill(os.getpid(), signal.SIGKILL)
    return step(self, *arguments)

loop.Loop._step, loop.CHECKPOINT_SECONDS, Model.export = mortal, 0, lambda self: None
sys.exit(main())
"""


def test_accelerate_trains_one_processs_weights_although_a_worker_dies(tiny_base, tmp_path):
    settings = {"base": tiny_base, "epochs": 3, "batch_pieces": 12, "precision": "fp32"}
    train(SAMPLE, tmp_path / "alone", batches_per_step=2, evaluations=1, **settings)
    (tmp_path / "worker.py").write_text(WORKER)
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    command = [sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu"]
    command += ["--num_processes", 2, "--main_process_port", port, "worker.py"]
    command += ["train", SAMPLE, "-o", "shared", "--evaluations", 1]
    command += [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    environment = os.environ | {"PYTHONPATH": str(ROOT), "CUDA_VISIBLE_DEVICES": ""}
    killed, resumed = (
        subprocess.run(
            list(map(str, command)), cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        for _ in range(2)
    )
    assert (killed.returncode != 0, resumed.returncode) == (True, 0), resumed.stderr
    assert resumed.stderr.count("resuming at step") == 1
    alone, shared = (
        load_file(tmp_path / name / "model.safetensors") for name in ("alone", "shared")
    )
    assert all(np.array_equal(alone[name], shared[name]) for name in alone)
