"""The paper's layout: an unmodified encoder-decoder writes `word [REL] PID [SPT] ...`."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoConfig, AutoModelForSeq2SeqLM, AutoTokenizer
from transformers.modeling_outputs import BaseModelOutput

from constrained_dpsg.arrays import Floats, Ints
from constrained_dpsg.encodings import paper_tokens
from constrained_dpsg.encodings.decisions import UNKNOWN, WAIT, Unit
from constrained_dpsg.encodings.dpsg import Dpsg, DpsgMachine
from constrained_dpsg.encodings.pieces import PieceSplitter
from constrained_dpsg.encodings.speller import Speller, Tokens, spell_units
from constrained_dpsg.errors import InputError
from constrained_dpsg.models.generator import Example, Generator, residual_dropout_only
from constrained_dpsg.models.spec import ModelSpec
from constrained_dpsg.sentence import Sentence

_NO_LOSS = -100


class PaperGenerator(Generator):
    max_words = 500  # attention over four tokens a word grows too large beyond this
    decides_tags = False
    reads_layers = 1
    dev_words = 4_000

    def __init__(self, spec: ModelSpec, splitter: PieceSplitter, network: Any) -> None:
        super().__init__(spec, splitter, network)
        labels, config = spec.layers[0].inventory.labels, network.config
        self.table = paper_tokens.token_table(
            splitter, labels, config.eos_token_id, config.vocab_size
        )

    @classmethod
    def from_base(cls, spec: ModelSpec) -> Self:
        network = AutoModelForSeq2SeqLM.from_pretrained(spec.base, dtype=torch.float32)
        return cls.from_network(spec, network, AutoTokenizer.from_pretrained(spec.base))

    @classmethod
    def from_network(cls, spec: ModelSpec, network: Any, tokenizer: Any) -> Self:
        """Adds the paper's tokens to both, in place."""
        known = len(tokenizer)
        size = paper_tokens.add_tokens(tokenizer, spec.layers[0].inventory.labels, spec.prompt_tags)
        # Unless told that they differ, resizing overwrites flan-t5's output layer with its input.
        tied = network.get_output_embeddings().weight is network.get_input_embeddings().weight
        network.config.tie_word_embeddings = tied
        if size > network.config.vocab_size:
            network.resize_token_embeddings(size, mean_resizing=False)
        with torch.no_grad():  # as in the paper, new tokens are drawn like the old ones
            for layer in (network.get_input_embeddings(), network.get_output_embeddings()):
                spread, centre = torch.std_mean(layer.weight[:known], 0)
                layer.weight[known:size].normal_().mul_(spread).add_(centre)
        spec.unknown_id = tokenizer.unk_token_id
        spec.network = network.config.to_dict()
        spec.network.pop("_name_or_path", None)
        splitter = PieceSplitter(tokenizer.backend_tokenizer.to_str(), spec.unknown_id)
        return cls(spec, splitter, network)

    @classmethod
    def from_spec(cls, spec: ModelSpec, splitter: PieceSplitter) -> Self:
        config = AutoConfig.for_model(**spec.network)
        return cls(spec, splitter, AutoModelForSeq2SeqLM.from_config(config))

    def encoding(self, layer: int) -> Dpsg:
        return self.spec.encoding(layer, label_first=True)

    def _prompt(self, sentence: Sentence) -> list[int]:
        tags = []
        for word in sentence.words if self.spec.prompt_tags else ():
            if word.upos is None:
                raise InputError(
                    f"{sentence.where(word)}: this model reads UPOS tags, and word {word.id} has "
                    "none; give it tagged CoNLL-U (to evaluate, add --gold-tags)"
                )
            tags.append(word.upos)
        return paper_tokens.prompt(self.splitter, self.table, sentence.forms, tags)

    def _copies(self, sentence: Sentence) -> list[Tokens]:
        return [self.splitter.word(form) for form in sentence.forms]

    def _padded(self, rows: Sequence[Sequence[int]], padding: int = 0) -> Tensor:
        return pad_sequence([torch.tensor(row) for row in rows], True, padding).to(self.device)

    def size(self, sentence: Sentence) -> int:
        return len(self._prompt(sentence))

    def generate_inputs(self, sentences: Sequence[Sentence], layer: int = 0) -> dict[str, Any]:
        prompts = [self._prompt(sentence) for sentence in sentences]
        masks = [[1] * len(prompt) for prompt in prompts]
        return {"input_ids": self._padded(prompts), "attention_mask": self._padded(masks)}

    @torch.inference_mode()
    def encode(self, sentences: Sequence[Sentence]) -> list[Tensor]:
        inputs = self.generate_inputs(sentences)
        states = self.network.get_encoder()(**inputs).last_hidden_state
        return [row[mask > 0] for row, mask in zip(states, inputs["attention_mask"], strict=True)]

    def spelled(self, machine: DpsgMachine, sentences: Sequence[Sentence]) -> Speller:
        return Speller(machine, self.table, [self._copies(sentence) for sentence in sentences])

    def scorer(
        self, layer: int, states: Sequence[Tensor], sentences: Sequence[Sentence]
    ) -> "PaperScorer":
        mask = self._padded([[1] * len(state) for state in states])
        return PaperScorer(self.network, pad_sequence(list(states), batch_first=True), mask)

    def loss(self, examples: Sequence[Example], piece_dropout: float) -> Tensor:
        """On the tokens that formation leaves free."""
        targets = [self._target(example.sentence, example.units[0]) for example in examples]
        start = self.network.config.decoder_start_token_id
        outputs = self.network(
            **self.generate_inputs([example.sentence for example in examples]),
            decoder_input_ids=self._padded([[start, *tokens[:-1]] for tokens, _ in targets]),
            use_cache=False,
        )
        labels = self._padded([scored for _, scored in targets], _NO_LOSS)
        free = labels != _NO_LOSS
        return cross_entropy(outputs.logits[free].float(), labels[free], reduction="sum")

    def _target(self, sentence: Sentence, units: Sequence[Unit]) -> tuple[list[int], list[int]]:
        """The tokens to write, and the same with no loss where they are forced or not annotated."""
        filled = [Unit(u.word, u.head and max(u.head, 0), max(u.label, 0)) for u in units]
        known = [False]  # for each spelling: the first word, then a stop, or a label and a head
        for _, head, label, _ in units:
            known += [True] if head is None else [label != UNKNOWN, head != UNKNOWN]
        spellings = spell_units(self.encoding(0), self.table, self._copies(sentence), filled)
        tokens: list[int] = []
        scored: list[int] = []
        for (chosen, forced), is_known in zip(spellings, known, strict=True):
            scored += chosen if is_known else [_NO_LOSS] * len(chosen)
            scored += [_NO_LOSS] * len(forced)
            tokens += chosen + forced
        return tokens, scored

    def prepare_for_training(self, dropout: float) -> list[list[nn.Parameter]]:
        residual_dropout_only(self.network, dropout)
        return [list(self.network.parameters()), []]


class PaperScorer:
    """Feeds the decoder one token a step, with its key-value cache."""

    def __init__(self, network: Any, states: Tensor, mask: Tensor) -> None:
        self.network, self.states, self.mask = network, states, mask
        self.cache: Any = None

    @torch.inference_mode()
    def select(self, rows: Ints) -> None:
        index = torch.from_numpy(rows).to(self.mask.device)
        self.states, self.mask = self.states[index], self.mask[index]
        if self.cache is not None:
            self.cache.reorder_cache(index)

    @torch.inference_mode()
    def log_probs(self, machine: Speller) -> Floats:
        start = self.network.config.decoder_start_token_id
        tokens = np.where(machine.last_token == WAIT, start, machine.last_token)
        outputs = self.network(
            encoder_outputs=BaseModelOutput(self.states),
            attention_mask=self.mask,
            decoder_input_ids=torch.from_numpy(tokens[:, None]).to(self.mask.device),
            cache=self.cache,
            use_cache=True,
        )
        self.cache = outputs.cache
        scores: Floats = outputs.logits[:, -1].float().log_softmax(-1).cpu().numpy()
        for row in np.flatnonzero(machine.copying):
            scores[row] = -np.inf
            scores[row, machine.forced[row][0]] = 0
        return scores
