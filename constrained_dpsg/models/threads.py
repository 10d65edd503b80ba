"""Sharing calls among the spare cores. It pays for those that mostly run outside Python."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from constrained_dpsg.models.devices import usable_cores

_MOST_HELPERS = 8


def started[Result](calls: Sequence[Callable[[], Result]]) -> Callable[[], list[Result]]:
    """Helpers begin at the front. The returned call works from the back, and gives every result."""
    futures = []
    if (helpers := min(usable_cores() - 1, len(calls) - 1, _MOST_HELPERS)) > 0:
        pool = ThreadPoolExecutor(helpers)  # a lasting one would not survive a fork
        with suppress(RuntimeError):  # it takes no work once the main thread has ended
            futures = [pool.submit(call) for call in calls]
        pool.shutdown(wait=False)

    def result(at: int) -> Result:
        return futures[at].result() if futures and not futures[at].cancel() else calls[at]()

    def finish() -> list[Result]:
        try:
            return [result(at) for at in reversed(range(len(calls)))][::-1]
        finally:
            for future in futures:  # after an error or Ctrl-C, nobody wants the rest
                future.cancel()

    return finish
