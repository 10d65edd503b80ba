"""The interface of a model: what scores the choices of a state machine."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import torch
from torch import Tensor, nn

from constrained_dpsg.arrays import Floats
from constrained_dpsg.decoding.search import Scorer, Search
from constrained_dpsg.encodings.decisions import Unit
from constrained_dpsg.encodings.encoding import DecisionMachine, Encoding
from constrained_dpsg.encodings.machine import Machine, Written
from constrained_dpsg.encodings.pieces import PieceSplitter
from constrained_dpsg.models.batching import like_sized_batches
from constrained_dpsg.models.columns import Columns
from constrained_dpsg.models.spec import ModelSpec
from constrained_dpsg.sentence import MAX_WORDS, Sentence

_ACCELERATOR_FACTOR = 16


class Example(NamedTuple):
    sentence: Sentence
    units: list[list[Unit]]  # for each layer; none for words that only show where sentences start
    choices: dict[str, list[int]] | None = None  # the columns' targets
    starts: Sequence[int] = ()  # the words, after the first, that start a sentence
    share: float = 1.0  # of the epochs, that use it


class Proposal(NamedTuple):
    written: Written
    repairs: int  # of ill-formed labels


class Generator(ABC):
    """A network in one layout, with the tokenizer that feeds it."""

    max_words: ClassVar[int] = MAX_WORDS
    decides_tags: ClassVar[bool] = True
    reads_layers: ClassVar[int] = 2
    annotates: ClassVar[bool] = False  # whether it can learn columns, and where sentences start
    dev_words: ClassVar[int] = 60_000  # as many as it can parse in a minute or so, between epochs
    decoder_batch: ClassVar[int] = 8000  # padded pieces, on a CPU
    reach: int | None = None  # the most tokens that it can read or write
    # Where a mask bit, a later word would pay for an earlier one's mistake; a beam lets either pay.
    second_look: ClassVar[Search] = Search(width=4, margin=6.0)

    def __init__(self, spec: ModelSpec, splitter: PieceSplitter, network: Any) -> None:
        self.spec, self.splitter, self.network = spec, splitter, network
        self.columns = Columns(spec.columns, splitter)

    @classmethod
    @abstractmethod
    def from_base(cls, spec: ModelSpec, sentences: Sequence[Sentence]) -> Self:
        """An untrained parser on the pretrained checkpoint `spec.base`. Completes `spec`."""

    @classmethod
    @abstractmethod
    def from_spec(cls, spec: ModelSpec, splitter: PieceSplitter) -> Self:
        """A network of the right shape, for saved weights to be loaded into."""

    @abstractmethod
    def successor(self, spec: ModelSpec) -> Self:
        """A parser for `spec`'s layers and labels, with these weights. Completes `spec`."""

    @abstractmethod
    def encoding(self, layer: int) -> Encoding: ...

    @abstractmethod
    def size(self, sentence: Sentence) -> int:
        """The number of pieces that the encoder reads."""

    @abstractmethod
    def encode(self, sentences: Sequence[Sentence]) -> list[Tensor]:
        """The encoder's states for each sentence of one batch, without padding."""

    @abstractmethod
    def scorer(self, layer: int, states: Sequence[Tensor], sentences: Sequence[Sentence]) -> Scorer:
        """For a graph beside a tree, `sentences` must hold their trees."""

    def propose(self, states: Sequence[Tensor], constrained: bool) -> list[Proposal] | None:
        """Parses that may be illegal, from a model that can make them without a search."""
        return None

    def column_logits(
        self, states: Sequence[Tensor], parses: Sequence[Sentence]
    ) -> dict[str, Floats]:
        """For each of the columns' choices, [all words, options]."""
        raise NotImplementedError

    def start_logits(self, states: Sequence[Tensor]) -> list[Floats]:
        """For each sentence's words, the log-odds that a new sentence starts there."""
        raise NotImplementedError

    def unlearnable(self, example: Example) -> int:
        """How many of the example's arcs this model cannot express."""
        return 0

    def spelled(self, machine: DecisionMachine, sentences: Sequence[Sentence]) -> Machine:
        """The machine over this model's own tokens."""
        return machine

    @abstractmethod
    def generate_inputs(self, sentences: Sequence[Sentence], layer: int = 0) -> dict[str, Any]:
        """Keyword arguments for the network's stock `generate`."""

    @abstractmethod
    def loss(self, examples: Sequence[Example], piece_dropout: float) -> Tensor:
        """Summed over the batch."""

    @abstractmethod
    def prepare_for_training(self, dropout: float) -> list[list[nn.Parameter]]:
        """Set dropout; return the parameters to train, from the lowest pretrained block to the top.

        The last group is for what starts untrained.
        """

    @abstractmethod
    def usual_rate(self, parameter: nn.Parameter) -> float:
        """A pretrained weight's learning rate, where the user names none."""

    def require_readable(self, sentence: Sentence) -> None:  # noqa: B027
        """Refuse a parsable sentence that this model cannot take."""

    def batches(self, sentences: Sequence[Sentence], capacity: float) -> Iterator[list[int]]:
        """`capacity` is in padded pieces, for a CPU."""
        factor = 1 if self.device.type == "cpu" else _ACCELERATOR_FACTOR
        return like_sized_batches([self.size(each) for each in sentences], capacity * factor)

    @property
    def device(self) -> torch.device:
        device: torch.device = self.network.device
        return device


def nearest_label(label: str, known: Collection[str]) -> str | None:
    """The label itself or, as "nmod" is for "nmod:of", its longest known generalisation."""
    while label and label not in known:
        label = label.rpartition(":")[0]
    return label or None


def residual_dropout_only(network: nn.Module, rate: float) -> None:
    """Dropout inside attention and feed-forward blocks costs a CPU much and gains nothing."""
    for name, module in network.named_modules():
        if isinstance(module, nn.Dropout):
            inner = "DenseReluDense" in name or name.endswith("attention.self.dropout")
            module.p = 0.0 if inner else rate
        elif isinstance(getattr(module, "dropout", None), float):  # as BART keeps its rates
            vars(module)["dropout"] = 0.0 if type(module).__name__.endswith("Attention") else rate
        if hasattr(module, "activation_dropout"):
            vars(module)["activation_dropout"] = 0.0


def blocks_of(network: nn.Module) -> Iterator[nn.Module]:
    """The transformer blocks: the members of the outermost module lists."""
    for child in network.children():
        yield from child if isinstance(child, nn.ModuleList) else blocks_of(child)
