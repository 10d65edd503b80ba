"""ConstrainedParser: the Python interface."""

import os
import secrets
import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count, repeat, zip_longest
from numbers import Integral
from typing import TYPE_CHECKING, Any

from constrained_dpsg.decoding.search import Search
from constrained_dpsg.errors import DpsgWarning, InputError
from constrained_dpsg.formats.files import PathLike
from constrained_dpsg.formats.text import name_sentence
from constrained_dpsg.models.batching import one_ahead, read_ahead
from constrained_dpsg.models.folder import require_vacant
from constrained_dpsg.models.free_prediction import parse_freely
from constrained_dpsg.models.layer_names import chosen_layers
from constrained_dpsg.models.prediction import Job, Predictor
from constrained_dpsg.models.spec import GRAPH, choose_structures
from constrained_dpsg.models.storage import Model
from constrained_dpsg.models.text_splitting import Encoded, split_text
from constrained_dpsg.sentence import Sentence
from constrained_dpsg.steering.constraints import Constraints
from constrained_dpsg.steering.rules import Rules

if TYPE_CHECKING:
    from constrained_dpsg.decoding.processor import LegalityProcessor

Parsable = str | Sequence[str] | Sentence | Encoded
MAX_BEAM = 1000
_UNREADABLE = 0.5  # the share of a sentence's words, unknown to the model, that earns a warning
_SPARE_DRAWS = 3
_MISSING: Any = object()


