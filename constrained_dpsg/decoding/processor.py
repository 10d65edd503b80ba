"""The state machine as a transformers `LogitsProcessor`, for stock `generate`."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
import torch
from transformers import LogitsProcessor

from constrained_dpsg.arrays import Bools, Ints
from constrained_dpsg.decoding import own_model
from constrained_dpsg.decoding.beam import descending
from constrained_dpsg.decoding.search import FLOOR
from constrained_dpsg.decoding.unconstrained import read_output
from constrained_dpsg.encodings.decisions import END, WAIT
from constrained_dpsg.encodings.machine import Machine
from constrained_dpsg.encodings.notation import Notation
from constrained_dpsg.encodings.pieces import PieceSplitter
from constrained_dpsg.encodings.speller import Speller, TokenMachine
from constrained_dpsg.errors import InputError
from constrained_dpsg.sentence import Sentence
from constrained_dpsg.steering import cells
from constrained_dpsg.steering.machine import Grammar

_FEWEST_TESTED = 8  # choices tested against rules and constraints, the model's best first


class LegalityProcessor(LogitsProcessor):
    """Masks every token after which no legal parse could be finished.

    Rows are known by their sentence and prefix, so beams may be reordered, prefixes rewound and
    the processor reused. Get one from `for_tokenizer`, or from `ConstrainedParser.prepare`.
    """

    def __init__(
        self,
        machine: Machine,
        grammar: Grammar,
        sentences: Sequence[Sentence],
        inputs: dict[str, Any],
        splitter: PieceSplitter,
        prompt_length: int = 1,
        room: int | None = None,
    ) -> None:
        """`generate` puts `prompt_length` tokens before a parse; the model can write `room`."""
        self._speller = machine if isinstance(machine, Speller) else None
        self.start = TokenMachine(self._speller) if self._speller else machine
        self.grammar, self.sentences, self.prompt_length = grammar, sentences, prompt_length
        self._inputs, self._splitter, self._room = inputs, splitter, room
        self._end = self.notations[0].table.end if self._speller else END
        self._known: dict[tuple[int, bytes], int] = {}  # the row of each prefix of the last call
        self._last: tuple[Machine, Bools, list[list[int]]] = self.start, np.ones(0, bool), []

    @classmethod
    def for_tokenizer(
        cls,
        tokenizer: Any,
        sentences: Sequence[Sequence[str] | Sentence],
        labels: Sequence[str],
        root_labels: Sequence[str] = ("root",),
        structure: str = "tree",
        *,
        model: Any = None,
        prompts: Sequence[str] | None = None,
        encoding: str = "dpsg",
    ) -> LegalityProcessor:
        """For your own model in the paper's layout; `sentences` are lists of words.

        Given the `model`, which may be decoder-only, it changes nothing and spells as plain text
        the paper's tokens that `tokenizer` lacks. Otherwise it adds them, for an encoder-decoder.
        `prompts`, one for each sentence, replace the paper's.
        """
        split = own_model.split_sentences(sentences)
        grammar = own_model.grammar_for(labels, root_labels, structure, encoding)
        tokens = own_model.paper_tokens(tokenizer, grammar, add=model is None)
        notations = own_model.notations(grammar, tokens, split)
        layout = own_model.lay_out(tokenizer, model, tokens, notations, split, prompts)
        speller = Speller(grammar.plain_machine(split), notations)
        return cls(speller, grammar, split, layout.inputs, tokens.splitter, *layout[1:])

    @property
    def notations(self) -> Sequence[Notation]:
        if self._speller is None:
            raise InputError("this needs a model in the paper's layout, which writes text")
        return self._speller.notations

    def formation_only(self) -> LegalityProcessor:
        """The same with no structure, rules or constraints: any head, with any label."""
        grammar = self.grammar.formation_only()
        machine: Machine = (decisions := grammar.plain_machine(self.sentences))
        if self._speller:
            machine = Speller(decisions, self.notations)
        rest = self._inputs, self._splitter, self.prompt_length, self._room
        return type(self)(machine, grammar, self.sentences, *rest)

    @property
    def max_new_tokens(self) -> int:
        """Enough for any legal output; `generate`'s own limit would cut one short."""
        longest = max(map(len, self.sentences))
        encoding = self.grammar.encoding
        single = not encoding.stops or self.grammar.structure.definition.single_head
        units = 1 + (1 if single else longest * len(encoding.inventory.labels))
        per_unit = max(each.longest_unit() for each in self.notations) if self._speller else 2
        needed = 1 + longest * units * per_unit
        return min(needed, self._room or needed)

    @property
    def generate_kwargs(self) -> dict[str, Any]:
        """The model's inputs, this processor and the length limit: `model.generate(**these)`."""
        return {**self._inputs, "logits_processor": [self], "max_new_tokens": self.max_new_tokens}

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> Any:
        if self._speller and (size := self.notations[0].table.size) > scores.shape[1]:
            raise InputError(
                f"the model has {scores.shape[1]} tokens and the tokenizer {size}; "
                "call model.resize_token_embeddings(len(tokenizer))"
            )
        prefixes = input_ids[:, self.prompt_length :].cpu().numpy()
        origin = self.origins(len(prefixes))
        parents = [
            self._known.get((s, p[:-1].tobytes()), -1)
            for s, p in zip(origin, prefixes, strict=True)
        ]
        if prefixes.shape[1] and -1 not in parents:
            machine, alive, options = self._last
            machine, alive = machine.select(np.array(parents)), alive[parents]
            _feed(machine, alive, [options[row] for row in parents], prefixes[:, -1])
        else:
            machine, alive = self._replay(origin, prefixes)
        options = machine.options()
        self._known = {
            (s, p.tobytes()): row for row, (s, p) in enumerate(zip(origin, prefixes, strict=True))
        }
        self._last = machine, alive, options
        masked = self._masked(machine, alive, options, scores.float().cpu().numpy())
        masked[~alive, self._end] = FLOOR  # beam search carries illegal prefixes at minus infinity
        return torch.from_numpy(masked).to(scores)

    def _masked(
        self, machine: Machine, alive: Bools, options: list[list[int]], scores: np.ndarray
    ) -> np.ndarray:
        masked = np.full(scores.shape, -np.inf, np.float32)
        tested = max(_FEWEST_TESTED, 2 * len(scores) // len(self.sentences))
        for row in np.flatnonzero(alive).tolist():
            if isinstance(machine, TokenMachine) and machine.forced[row]:
                masked[row, options[row][0]] = 0
                continue
            tokens = np.unique(options[row])
            raw = scores[row, tokens]
            usable = np.fmin(np.fmax(raw, FLOOR), -FLOOR)
            if not machine.exact:
                best_first = (column for _, column, _ in descending(usable[None]))
                kept = list(
                    islice((i for i in best_first if machine.permits(row, tokens[i])), tested)
                )
                tokens, raw, usable = tokens[kept], raw[kept], usable[kept]
            # What other processors ruled out stays out, unless they ruled out every legal token.
            open_ = raw > FLOOR
            if open_.any():
                masked[row, tokens[open_]] = usable[open_]
            else:
                masked[row, tokens] = 0
        return masked

    def read(self, outputs: torch.Tensor) -> list[Sentence]:
        """What each row says, whatever made it. An illegal one has a `fault` and its `raw` text."""
        rows = getattr(outputs, "sequences", outputs)[:, self.prompt_length :].tolist()
        return [
            read_output(
                self.sentences[s], self.grammar, self.notations[s], row, self._splitter.decode
            )
            for s, row in zip(self.origins(len(rows)), rows, strict=True)
        ]

    def parses(self, outputs: torch.Tensor) -> list[Sentence | None]:
        """The parse that each of `generate`'s rows spells.

        None marks a row that was cut short, or a filler that beam search adds when fewer parses
        exist than were asked for.
        """
        outputs = getattr(outputs, "sequences", outputs)  # from `return_dict_in_generate`
        origin = self.origins(len(outputs))
        machine, alive = self._replay(origin, outputs[:, self.prompt_length :].cpu().numpy())
        encoding, results = self.grammar.encoding, list[Sentence | None]()
        for row, is_whole in enumerate(alive & machine.done):
            sentence = self.sentences[origin[row]].copy()
            if is_whole:
                units = machine.written(row).units
                cells.fill(sentence, units, encoding.inventory, encoding.stops, self.grammar.rules)
            results.append(sentence if is_whole else None)
        return results

    def origins(self, rows: int) -> Ints:
        """The sentence of each of `generate`'s rows."""
        if rows % len(self.sentences):
            raise InputError(f"{rows} rows cannot belong to {len(self.sentences)} sentences")
        return np.arange(rows) // (rows // len(self.sentences))

    def _replay(self, origin: Ints, prefixes: Ints) -> tuple[Machine, Bools]:
        machine, alive = self.start.select(origin), np.ones(len(origin), bool)
        for tokens in prefixes.T:
            _feed(machine, alive, machine.options(), tokens)
        return machine, alive


def _feed(machine: Machine, alive: Bools, options: list[list[int]], tokens: Ints) -> None:
    """Advance by one token. A finished row takes any padding; an illegal token ends its row."""
    moving = alive & ~machine.done
    for row in np.flatnonzero(moving).tolist():
        token = int(tokens[row])
        alive[row] = token in options[row] and machine.permits(row, token)
    machine.advance(np.where(moving & alive, tokens, WAIT))
