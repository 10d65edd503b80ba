"""A model's ONNX graphs, one for each stage, as a zip file. They name weights but hold none."""

import io
import json
import zipfile
from pathlib import Path
from typing import NamedTuple, Self

from constrained_dpsg.models.columns import choice_sizes
from constrained_dpsg.models.spec import ModelSpec

INTERFACE = 1
# A graph may ask for a matrix in 8 bits, transposed, and for its rows' scales.
AS_INT8, AS_SCALES = "#int8", "#scales"
_INDEX = "index.json"


def shape_of(spec: ModelSpec) -> str:
    """All that the graphs depend on."""
    layers = [(s.name, len(s.inventory.labels), len(s.inventory.tags)) for s in spec.layers]
    heads = list(choice_sizes(spec.columns).items()), spec.scores_starts
    return json.dumps([INTERFACE, spec.layout, spec.network, layers, heads], sort_keys=True)


def graph_name(stage: str, layer: int) -> str:
    return f"{stage}-{layer}.onnx"


class Graphs(NamedTuple):
    shape: str
    models: dict[str, bytes]
    weights: dict[str, list[str]]  # that each graph asks for

    @classmethod
    def read(cls, path: Path, spec: ModelSpec) -> Self | None:
        """None for the graphs of another network or interface: torch needs none."""
        with zipfile.ZipFile(path) as archive:
            index = json.loads(archive.read(_INDEX))
            if index["shape"] != shape_of(spec):
                return None
            weights = index["weights"]
            return cls(index["shape"], {name: archive.read(name) for name in weights}, weights)

    def to_bytes(self) -> bytes:
        index = json.dumps({"shape": self.shape, "weights": self.weights}).encode()
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            for name, content in {_INDEX: index, **self.models}.items():
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
        return buffer.getvalue()
