"""What there is to compute on, found without importing torch where that can be helped."""

import ctypes
import os

PRECISIONS = ("int8", "bf16", "fp32")


def usual_device() -> str:
    if not _has_gpu_driver():
        return "cpu"
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


def _has_gpu_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return os.path.exists("/dev/kfd")  # AMD's
    return True


def usable_cores() -> int:
    """OMP_NUM_THREADS is how schedulers, Ray among them, give a process its share."""
    share = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, int(share) if share.isdecimal() else os.process_cpu_count() or 1)
