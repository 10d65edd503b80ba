"""Training's settings: one list serves Python, the command line and a TOML file."""

import tomllib
from dataclasses import dataclass, field, fields
from typing import Any, get_args

from constrained_dpsg.encodings.codecs import ENCODINGS
from constrained_dpsg.errors import InputError
from constrained_dpsg.formats.files import PathLike, read_lines
from constrained_dpsg.models.layer_names import LAYER_NAMES, chosen_layers
from constrained_dpsg.models.spec import LAYOUTS

_FROM_A_BASE = {"layout": "compact", "tokenizer_epochs": 12}
ADAPTATION_SETTINGS = (
    *("base", "epochs", "minutes", "seed", "learning_rate", "weight_decay", "dropout"),
    *("batch_pieces", "batches_per_step", "precision"),
)


def _setting(default: Any, help: str, **limits: Any) -> Any:
    return field(default=default, metadata={"help": help, **limits})


@dataclass(frozen=True)
class Settings:
    base: str = _setting(
        "google-t5/t5-small", "the pretrained checkpoint: a Hub id, a folder or bilstm"
    )
    start_from: str | None = _setting(None, "a trained parser to start from, instead of a base")
    encoder_layers: int | None = _setting(
        None, "keep only so many of the base's, from the bottom, for speed", above=0
    )
    width: int | None = _setting(
        None, "of the layers above the encoder (default: 384)", choices=(128, 192, 256, 384, 512)
    )
    layout: str | None = _setting(
        None, "how the model writes a parse (default: compact)", choices=LAYOUTS
    )
    encoding: str | None = _setting(
        None,
        "the paper layout's strings (default: dpsg), or the tagger's labels (default: brackets)",
        choices=ENCODINGS,
    )
    planes: int | None = _setting(
        None, "k, for a tagger (default: 2 for brackets, 3 for bits)", above=0, below=100
    )
    layers: str | None = _setting(
        None,
        f"what to learn, of {','.join(LAYER_NAMES)} (default: all that the data has)",
    )
    structure: str | None = _setting(
        None, "which parses are legal (default: by layer and format); for two layers, as in a,b"
    )
    rules: str | None = _setting(None, "ud, none or a file (default: ud if the data follows it)")
    gold_tags: bool = _setting(False, "in the paper layout, put the given UPOS tags in the prompt")
    no_positions: bool = _setting(False, "in the paper layout, leave positions out of the prompt")
    plain_relations: bool = _setting(False, "in the paper layout, spell relations as plain text")
    loss: str | None = _setting(
        None,
        "in the paper layout, on the free tokens (the default) or on all",
        choices=("free", "full"),
    )
    skip_illegal: bool = _setting(False, "leave out sentences that break the structure")
    epochs: float | None = _setting(
        None, "stop after this many (default: 10 to 40, or 3 to adapt)", above=0
    )
    minutes: float | None = _setting(None, "stop after this much training time", above=0)
    seed: int = _setting(0, "for all that is random", above=-1, below=2**31)
    learning_rate: float | None = _setting(
        None, "peak rate of the top pretrained block (default: by the base)", above=0
    )
    layer_decay: float = _setting(0.85, "each lower block's rate is this times the next", above=0)
    weight_decay: float = _setting(0.01, "AdamW's", above=-1e-9)
    dropout: float = _setting(0.1, "on the residual branches", above=-1e-9, below=1)
    piece_dropout: float = _setting(0.04, "share of input pieces hidden", above=-1e-9, below=1)
    text_noise: float | None = _setting(
        None,
        "share of sentences seen again without capitals or a final stop (default: 0.1 if compact)",
        above=-1e-9,
        below=0.2501,
    )
    silver_ratio: float = _setting(
        1.0, "silver words in an epoch, for each word of the treebank", above=0
    )
    batch_pieces: int = _setting(800, "padded pieces in a batch", above=0)
    batches_per_step: int | None = _setting(
        None, "whose gradients are summed (default: one for each process)", above=0
    )
    precision: str | None = _setting(
        None,
        "of training's arithmetic (default: bf16 where it is faster)",
        choices=("bf16", "fp32"),
    )
    evaluations: int = _setting(5, "how many times to score the dev set", above=0)
    tokenizer_epochs: int | None = _setting(
        None,
        "for the raw-text tokenizer; 0 uses plain rules (default: 12, or keep --start-from's)",
        above=-1,
    )
    tokenizer_width: int = _setting(
        24, "a wider one is more exact and much slower", choices=(16, 24, 64)
    )
    weight_bits: int = _setting(32, "how the weights are stored", choices=(8, 32))
    embedding_bits: int | None = _setting(
        None, "how the base's embeddings are stored (default: as the weights)", choices=(4,)
    )

    def __post_init__(self) -> None:
        for setting in fields(self):
            value, limits = getattr(self, setting.name), setting.metadata
            if value is None and setting.default is None:
                continue
            kind = value_type(setting.type)
            if type(value) is not kind and (type(value), kind) != (int, float):
                raise InputError(f"{setting.name} must be of type {kind.__name__}, not {value!r}")
            if value not in limits.get("choices", [value]):
                raise InputError(
                    f"{setting.name} must be one of {limits['choices']}, not {value!r}"
                )
            if "above" in limits and not limits["above"] < value < limits.get(
                "below", float("inf")
            ):
                raise InputError(f"{setting.name} cannot be {value:g}")
        if self.layers is not None:
            chosen_layers(self.layers)

    @classmethod
    def load(cls, path: PathLike | None = None, **overrides: Any) -> Settings:
        try:
            table = tomllib.loads("".join(read_lines(path))) if path else {}
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{path}: not a TOML file: {error}") from error
        values = {key.replace("-", "_"): value for key, value in table.items()}
        if overrides.keys() & {"epochs", "minutes"}:  # a new budget replaces the file's
            values |= {"epochs": None, "minutes": None}
        values |= overrides
        known = [setting.name for setting in fields(cls)]
        for name in values.keys() - known:
            raise InputError(f"unknown setting {name!r}; the settings are {', '.join(known)}")
        if not values.get("start_from"):  # which would supply these
            values |= {
                name: value for name, value in _FROM_A_BASE.items() if values.get(name) is None
            }
        return cls(**values)


def value_type(annotation: Any) -> type:
    kind: type = (get_args(annotation) or [annotation])[0]
    return kind
