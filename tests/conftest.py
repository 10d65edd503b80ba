import gc
import os
from functools import cache

import pytest
import torch
from hypothesis import settings

from constrained_dpsg import ConstrainedParser, train
from constrained_dpsg.cli import main
from constrained_dpsg.models.storage import Model
from tests.support import SAMPLE

# pytest runs two workers, and the tiny models gain nothing from threads.
os.environ.setdefault("OMP_NUM_THREADS", "1")
torch.set_num_threads(int(os.environ["OMP_NUM_THREADS"]))
gc.set_threshold(50_000)  # or each full collection would walk all of torch's objects, and often

settings.register_profile("quick", derandomize=True, max_examples=100, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def en():
    return ConstrainedParser.from_pretrained("en", device="cpu")


@pytest.fixture(scope="session")
def en_fast():
    return ConstrainedParser.from_pretrained("en-fast", device="cpu")


@pytest.fixture(scope="session")
def en_fp32():
    return ConstrainedParser.from_pretrained("en", device="cpu", precision="fp32")


@pytest.fixture(scope="session", autouse=True)
def real_export():
    """An export takes seconds, so the tests' many models get none, unless they call this."""
    real, Model.export = Model.export, lambda self: None
    return real


@pytest.fixture(scope="session")
def tiny_base(tmp_path_factory):
    """A random T5 with T5's real vocabulary, made without the network."""
    from benchmarks.tiny_t5 import tiny_t5

    folder = tmp_path_factory.mktemp("tiny-t5")
    for part in tiny_t5():
        part.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def trained(tiny_base, tmp_path_factory):
    """Returns the folder of a tiny parser trained on the sample, once for each set of settings."""
    folders = {}

    def trained(**settings):
        key = tuple(sorted(settings.items()))
        if key not in folders:
            folders[key] = tmp_path_factory.mktemp("model")
            settings = {"epochs": 1, "evaluations": 1, "precision": "fp32", **settings}
            train(SAMPLE, folders[key], **{"base": tiny_base} | settings)
        return folders[key]

    return trained


@pytest.fixture
def dpsg(capfd):
    """Runs the command in this process; returns its status, output and errors."""

    def dpsg(*arguments):
        capfd.readouterr()
        status = main([str(argument) for argument in arguments])
        return status, *capfd.readouterr()

    return dpsg


@pytest.fixture(scope="session")
def base_of(tmp_path_factory):
    """Returns the folder of a tiny random encoder-decoder of a family."""
    from tests.tiny_models import tiny_seq2seq

    @cache
    def base_of(family):
        folder = tmp_path_factory.mktemp(family)
        for part in tiny_seq2seq(family):
            part.save_pretrained(folder)
        return str(folder)

    return base_of
