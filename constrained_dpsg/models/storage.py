"""A model as a folder: JSON, safetensors and the tokenizers' files. No pickle and no code."""

import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch
import transformers
from safetensors import SafetensorError
from transformers.initialization import no_init_weights

from constrained_dpsg.encodings.pieces import PieceSplitter
from constrained_dpsg.errors import InputError, ModelError
from constrained_dpsg.formats.files import PathLike, replacing
from constrained_dpsg.models.compact import CompactGenerator
from constrained_dpsg.models.generator import Generator
from constrained_dpsg.models.segmenter import Lexicon, Segmenter
from constrained_dpsg.models.spec import ModelSpec
from constrained_dpsg.models.weights import load_weights, save_weights
from constrained_dpsg.steering.rules import Rules

BUNDLED = Path(__file__).parents[1] / "bundled"
SPEC, WEIGHTS, PIECES = "parser.json", "model.safetensors", "tokenizer.json"
SEGMENTER, RULES, CARD = "segmenter.udpipe", "rules.toml", "README.md"


def generator_class(layout: str) -> type[Generator]:
    if layout == "compact":
        return CompactGenerator
    if layout == "paper":
        from constrained_dpsg.models.paper import PaperGenerator

        return PaperGenerator
    raise InputError(f"unknown layout {layout!r}; choose compact or paper")


@dataclass
class Model:
    generator: Generator
    segmenter: Segmenter
    rules: Rules | None = None
    card: str = ""

    @classmethod
    def load(cls, name: PathLike, device: str | None = None) -> "Model":
        folder = locate(name)
        try:
            data = json.loads((folder / SPEC).read_text("utf-8-sig"))
            spec = ModelSpec.from_json(
                {key: data[key] for key in data.keys() - {"parts", "lexicon"}}
            )
            parts = data["parts"]
            splitter = PieceSplitter((folder / PIECES).read_text("utf-8"), spec.unknown_id)
            with no_init_weights():
                generator = generator_class(spec.layout).from_spec(spec, splitter)
            load_weights(generator.network, folder / WEIGHTS)
            segmenter = (folder / SEGMENTER).read_bytes() if SEGMENTER in parts else None
            model = cls(
                generator,
                Segmenter(segmenter, Lexicon(**data["lexicon"])),
                Rules.load(folder / RULES) if RULES in parts else None,
                (folder / CARD).read_text("utf-8") if (folder / CARD).exists() else "",
            )
        except Exception as error:  # the tokenizers library raises plain Exception
            reason = f"{error} is missing" if isinstance(error, KeyError) else error
            raise ModelError(f"cannot load the model in {folder}: {reason}") from error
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
        description = {**spec.to_json(), "parts": sorted(present)}
        description["lexicon"] = self.segmenter.lexicon._asdict()
        for layer, structure in zip(description["layers"], structures, strict=False):
            layer["structure"] = structure
        contents = {SPEC: json.dumps(description, indent=1, ensure_ascii=False).encode(), **present}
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


def require_vacant(path: PathLike, how_to_overwrite: str) -> None:
    folder = Path(path)
    names = (SPEC, WEIGHTS, PIECES, SEGMENTER, RULES, CARD)
    if taken := [name for name in names if (folder / name).exists()]:
        raise ModelError(
            f"a model would replace {', '.join(taken)} in {folder}; {how_to_overwrite}"
        )


def locate(name: PathLike) -> Path:
    """A bundled name wins over a folder of the same name, which `./name` still reaches."""
    bundled = sorted(folder.parent.name for folder in BUNDLED.glob(f"*/{SPEC}"))
    if name in bundled:
        return BUNDLED / name
    if Path(name).is_dir():
        return Path(name)
    problem = f"{str(name)!r} is not a folder or a bundled model ({', '.join(bundled)})"
    owner, _, repository = str(name).partition("/")
    if not isinstance(name, str) or not repository or "/" in repository or Path(owner).exists():
        raise ModelError(problem)
    from huggingface_hub import hf_hub_download, snapshot_download

    try:
        hf_hub_download(name, SPEC)  # first, so that a foreign model's weights are never fetched
        wanted = [SPEC, WEIGHTS, PIECES, SEGMENTER, RULES, CARD]
        return Path(snapshot_download(name, allow_patterns=wanted))
    except Exception as error:  # the Hub's errors share no base
        reason = str(error).strip().partition("\n")[0]
        raise ModelError(f"{problem}, nor a parser on the Hugging Face Hub: {reason}") from error


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Loading a base reports the parts of it that we leave out on purpose."""
    logging = transformers.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
