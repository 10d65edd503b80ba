"""Memory settings for commands, which own their process."""

import ctypes
import gc
import platform

_TRIM_THRESHOLD, _MMAP_MAX = -1, -4  # from glibc's malloc.h
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def collect_garbage_rarely() -> None:
    """Sentences are many small objects with no cycles, which Python would scan over and over."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


def keep_freed_memory() -> None:
    """glibc returns each large tensor to the kernel, and faulting it in again slows a step."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_MAX, 0)
        libc.mallopt(_TRIM_THRESHOLD, 2**31 - 1)
