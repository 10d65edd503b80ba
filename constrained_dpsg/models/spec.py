"""What a trained model is, apart from its weights: the contents of `parser.json`."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from constrained_dpsg.encodings.decisions import Inventory
from constrained_dpsg.encodings.dpsg import Dpsg
from constrained_dpsg.errors import ModelError
from constrained_dpsg.sentence import Word
from constrained_dpsg.structures import structure_named

FORMAT_VERSION = 2  # version 1 lacks the fields from `serialization` on, whose defaults suit it
LAYOUTS = ("compact", "paper", "tagger", "biaffine")
TREE, GRAPH = "tree", "graph"


@dataclass
class Layer:
    name: str  # TREE (one head a word) or GRAPH (any number)
    structure: str
    inventory: Inventory
    # Slope and intercept, on the logit of the model's probability, of the chance of being right.
    word_calibration: tuple[float, float] = (1.0, 0.0)
    sentence_calibration: tuple[float, float] = (1.0, 0.0)


@dataclass
class ModelSpec:
    layout: str
    base: str
    layers: list[Layer]
    file_format: str = "conllu"  # of the training data; SDP has one label for a pair of words
    prompt_tags: list[str] = field(default_factory=list)  # not empty if the model reads given tags
    unknown_id: int | None = None
    network: dict[str, Any] = field(default_factory=dict)  # the transformers configuration
    weight_bits: int = 32
    serialization: str = "dpsg"
    prompt_positions: bool = True
    plain_relations: bool = False
    planes: int | None = None
    full_loss: bool = False  # without it, a model has not learnt to write the forced tokens
    columns: dict[str, list[str]] = field(default_factory=dict)  # the classes of each that it fills
    cells_by_tag: dict[str, dict[str, list[str]]] = field(default_factory=dict)  # seen with a UPOS
    lemmas: list[str] = field(default_factory=list)  # of the training data's ordinary words
    embedding_bits: int | None = None  # if fewer than `weight_bits`
    stand_ins: bool = False  # for the characters that the vocabulary lacks
    scores_starts: bool = False  # whether it has learnt where sentences start
    start_threshold: float | None = None  # on that logit; with None, the tokenizer alone decides

    @property
    def parallel_arcs(self) -> bool:
        return self.file_format != "sdp"

    def given_tag(self, word: Word) -> str | None:
        """For the prompt. SDP has one column of tags, which is not UPOS."""
        return word.xpos or word.upos if self.file_format == "sdp" else word.upos

    def encoding(self, layer: int) -> Dpsg:
        own = self.layers[layer]
        return Dpsg(own.inventory, own.name == GRAPH, parallel_arcs=self.parallel_arcs)

    def to_json(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **asdict(self)}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> ModelSpec:
        fields = dict(data)
        version = fields.pop("format_version")
        if version > FORMAT_VERSION:
            raise ModelError(
                f"its format version is {version}, and this release reads up to {FORMAT_VERSION}; "
                "upgrade constrained-dpsg"
            )
        fields["layers"] = [
            Layer(**{**layer, "inventory": Inventory(**layer["inventory"])})
            for layer in fields["layers"]
        ]
        return cls(**fields)


def choose_structures(current: Sequence[str], asked: str | None) -> list[str]:
    """Each layer's structure. A kind of tree goes to the first layer, and others to the last."""
    chosen = list(current)
    for name in asked.split(",") if asked else ():
        chosen[0 if structure_named(name).definition.single_head else -1] = name
    return chosen
