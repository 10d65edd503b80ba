"""Finding a model's folder and reading its description, without torch."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from constrained_dpsg.errors import ModelError
from constrained_dpsg.formats.files import PathLike
from constrained_dpsg.models.spec import ModelSpec

BUNDLED = Path(__file__).parents[1] / "bundled"
SPEC, WEIGHTS, PIECES = "parser.json", "model.safetensors", "tokenizer.json"
SEGMENTER, RULES, CARD = "segmenter.udpipe", "rules.toml", "README.md"
GRAPHS = "graphs.zip"
FILES = (SPEC, WEIGHTS, PIECES, SEGMENTER, RULES, CARD, GRAPHS)


@contextmanager
def reading(folder: Path, name: str = "") -> Iterator[Path]:
    """Gives the path of the file `name`, and puts any error down to it."""
    try:
        yield folder / name
    except Exception as error:  # the tokenizers library raises plain Exception
        reason = f"{error} is missing" if isinstance(error, KeyError) else error
        if (folder / "config.json").exists() and not (folder / SPEC).exists():
            reason = "it is a base, not a parser; train one on it with --base"
        elif name:
            reason = f"{name}: {reason}"
        raise ModelError(f"cannot load the model in {folder}: {reason}") from error


def description(folder: Path) -> tuple[ModelSpec, list[str], dict[str, Any]]:
    """The spec, the folder's files and the tokenizer's lexicon."""
    data = json.loads((folder / SPEC).read_text("utf-8-sig"))
    spec = ModelSpec.from_json({key: data[key] for key in data.keys() - {"parts", "lexicon"}})
    return spec, data["parts"], data["lexicon"]


def read_spec(name: PathLike) -> ModelSpec:
    folder = locate(name)
    with reading(folder, SPEC):
        return description(folder)[0]


def require_vacant(path: PathLike, how_to_overwrite: str) -> None:
    folder = Path(path)
    if taken := [name for name in FILES if (folder / name).exists()]:
        raise ModelError(
            f"a model would replace {', '.join(taken)} in {folder}; {how_to_overwrite}"
        )


def locate(name: PathLike, **hub_options: Any) -> Path:
    """A bundled name wins over a folder of the same name, which `./name` still reaches."""
    bundled = sorted(folder.parent.name for folder in BUNDLED.glob(f"*/{SPEC}"))
    if name in bundled or Path(name).is_dir():
        if hub_options.get("revision"):
            raise ModelError(f"{str(name)!r} is on this computer, so it has no revision")
        return BUNDLED / name if name in bundled else Path(name)
    problem = f"{str(name)!r} is not a folder or a bundled model ({', '.join(bundled)})"
    owner, _, repository = str(name).partition("/")
    if not isinstance(name, str) or not repository or "/" in repository or Path(owner).exists():
        raise ModelError(problem)
    from huggingface_hub import hf_hub_download, snapshot_download

    try:
        # First, so that a foreign model's weights are never fetched.
        hf_hub_download(name, SPEC, **hub_options)
        return Path(snapshot_download(name, allow_patterns=list(FILES), **hub_options))
    except Exception as error:  # the Hub's errors share no base
        reason = str(error).strip().partition("\n")[0]
        raise ModelError(f"{problem}, nor a parser on the Hugging Face Hub: {reason}") from error
