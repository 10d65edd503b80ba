"""Calls shared among cores."""

import threading
from functools import partial

import pytest

from constrained_dpsg.models.threads import started


@pytest.mark.parametrize("cores", [1, 2, 5])
@pytest.mark.parametrize("count", [0, 1, 20])
def test_each_call_runs_once_and_results_keep_their_order(monkeypatch, cores, count):
    monkeypatch.setenv("OMP_NUM_THREADS", str(cores))
    ran = []

    def square(number):
        ran.append(number)
        return number**2

    assert started([partial(square, n) for n in range(count)])() == [n**2 for n in range(count)]
    assert sorted(ran) == list(range(count))


def test_an_error_cancels_the_calls_that_have_not_begun(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    before, may_end, ran = set(threading.enumerate()), threading.Event(), []
    finish = started([may_end.wait, partial(ran.append, "unwanted"), lambda: 1 / 0])
    (helper,) = set(threading.enumerate()) - before
    with pytest.raises(ZeroDivisionError):
        finish()
    may_end.set()
    helper.join()
    assert ran == []
