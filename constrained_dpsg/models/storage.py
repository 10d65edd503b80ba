"""A model as a folder: JSON, safetensors, ONNX and the tokenizers' files. No pickle, no code."""

import json
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from constrained_dpsg.encodings.pieces import PieceSplitter
from constrained_dpsg.errors import InputError, ModelError
from constrained_dpsg.formats.files import PathLike, replacing
from constrained_dpsg.models.devices import PRECISIONS, usual_device
from constrained_dpsg.models.exported.graphs import Graphs
from constrained_dpsg.models.folder import (
    CARD,
    GRAPHS,
    PIECES,
    RULES,
    SEGMENTER,
    SPEC,
    WEIGHTS,
    description,
    locate,
    reading,
)
from constrained_dpsg.models.generator import Generator
from constrained_dpsg.models.segmenter import Lexicon, Segmenter
from constrained_dpsg.models.weights import StoredWeights
from constrained_dpsg.steering.rules import Rules


@dataclass
class Model:
    generator: Generator
    segmenter: Segmenter
    rules: Rules | None = None
    card: str = ""
    graphs: Graphs | None = None
    folder: Path | None = None  # that it was loaded from

    @classmethod
    def load(
        cls,
        name: PathLike,
        device: str | None = None,
        precision: str | None = None,
        **hub_options: Any,
    ) -> Model:
        """On a CPU, a model with graphs runs in int8, without torch."""
        if precision not in (None, *PRECISIONS):
            raise InputError(
                f"unknown precision {precision!r}; choose from {', '.join(PRECISIONS)}"
            )
        folder = locate(name, **hub_options)
        device = str(device or ("cpu" if precision == "int8" else usual_device()))
        with reading(folder, SPEC):
            spec, parts, lexicon = description(folder)
        with reading(folder, PIECES) as path:
            splitter = PieceSplitter(path.read_text("utf-8"), spec.unknown_id, spec.stand_ins)
        with reading(folder, WEIGHTS) as path:
            weights = StoredWeights.read(path)
        with reading(folder, GRAPHS) as path:
            graphs = Graphs.read(path, spec) if GRAPHS in parts else None
        with reading(folder, SEGMENTER) as path:
            trained = path.read_bytes() if SEGMENTER in parts else None
            segmenter = Segmenter(trained, Lexicon(**lexicon))
        with reading(folder, RULES) as path:
            rules = Rules.load(path) if RULES in parts else None
            if rules and not rules.text:  # valid TOML, but never saved
                raise ModelError("the file is empty")
        with reading(folder, CARD) as path:
            card = path.read_text("utf-8") if path.exists() else ""
        with reading(folder):
            generator: Generator
            if graphs and device == "cpu" and precision in (None, "int8"):
                from constrained_dpsg.models.exported.runtime import ExportedGenerator

                generator = ExportedGenerator(spec, splitter, weights, graphs)
            else:
                from constrained_dpsg.models.layouts import restored

                generator = restored(spec, splitter, weights)
        if generator.precision != "int8":
            from constrained_dpsg.models.layouts import place

            if precision == "int8":
                raise InputError(f"int8 needs a CPU, and a compact model with its {GRAPHS}")
            place(generator.in_torch(), device, precision)
        return cls(generator, segmenter, rules, card, graphs, folder)

    def export(self) -> None:
        """Make the graphs, if the model has none and can have them. It takes some seconds."""
        if self.graphs is None:
            from constrained_dpsg.models.exported.export import graphs_of

            self.graphs = graphs_of(self.generator.in_torch())

    def save(self, path: PathLike, structures: Sequence[str] = ()) -> None:
        """Every file is written in full before any takes its name."""
        from constrained_dpsg.models.layouts import stored

        folder, spec = Path(path), self.generator.spec
        parts = {
            PIECES: self.generator.splitter.tokenizer_json.encode(),
            SEGMENTER: self.segmenter.model,
            RULES: self.rules.text.encode() if self.rules else None,
            CARD: self.card.encode(),
            GRAPHS: self.graphs.to_bytes() if self.graphs else None,
        }
        present = {name: content for name, content in parts.items() if content}
        fields = {**spec.to_json(), "parts": sorted(present)}
        fields["lexicon"] = self.segmenter.lexicon._asdict()
        for layer, structure in zip(fields["layers"], structures, strict=False):
            layer["structure"] = structure
        contents = {SPEC: json.dumps(fields, indent=1, ensure_ascii=False).encode(), **present}
        contents[WEIGHTS] = stored(self.generator.in_torch()).to_bytes()
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with ExitStack() as stack:
                for name, content in contents.items():
                    stack.enter_context(replacing(folder / name)).write_bytes(content)
            for name in parts.keys() - present.keys():
                (folder / name).unlink(missing_ok=True)
        except OSError as error:
            raise ModelError(f"cannot save the model in {folder}: {error}") from error
