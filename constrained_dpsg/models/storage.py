"""A model as a folder: JSON, safetensors and the tokenizers' files. No pickle and no code."""

import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError
from transformers.initialization import no_init_weights

from constrained_dpsg.encodings.labels import LABELLINGS
from constrained_dpsg.encodings.pieces import PieceSplitter
from constrained_dpsg.errors import InputError, ModelError
from constrained_dpsg.formats.files import PathLike, replacing
from constrained_dpsg.models import bilstm
from constrained_dpsg.models.biaffine import BiaffineParser
from constrained_dpsg.models.compact import CompactGenerator
from constrained_dpsg.models.folder import (
    CARD,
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
from constrained_dpsg.models.packed_linear import pack_linear_layers
from constrained_dpsg.models.segmenter import Lexicon, Segmenter
from constrained_dpsg.models.spec import LAYOUTS
from constrained_dpsg.models.tagger import PlaneTagger, PositionTagger
from constrained_dpsg.models.weights import load_weights, save_weights
from constrained_dpsg.steering.rules import Rules


def generator_class(layout: str, encoding: str) -> type[Generator]:
    if layout == "compact":
        return CompactGenerator
    if layout == "paper":
        from constrained_dpsg.models.paper import PaperGenerator

        return PaperGenerator
    if layout == "biaffine":
        return BiaffineParser
    if layout == "tagger":
        return PlaneTagger if LABELLINGS[encoding].usual_planes else PositionTagger
    raise InputError(f"unknown layout {layout!r}; choose from {', '.join(LAYOUTS)}")


@dataclass
class Model:
    generator: Generator
    segmenter: Segmenter
    rules: Rules | None = None
    card: str = ""

    @classmethod
    def load(cls, name: PathLike, device: str | None = None, **hub_options: Any) -> "Model":
        folder = locate(name, **hub_options)
        with reading(folder):
            spec, parts, lexicon = description(folder)
            pieces = (folder / PIECES).read_text("utf-8")
            splitter = PieceSplitter(pieces, spec.unknown_id, spec.stand_ins)
            with no_init_weights():
                generator = generator_class(spec.layout, spec.serialization).from_spec(
                    spec, splitter
                )
            load_weights(generator.network, folder / WEIGHTS)
            pack_linear_layers(generator.network)
            segmenter = (folder / SEGMENTER).read_bytes() if SEGMENTER in parts else None
            model = cls(
                generator,
                Segmenter(segmenter, Lexicon(**lexicon)),
                Rules.load(folder / RULES) if RULES in parts else None,
                (folder / CARD).read_text("utf-8") if (folder / CARD).exists() else "",
            )
        try:
            generator.network.eval().to(device or ("cuda" if torch.cuda.is_available() else "cpu"))
        except (RuntimeError, AssertionError) as error:
            raise InputError(f"cannot use the device {device!r}: {error}") from error
        return model

    def save(self, path: PathLike, structures: Sequence[str] = ()) -> None:
        """Every file is written in full before any takes its name."""
        folder, spec = Path(path), self.generator.spec
        parts = {
            PIECES: self.generator.splitter.tokenizer_json.encode(),
            SEGMENTER: self.segmenter.model,
            RULES: self.rules.text.encode() if self.rules else None,
            CARD: self.card.encode(),
        }
        present = {name: content for name, content in parts.items() if content}
        fields = {**spec.to_json(), "parts": sorted(present)}
        fields["lexicon"] = self.segmenter.lexicon._asdict()
        for layer, structure in zip(fields["layers"], structures, strict=False):
            layer["structure"] = structure
        contents = {SPEC: json.dumps(fields, indent=1, ensure_ascii=False).encode(), **present}
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with ExitStack() as stack:
                for name, content in contents.items():
                    stack.enter_context(replacing(folder / name)).write_bytes(content)
                weights = stack.enter_context(replacing(folder / WEIGHTS))
                save_weights(self.generator.network, weights, spec.weight_bits)
            for name in parts.keys() - present.keys():
                (folder / name).unlink(missing_ok=True)
        except (OSError, SafetensorError) as error:
            raise ModelError(f"cannot save the model in {folder}: {error}") from error


@contextmanager
def loading_base(name: str) -> Iterator[None]:
    """Words its errors, and quiets the report on the parts that we leave out on purpose."""
    logging = transformers.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError) as error:
        reason = str(error).strip().partition("\n")[0]
        if (Path(name) / SPEC).exists():
            reason = "it is a trained parser, for --start-from"
        elif name == bilstm.NAME:
            reason = "it has no pretraining and no decoder"
        raise ModelError(f"cannot use {name!r} as a base: {reason}") from error
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
