"""Formation enforced by outlines, from each sentence's grammar."""

from typing import Any

import torch
from tokenizers import Tokenizer, decoders, models
from transformers import LogitsProcessor, PreTrainedTokenizerFast

from constrained_dpsg.decoding.processor import LegalityProcessor
from constrained_dpsg.encodings.formation import token_grammar
from constrained_dpsg.encodings.notation import Tokens
from constrained_dpsg.errors import DpsgError, InputError


def _spell(tokens: Tokens) -> str:
    """By id, since a grammar over text admits splits that the model never saw ("3" for "▁3")."""
    return "".join(f"{token};" for token in tokens)


class OutlinesProcessor(LogitsProcessor):
    """Holds an outlines processor for each row: one of them serves only one grammar."""

    def __init__(self, model: Any, legality: LegalityProcessor) -> None:
        try:
            from outlines import from_transformers
            from outlines.backends import XGrammarBackend

            table = legality.notations[0].table
            vocabulary = {_spell((token,)): token for token in range(table.size)}
            backend = Tokenizer(models.WordLevel(vocabulary))
            backend.decoder = decoders.Fuse()  # xgrammar warns of a tokenizer with none
            by_id: Any = PreTrainedTokenizerFast(
                tokenizer_object=backend,
                eos_token=_spell((table.end,)),
            )
            self.backend = XGrammarBackend(from_transformers(model, by_id))
        except ImportError as error:
            remedy = "pip install --ignore-requires-python '.[outlines]'"
            raise DpsgError(f"{error}; in the clone, run: {remedy}") from error
        self.legality, self.size = legality, table.size
        self.grammars = [token_grammar(each, _spell, "ebnf") for each in legality.notations]
        self._rows: list[Any] = []
        self._seen = torch.zeros(0)

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> Any:
        if input_ids.shape[1] == self.legality.prompt_length:
            sentences = self.legality.origins(len(input_ids))
            self._rows = [
                self.backend.get_cfg_logits_processor(self.grammars[s]) for s in sentences
            ]
        elif not torch.equal(input_ids[:, :-1], self._seen):
            raise InputError(
                "outlines keeps its state by row, so it cannot follow beam search or assisted "
                "decoding; use LegalityProcessor alone"
            )
        self._seen = input_ids.clone()
        masked = torch.full_like(scores, -torch.inf)
        for row, processor in enumerate(self._rows):
            own = scores[row : row + 1, : self.size].float().nan_to_num()
            masked[row, : self.size] = processor(input_ids[row : row + 1], own)[0]
        return masked
