"""The interface of a model: what scores the choices of a state machine."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from constrained_dpsg.arrays import Floats
from constrained_dpsg.decoding.search import Scorer, Search
from constrained_dpsg.encodings.encoding import DecisionMachine, Encoding
from constrained_dpsg.encodings.machine import Machine, Written
from constrained_dpsg.encodings.pieces import PieceSplitter
from constrained_dpsg.models.batching import batch_by_batch, like_sized_batches
from constrained_dpsg.models.columns import Columns
from constrained_dpsg.models.spec import ModelSpec
from constrained_dpsg.sentence import MAX_WORDS, Sentence

if TYPE_CHECKING:
    from constrained_dpsg.models.trainable import Trainable

States = Any  # one sentence's, [1 + words, width], in the arrays of whatever runs the network
ENCODER_BATCH = 1200  # padded pieces, on a CPU
_HEAD_BATCH = 4000  # padded words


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
    decoder_batch = 8000  # padded pieces, on a CPU
    precision: str
    reach: int | None = None  # the most tokens that it can read or write
    # Where a mask bit, a later word would pay for an earlier one's mistake; a beam lets either pay.
    second_look: ClassVar[Search] = Search(width=4, margin=6.0)

    def __init__(self, spec: ModelSpec, splitter: PieceSplitter) -> None:
        self.spec, self.splitter = spec, splitter
        self.columns = Columns(spec.columns, spec.lemmas, splitter)

    @abstractmethod
    def in_torch(self) -> Trainable:
        """The same model, as transformers and training need it."""

    @abstractmethod
    def encoding(self, layer: int) -> Encoding: ...

    def size(self, sentence: Sentence) -> int:
        """The number of pieces that the encoder reads."""
        return 1 + sum(map(len, map(self.splitter.word, sentence.forms)))

    @abstractmethod
    def encode(self, sentences: Sequence[Sentence]) -> list[States]:
        """The encoder's states for each sentence of one batch, without padding."""

    def start_encoding(self, sentences: Sequence[Sentence]) -> Callable[[], list[States]]:
        """Returns a call that gives the states of any number of sentences. Work may begin now."""
        batches = list(self.batches(sentences, ENCODER_BATCH))
        return partial(batch_by_batch, self.encode, sentences, batches)

    def results[Result](self, calls: Sequence[Callable[[], Result]]) -> list[Result]:
        """Of calls that run the network: in turn, unless each leaves cores spare."""
        return [call() for call in calls]

    @abstractmethod
    def scorer(self, layer: int, states: Sequence[States], sentences: Sequence[Sentence]) -> Scorer:
        """For a graph beside a tree, `sentences` must hold their trees."""

    def propose(self, states: Sequence[States], constrained: bool) -> list[Proposal] | None:
        """Parses that may be illegal, from a model that can make them without a search."""
        return None

    def column_logits(
        self, states: Sequence[States], parses: Sequence[Sentence]
    ) -> dict[str, Floats]:
        """For each of the columns' choices, [all words, options]."""
        raise NotImplementedError

    def start_logits(self, states: Sequence[States]) -> list[Floats]:
        """For each sentence's words, the log-odds that a new sentence starts there."""
        raise NotImplementedError

    def spelled(self, machine: DecisionMachine, sentences: Sequence[Sentence]) -> Machine:
        """The machine over this model's own tokens."""
        return machine

    def require_readable(self, sentence: Sentence) -> None:  # noqa: B027
        """Refuse a parsable sentence that this model cannot take."""

    @property
    def batch_factor(self) -> int:
        """How many times a CPU's batch it takes to keep the device busy."""
        return 1

    def batches(self, sentences: Sequence[Sentence], capacity: float) -> Iterator[list[int]]:
        """`capacity` is in padded pieces, for a CPU."""
        return like_sized_batches(list(map(self.size, sentences)), capacity * self.batch_factor)

    def head_batches(self, states: Sequence[States]) -> Iterator[list[int]]:
        """For `column_logits` and `start_logits`."""
        return like_sized_batches(list(map(len, states)), _HEAD_BATCH * self.batch_factor)
