"""A generator whose network is in torch: what training and stock `generate` need of it."""

from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from constrained_dpsg.encodings.decisions import Unit
from constrained_dpsg.encodings.pieces import PieceSplitter
from constrained_dpsg.models.generator import Generator
from constrained_dpsg.models.spec import ModelSpec
from constrained_dpsg.sentence import Sentence

NO_LOSS = -100  # the target that torch and transformers pass over
_ACCELERATOR_FACTOR = 16
_MAGNITUDES = 0.05, 12.0


class Example(NamedTuple):
    sentence: Sentence
    units: list[list[Unit]]  # for each layer; none for words that only show where sentences start
    choices: dict[str, list[int]] | None = None  # the columns' targets
    starts: Sequence[int] | None = ()  # the later words that start a sentence, if that is known
    share: float = 1.0  # of the epochs, that use it


class Size(NamedTuple):
    """For a smaller model than the base would give."""

    encoder_layers: int | None = None
    width: int | None = None


class Trainable(Generator):
    precision = "fp32"  # of parsing

    def __init__(self, spec: ModelSpec, splitter: PieceSplitter, network: Any) -> None:
        super().__init__(spec, splitter)
        self.network = network

    def in_torch(self) -> Self:
        return self

    @classmethod
    @abstractmethod
    def from_base(cls, spec: ModelSpec, sentences: Sequence[Sentence], size: Size) -> Self:
        """An untrained parser on the pretrained checkpoint `spec.base`. Completes `spec`."""

    @classmethod
    @abstractmethod
    def from_spec(cls, spec: ModelSpec, splitter: PieceSplitter) -> Self:
        """A network of the right shape, for saved weights to be loaded into."""

    @abstractmethod
    def successor(self, spec: ModelSpec) -> Self:
        """A parser for `spec`'s layers and labels, with these weights. Completes `spec`."""

    @property
    def frozen_embeddings(self) -> nn.Parameter | None:
        """The pieces' vectors, if training leaves them as they are."""
        return None

    def unlearnable(self, example: Example) -> int:
        """How many of the example's arcs this model cannot express."""
        return 0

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

    @property
    def batch_factor(self) -> int:
        return 1 if self.device.type == "cpu" else _ACCELERATOR_FACTOR

    @property
    def device(self) -> torch.device:
        device: torch.device = self.network.device
        return device


def padded(rows: Sequence[Sequence[int]], device: torch.device, padding: int = 0) -> Tensor:
    return pad_sequence([torch.tensor(row) for row in rows], True, padding).to(device)


def magnitude(parameter: nn.Parameter) -> float:
    """T5's tensors differ a hundredfold in size, so each needs steps in proportion to its own."""
    return parameter.detach().square().mean().sqrt().clamp(*_MAGNITUDES).item()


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
