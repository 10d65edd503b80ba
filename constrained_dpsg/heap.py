"""Memory settings that make parsing and training faster."""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_TRIM_THRESHOLD, _MMAP_MAX = -1, -4  # from glibc's malloc.h
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


@contextmanager
def collecting_garbage_rarely() -> Iterator[None]:
    """Sentences are many small objects with no cycles, which Python would scan over and over."""
    usual = gc.get_threshold()[0]
    if not 0 < usual < _OBJECTS_BETWEEN_COLLECTIONS:  # it is off, or another thread will restore it
        yield
        return
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(usual)


def keep_freed_memory() -> None:
    """glibc returns each large tensor to the kernel, and faulting it in again slows a step.

    This cannot be undone, so only a command, which owns its process, calls it.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_MAX, 0)
        libc.mallopt(_TRIM_THRESHOLD, 2**31 - 1)