class ConstrainedParser:
    """Parses sentences into trees or graphs that are legal by construction."""

    def __init__(
        self,
        model: Model,
        structure: str | None = None,
        layers: str | Iterable[str] | None = None,
    ) -> None:
        if isinstance(model, str | os.PathLike):
            raise InputError("to load a model, call ConstrainedParser.from_pretrained")
        self.model, spec = model, model.generator.spec
        wanted = [*(layer.name for layer in spec.layers), *spec.columns]
        if layers is not None:
            wanted = chosen_layers(layers, wanted, "this model")
        stored = [layer.structure for layer in spec.layers[: None if GRAPH in wanted else 1]]
        self.structures = choose_structures(stored, structure)
        self._predictor = Predictor(model.generator, model.rules, self.structures, wanted)
        self.layers = [layer.name for layer in self._predictor.layers]  # of arcs
        self.columns = self._predictor.columns
        self.grammars = self._predictor.grammars  # what is legal in each layer

    @classmethod
    def from_pretrained(
        cls,
        name: PathLike = "en",
        *,
        layers: str | Iterable[str] | None = None,
        structure: str | None = None,
        rules: PathLike | bool | None = None,
        device: str | None = None,
        precision: str | None = None,
        revision: str | None = None,
        cache_dir: PathLike | None = None,
        local_files_only: bool = False,
        force_download: bool = False,
        token: str | bool | None = None,
    ) -> ConstrainedParser:
        """Load a bundled name, a folder or a Hugging Face Hub id.

        `layers` names those to write, as in "tree,lemma"; by default, all that the model has.
        `structure` and `rules` ("ud", a file, or False for none) override the model's own.
        `precision` is "int8", "bf16" or "fp32"; by default, the fastest for the model and device.
        The options from `revision` on are huggingface_hub's.
        """
        model = Model.load(
            name,
            device,
            precision,
            revision=revision,
            cache_dir=cache_dir and os.fspath(cache_dir),
            local_files_only=local_files_only,
            force_download=force_download,
            token=token,
        )
        if rules is not None:
            source = {True: "ud", False: "none"}[rules] if isinstance(rules, bool) else rules
            model.rules = None if source == "none" else Rules.load(source)
        return cls(model, structure, layers)

    def save_pretrained(self, folder: PathLike, *, overwrite: bool = False) -> None:
        """Save the model with the structure and rules that this parser uses."""
        if not overwrite:
            require_vacant(folder, "choose another folder or pass overwrite=True")
        self.model.export()
        self.model.save(folder, self.structures)

    @property
    def network(self) -> Any:
        """The transformers model."""
        return self.model.generator.in_torch().network

    def parse(
        self,
        sentence: Parsable,
        constraints: Constraints | None = None,
        *,
        beam: int | None = None,
        keep: bool = False,
        retag: bool = False,
        constrained: bool = True,
    ) -> Sentence:
        """Parse one sentence: a string, a list of words or a Sentence, which is left unchanged.

        By default the search is greedy, with a small beam where the masks overrule the model.
        `keep` holds a Sentence's filled arcs fixed; `retag` replaces its tags and lemmas.
        With `constrained=False` nothing is masked, and an illegal parse has a `fault`.
        """
        given = None if constraints is None else [constraints]
        return next(
            self.parse_many(
                [sentence], given, beam=beam, keep=keep, retag=retag, constrained=constrained
            )
        )

    def parse_many(
        self,
        sentences: Iterable[Parsable],
        constraints: Iterable[Constraints | None] | None = None,
        *,
        beam: int | None = None,
        keep: bool = False,
        retag: bool = False,
        constrained: bool = True,
    ) -> Iterator[Sentence]:
        """Parse lazily, in batches and in input order. `constraints` has an item a sentence."""
        how = None if beam is None else Search(_count("beam", beam))
        jobs = self._jobs(sentences, constraints, keep, retag)
        if constrained:
            return (parses[0] for parses in self._run(jobs, how))
        if keep or constraints is not None:
            raise InputError("an unconstrained parse cannot obey constraints, or keep arcs")
        return chain.from_iterable(
            parse_freely(self._predictor, chunk, beam or 1) for chunk in self._chunks(jobs, how)
        )

    def parse_text(
        self, document: str | Iterator[str], *, beam: int | None = None, constrained: bool = True
    ) -> Iterator[Sentence]:
        """Parse running text: a string, or an open file or other iterator of its exact parts."""
        return self.parse_many(self.encode_text(document), beam=beam, constrained=constrained)

    def split_text(
        self, document: str | Iterator[str], ids: Iterator[int] | None = None
    ) -> Iterator[Sentence]:
        """The sentences of running text, not yet parsed. A blank line ends a paragraph."""
        return (each.sentence for each in self.encode_text(document, ids))

    def encode_text(
        self, document: str | Iterator[str], ids: Iterator[int] | None = None
    ) -> Iterator[Encoded]:
        """The same, in a form that spares `parse_many` and `nbest_many` the work already done."""
        # A list is refused: joined as they are, its items' words would run together.
        if not isinstance(document, str | Iterator):
            raise InputError(
                f"expected a string or an open text file, found {type(document).__name__}; "
                "for a list of sentences, use parse_many"
            )
        parts = [document] if isinstance(document, str) else map(_require_string, document)
        found = split_text(parts, self.model.segmenter, self.model.generator)
        return _named(found, ids or count(1))

    def nbest(
        self,
        sentence: Parsable,
        k: int = 5,
        constraints: Constraints | None = None,
        *,
        beam: int | None = None,
        keep: bool = False,
        retag: bool = False,
    ) -> list[Sentence]:
        """Up to `k` parses with distinct arcs, best first."""
        return next(
            self.nbest_many([sentence], k, [constraints], beam=beam, keep=keep, retag=retag)
        )

    def nbest_many(
        self,
        sentences: Iterable[Parsable],
        k: int = 5,
        constraints: Iterable[Constraints | None] | None = None,
        *,
        beam: int | None = None,
        keep: bool = False,
        retag: bool = False,
    ) -> Iterator[list[Sentence]]:
        """`nbest` for each sentence, lazily and in batches."""
        how = Search(
            max(_count("the number of parses", k), 4 if beam is None else _count("beam", beam))
        )
        found = self._run(self._jobs(sentences, constraints, keep, retag), how)
        return (sorted(parses, key=lambda parse: -(parse.log_prob or 0))[:k] for parses in found)

    def sample(
        self,
        sentence: Parsable,
        n: int = 5,
        seed: int | None = None,
        constraints: Constraints | None = None,
        *,
        keep: bool = False,
        retag: bool = False,
    ) -> list[Sentence]:
        """Up to `n` parses with distinct arcs, drawn from the model without replacement."""
        if seed is None:
            seed = secrets.randbits(63)
        elif not isinstance(seed, Integral) or seed < 0:
            raise InputError(f"seed must be a whole number from 0 up, not {seed!r}")
        # Spare draws replace those that a mask later makes improbable.
        how = Search(_count("the number of parses", n) + _SPARE_DRAWS, seed=seed)
        return next(self._run(self._jobs([sentence], [constraints], keep, retag), how))[:n]

    def score(self, sentence: Sentence) -> float:
        """The model's log-probability of a parsed sentence's arcs and tags."""
        if not isinstance(sentence, Sentence):
            raise InputError(f"expected a parsed Sentence, found {type(sentence).__name__}")
        return self._predictor.score(sentence)

    def prepare(
        self,
        sentences: Iterable[Parsable],
        constraints: Iterable[Constraints | None] | None = None,
        *,
        layer: int = 0,
    ) -> LegalityProcessor:
        """A processor for `network.generate`. Layer 1, a graph, needs sentences with trees."""
        from constrained_dpsg.decoding.processor import LegalityProcessor

        jobs = list(self._jobs(sentences, constraints, False, False))
        ready, generator = [job.sentence for job in jobs], self.model.generator.in_torch()
        if not jobs or not 0 <= layer < len(self.structures):
            raise InputError("prepare needs at least one sentence, and a layer that the model has")
        if layer and any(len(sentence.tree) < len(sentence) for sentence in ready):
            raise InputError("the graph is written beside a tree: give parsed sentences")
        grammar = self.grammars[layer]
        machine = grammar.machine(ready, [job.constraints[layer] for job in jobs])
        inputs = generator.generate_inputs(ready, layer)
        return LegalityProcessor(
            generator.spelled(machine, ready),
            grammar,
            ready,
            inputs,
            generator.splitter,
            room=generator.reach and generator.reach - 1,
        )

    def _jobs(
        self,
        sentences: Iterable[Parsable],
        constraints: Iterable[Constraints | None] | None,
        keep: bool,
        retag: bool,
    ) -> Iterator[Job]:
        if isinstance(sentences, str | bytes | Sentence) or not isinstance(sentences, Iterable):
            raise InputError(
                "expected several sentences; use parse for one, or parse_text for text"
            )
        if isinstance(constraints, Constraints):
            raise InputError("give a list of constraints, with an item or None for each sentence")
        pairs: Iterable[tuple[Parsable, Constraints | None]] = zip(sentences, repeat(None))
        if constraints is not None:
            pairs = zip_longest(sentences, constraints, fillvalue=_MISSING)
        return (self._job(given, known, keep, retag) for given, known in pairs)

    def _job(self, given: Parsable, known: Constraints | None, keep: bool, retag: bool) -> Job:
        if given is _MISSING or known is _MISSING:
            raise InputError("the sentences and their constraints differ in number")
        if isinstance(given, Encoded):
            job = self._job(given.sentence, known, keep, retag)
            job.states, given.states = given.states, None  # so that they are freed with the job
            return job
        if isinstance(given, str):
            given = self.model.segmenter.sentence(given)
        elif isinstance(given, bytes) or not isinstance(given, Sentence | Iterable):
            raise InputError(
                f"expected a string, words or a Sentence, found {type(given).__name__}"
            )
        elif not isinstance(given, Sentence):
            given = Sentence.from_words(given)
        return self._predictor.job(given, known, keep, retag)

    def _run(self, jobs: Iterator[Job], how: Search | None) -> Iterator[list[Sentence]]:
        for encoded in one_ahead(map(self._predictor.start_encoding, self._chunks(jobs, how))):
            yield from self._predictor.parse(encoded(), how)

    def _chunks(self, jobs: Iterator[Job], how: Search | None) -> Iterator[list[Job]]:
        generator, warned = self.model.generator, False
        factor = (1 + (how.width if how else 0) // 8) / generator.batch_factor
        for chunk in read_ahead(jobs, lambda job: generator.size(job.sentence) * factor):
            for sentence in (job.sentence for job in chunk if len(job.sentence) > 2):
                if not warned and generator.splitter.unknown_share(sentence.forms) > _UNREADABLE:
                    message = f"{sentence.where()}: the model cannot read most of these words"
                    warnings.warn(message + ", so the parse is legal but a guess", DpsgWarning, 5)
                    warned = True
            yield chunk


def _named(found: Iterable[tuple[Encoded, bool]], ids: Iterator[int]) -> Iterator[Encoded]:
    for number, (each, opens_paragraph) in enumerate(found):
        name_sentence(each.sentence, number == 0, opens_paragraph, next(ids))
        yield each


def _require_string(part: object) -> str:
    if not isinstance(part, str):
        raise InputError(f"expected text, found {type(part).__name__}; open files in text mode")
    return part


def _count(name: str, value: int) -> int:
    if not isinstance(value, Integral) or not 1 <= value <= MAX_BEAM:
        raise InputError(f"{name} must be a whole number from 1 to {MAX_BEAM}, not {value!r}")
    return int(value)
