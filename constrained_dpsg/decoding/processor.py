"""The state machine as a transformers `LogitsProcessor`, for stock `generate`."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
import torch
from transformers import LogitsProcessor

from constrained_dpsg.arrays import Bools, Ints
from constrained_dpsg.decoding.search import FLOOR, descending
from constrained_dpsg.encodings import paper_tokens
from constrained_dpsg.encodings.decisions import END, WAIT, Inventory
from constrained_dpsg.encodings.dpsg import Dpsg
from constrained_dpsg.encodings.machine import Machine
from constrained_dpsg.encodings.pieces import PieceSplitter
from constrained_dpsg.encodings.speller import Speller
from constrained_dpsg.errors import InputError
from constrained_dpsg.sentence import Sentence
from constrained_dpsg.steering import cells
from constrained_dpsg.steering.machine import Grammar
from constrained_dpsg.structures import structure_named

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
    ) -> None:
        self.start, self.grammar, self.sentences = machine, grammar, sentences
        self._inputs = inputs
        self._end = machine.table.end if isinstance(machine, Speller) else END
        self._known: dict[tuple[int, bytes], int] = {}  # the row of each prefix of the last call
        self._last = machine, np.ones(0, bool), np.ones((0, 0), bool)

    @classmethod
    def for_tokenizer(
        cls,
        tokenizer: Any,
        sentences: Sequence[Sequence[str]],
        labels: Sequence[str],
        root_labels: Sequence[str] = ("root",),
        structure: str = "tree",
    ) -> "LegalityProcessor":
        """For your own encoder-decoder in the paper's layout; `sentences` are lists of words.

        Adds the paper's tokens to `tokenizer` if it lacks them; the model must embed each.
        """
        if any(isinstance(each, str) for each in (labels, root_labels, *sentences)):
            raise InputError("each sentence, and the labels, must be a list and not a string")
        inventory = Inventory(root_labels, [label for label in labels if label not in root_labels])
        if not inventory.root_labels or not inventory.word_labels:
            raise InputError("there must be at least one root label and one other label")
        kind = structure_named(structure)
        grammar = Grammar(Dpsg(inventory, not kind.definition.single_head, label_first=True), kind)
        size = paper_tokens.add_tokens(tokenizer, inventory.labels)
        splitter = PieceSplitter(tokenizer.backend_tokenizer.to_str(), tokenizer.unk_token_id)
        table = paper_tokens.token_table(splitter, inventory.labels, tokenizer.eos_token_id, size)
        split = [Sentence.from_words(words) for words in sentences]
        for sentence in split:
            sentence.require_parsable()
        copies = [[splitter.word(form) for form in words] for words in sentences]
        prompts = {
            "input_ids": [paper_tokens.prompt(splitter, table, words) for words in sentences]
        }
        inputs = dict(tokenizer.pad(prompts, return_tensors="pt"))
        return cls(Speller(grammar.plain_machine(split), table, copies), grammar, split, inputs)

    @property
    def max_new_tokens(self) -> int:
        """Enough for any legal output; `generate`'s own limit would cut one short."""
        longest = max(map(len, self.sentences), default=0)
        encoding = self.grammar.encoding
        single = not encoding.stops or self.grammar.structure.definition.single_head
        units = 1 + (1 if single else longest * len(encoding.inventory.labels))
        per_unit = self.start.longest_unit(longest) if isinstance(self.start, Speller) else 2
        return 1 + longest * units * per_unit

    @property
    def generate_kwargs(self) -> dict[str, Any]:
        """The model's inputs, this processor and the length limit: `model.generate(**these)`."""
        return {**self._inputs, "logits_processor": [self], "max_new_tokens": self.max_new_tokens}

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> Any:
        prefixes = input_ids[:, 1:].cpu().numpy()  # after the decoder's start token
        origin = self._origins(len(prefixes))
        parents = [
            self._known.get((s, p[:-1].tobytes())) for s, p in zip(origin, prefixes, strict=True)
        ]
        if prefixes.shape[1] and None not in parents:
            rows = np.array(parents)
            machine, alive, allowed = (
                self._last[0].select(rows),
                self._last[1][rows],
                self._last[2][rows],
            )
            _feed(machine, alive, allowed, prefixes[:, -1])
        else:
            machine, alive = self._replay(origin, prefixes)
        allowed = machine.allowed()
        self._known = {
            (s, p.tobytes()): row for row, (s, p) in enumerate(zip(origin, prefixes, strict=True))
        }
        self._last = machine, alive, allowed
        if allowed.shape[1] > scores.shape[1]:
            raise InputError(
                f"the model has {scores.shape[1]} tokens and the tokenizer {allowed.shape[1]}; "
                "call model.resize_token_embeddings(len(tokenizer))"
            )
        masked = self._masked(machine, allowed & alive[:, None], scores.float().cpu().numpy())
        masked[~alive, self._end] = FLOOR  # beam search carries illegal prefixes at minus infinity
        return torch.from_numpy(masked).to(scores)

    def _masked(self, machine: Machine, allowed: Bools, scores: np.ndarray) -> np.ndarray:
        masked = np.full(scores.shape, -np.inf, np.float32)
        tested = max(_FEWEST_TESTED, 2 * len(scores) // len(self.sentences))
        for row in np.flatnonzero(allowed.any(1)).tolist():
            tokens = np.flatnonzero(allowed[row])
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
            if open_.any() and not (isinstance(machine, Speller) and machine.forced[row]):
                masked[row, tokens[open_]] = usable[open_]
            else:
                masked[row, tokens] = 0
        return masked

    def parses(self, outputs: torch.Tensor) -> list[Sentence | None]:
        """The parse that each of `generate`'s rows spells.

        None marks a row that was cut short, or a filler that beam search adds when fewer parses
        exist than were asked for.
        """
        outputs = getattr(outputs, "sequences", outputs)  # from `return_dict_in_generate`
        origin = self._origins(len(outputs))
        machine, alive = self._replay(origin, outputs[:, 1:].cpu().numpy())
        encoding, results = self.grammar.encoding, list[Sentence | None]()
        for row, is_whole in enumerate(alive & machine.done):
            sentence = self.sentences[origin[row]].copy()
            if is_whole:
                units = machine.written(row).units
                cells.fill(sentence, units, encoding.inventory, encoding.stops, self.grammar.rules)
            results.append(sentence if is_whole else None)
        return results

    def _origins(self, rows: int) -> Ints:
        if not self.sentences or rows % len(self.sentences):
            raise InputError(f"{rows} rows cannot belong to {len(self.sentences)} sentences")
        return np.arange(rows) // (rows // len(self.sentences))

    def _replay(self, origin: Ints, prefixes: Ints) -> tuple[Machine, Bools]:
        machine, alive = self.start.select(origin), np.ones(len(origin), bool)
        for tokens in prefixes.T:
            _feed(machine, alive, machine.allowed(), tokens)
        return machine, alive


def _feed(machine: Machine, alive: Bools, allowed: Bools, tokens: Ints) -> None:
    """Advance by one token. A finished row takes any padding; an illegal token ends its row."""
    moving = alive & ~machine.done
    for row in np.flatnonzero(moving).tolist():
        token = tokens[row]
        alive[row] = (
            0 <= token < allowed.shape[1] and allowed[row, token] and machine.permits(row, token)
        )
    machine.advance(np.where(moving & alive, tokens, WAIT))
