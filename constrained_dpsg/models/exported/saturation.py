"""Keeping int8 products exact on x86 without VNNI, which adds each pair of them in 16 bits.

There the weights lose their last bit. onnxruntime's own remedy, unsigned weights, is slower.
"""

from functools import cache

import numpy as np
import onnxruntime
from numpy.typing import NDArray

# y = MatMulInteger(uint8[4, 4] a, int8[4, 4] b), as bytes: importing onnx would slow every start.
_PRODUCT = bytes.fromhex(
    "080a3a5e0a1a0a01610a0162120179220d4d61744d756c496e74656765723a001201675a130a0161120e0a0c0802"
    "12080a0208040a0208045a130a0162120e0a0c080312080a0208040a02080462130a0179120e0a0c080612080a02"
    "08040a02080442040a001014"
)


@cache
def products_saturate() -> bool:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(_PRODUCT, options, ["CPUExecutionProvider"])
    largest = {"a": np.full((4, 4), 255, np.uint8), "b": np.full((4, 4), 127, np.int8)}
    return bool((session.run(None, largest)[0] != 4 * 255 * 127).any())


def coarseness() -> int:
    """How many of a stored weight's steps make one on this CPU."""
    return 2 if products_saturate() else 1


def within_range(levels: NDArray[np.int8]) -> NDArray[np.int8]:
    if coarseness() == 1:
        return levels
    return np.rint(levels / np.float32(coarseness())).astype(np.int8)
