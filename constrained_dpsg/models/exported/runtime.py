"""Running a model's graphs. Each call uses one core, and spare cores take other calls."""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import onnxruntime

from constrained_dpsg.arrays import Floats
from constrained_dpsg.encodings.pieces import PieceSplitter
from constrained_dpsg.errors import ModelError
from constrained_dpsg.models.compact_parsing import CompactParsing
from constrained_dpsg.models.exported.graphs import AS_INT8, AS_SCALES, Graphs, graph_name
from constrained_dpsg.models.exported.saturation import coarseness, within_range
from constrained_dpsg.models.generator import States
from constrained_dpsg.models.spec import ModelSpec
from constrained_dpsg.models.threads import started
from constrained_dpsg.models.weights import StoredWeights
from constrained_dpsg.sentence import Sentence

if TYPE_CHECKING:
    from constrained_dpsg.models.trainable import Trainable

_BATCH = 256  # pieces: a layer's activations then stay in a core's own cache
# From this width arithmetic outweighs Python's work, so smaller batches for more cores pay.
_WIDE = 256
_ERRORS_ONLY = 3


def _place(name: str) -> int:
    """Of a graph's input. Newer exporters add "_orig" to one that is also an output."""
    return int(name.removeprefix("input").partition("_")[0])


class OnnxStages:
    def __init__(self, weights: StoredWeights, graphs: Graphs) -> None:
        self.weights, self.graphs = weights, graphs
        self._opened: dict[tuple[str, int], tuple[Any, list[tuple[str, int]], list[str]]] = {}
        self._opening = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.weights, self.graphs)

    def run(self, stage: str, layer: int, *inputs: np.ndarray) -> Sequence[np.ndarray]:
        if (stage, layer) not in self._opened:
            self._open(stage, layer)
        session, places, outputs = self._opened[stage, layer]
        found: list[np.ndarray] = session.run(outputs, {name: inputs[at] for name, at in places})
        return found

    def zeros(self, *shape: int) -> Floats:
        return np.zeros(shape, np.float32)

    def to_numpy(self, array: Floats) -> Floats:
        return array

    def _open(self, stage: str, layer: int) -> None:
        """On first use, so that a layer that is off costs nothing."""
        with self._opening:
            if (stage, layer) not in self._opened:
                try:
                    session = self._session(graph_name(stage, layer))
                except Exception as error:  # onnxruntime's errors share no base
                    raise ModelError(
                        f"the model's weights do not fit its graphs: {error}"
                    ) from error
                places = [(x.name, _place(x.name)) for x in session.get_inputs()]
                self._opened[stage, layer] = (
                    session,
                    places,
                    [x.name for x in session.get_outputs()],
                )

    def _session(self, name: str) -> Any:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_mem_pattern = False  # it keeps a plan for every shape that it has seen
        options.log_severity_level = _ERRORS_ONLY
        names = self.graphs.weights[name]
        values = [onnxruntime.OrtValue.ortvalue_from_numpy(self._weight(each)) for each in names]
        options.add_external_initializers(names, values)
        return onnxruntime.InferenceSession(
            self.graphs.models[name], options, ["CPUExecutionProvider"]
        )

    def _weight(self, name: str) -> np.ndarray:
        if name.endswith(AS_INT8):
            return within_range(self.weights.in_8_bits(name.removesuffix(AS_INT8))[0]).T.copy()
        if name.endswith(AS_SCALES):
            return self.weights.in_8_bits(name.removesuffix(AS_SCALES))[1].ravel() * coarseness()
        return self.weights.floats(name)


class ExportedGenerator(CompactParsing):
    precision = "int8"

    def __init__(
        self, spec: ModelSpec, splitter: PieceSplitter, weights: StoredWeights, graphs: Graphs
    ) -> None:
        super().__init__(spec, splitter)
        self._stages = OnnxStages(weights, graphs)
        self._twin: Trainable | None = None
        if spec.network["width"] >= _WIDE:
            self.decoder_batch //= 2

    @property
    def stages(self) -> OnnxStages:
        return self._stages

    def in_torch(self) -> Trainable:
        if self._twin is None:
            from constrained_dpsg.models.layouts import restored

            self._twin = restored(self.spec, self.splitter, self.stages.weights)
        return self._twin

    def results[Result](self, calls: Sequence[Callable[[], Result]]) -> list[Result]:
        return started(calls)()

    def start_encoding(self, sentences: Sequence[Sentence]) -> Callable[[], list[States]]:
        batches = self._unpadded_batches(sentences)
        groups = [[sentences[index] for index in batch] for batch in batches]
        runs = [partial(self.stages.run, "encode", 0, *self.pieces(group)) for group in groups]
        encoded = started(runs)

        def finish() -> list[States]:
            states: dict[int, States] = {}
            for batch, group, (words,) in zip(batches, groups, encoded(), strict=True):
                states.update(zip(batch, self.unpadded(words, group), strict=True))
            return [states[index] for index in range(len(sentences))]

        return finish

    def _unpadded_batches(self, sentences: Sequence[Sentence]) -> list[list[int]]:
        """Padding would reorder sums, and rounding to 8 bits would magnify the difference."""
        by_size: dict[int, list[int]] = defaultdict(list)
        for index, sentence in enumerate(sentences):
            by_size[self.size(sentence)].append(index)
        return [
            indices[start : start + count]
            for size, indices in sorted(by_size.items())
            for count in [max(1, min(_BATCH, self.spec.network["window"] // 2) // size)]
            for start in range(0, len(indices), count)
        ]
