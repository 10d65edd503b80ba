"""Scores a speller's branches: one decoder pass a free token, and only their output rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from constrained_dpsg.arrays import Floats, Ints
from constrained_dpsg.encodings.speller import Speller
from constrained_dpsg.models.ragged_decoder import RaggedDecoder, parts_of


class PaperScorer:
    """The distribution is over the tokens that formation allows, whatever the structure says."""

    @torch.inference_mode()
    def __init__(self, network: Any, states: Sequence[Tensor]) -> None:
        self.network = network
        self.decoder: RaggedDecoder | WholePrefixDecoder
        parts = parts_of(network)
        self.decoder = (
            RaggedDecoder(parts, states) if parts else WholePrefixDecoder(network, states)
        )
        self.opening: tuple[int, ...] = (network.config.decoder_start_token_id,)

    @torch.inference_mode()
    def select(self, rows: Ints) -> None:
        if len(rows):
            self.decoder.select(rows)

    @torch.inference_mode()
    def log_probs(self, machine: Speller) -> Floats:
        runs, self.opening = [self.opening + run for run in machine.run], ()
        tokens = np.full((len(runs), machine.width), -1)
        for row, node in enumerate(machine.node):
            tokens[row, : len(node.tokens)] = node.tokens
        alphabet, columns = np.unique(tokens, return_inverse=True)
        logits = self._logits(runs, torch.as_tensor(alphabet, device=self.network.device)).float()
        logits = logits.cpu().gather(1, torch.from_numpy(columns.reshape(tokens.shape)))
        return logits.masked_fill(torch.from_numpy(tokens < 0), -torch.inf).log_softmax(1).numpy()

    def _logits(self, runs: Sequence[Sequence[int]], alphabet: Tensor) -> Tensor:
        if isinstance(self.decoder, WholePrefixDecoder):
            return self.decoder.logits(runs)[:, alphabet]
        logits: Tensor = (
            self.decoder.feed(runs) @ self.network.get_output_embeddings().weight[alphabet].T
        )
        bias = getattr(self.network, "final_logits_bias", None)
        return logits if bias is None else logits + bias[:, alphabet]


class WholePrefixDecoder:
    """The same through the stock forward pass, for any family. It rereads each row's prefix."""

    def __init__(self, network: Any, states: Sequence[Tensor]) -> None:
        self.network, self.states = network, list(states)
        self.prefixes: list[tuple[int, ...]] = [()] * len(states)

    def select(self, rows: Ints) -> None:
        self.states = [self.states[row] for row in rows]
        self.prefixes = [self.prefixes[row] for row in rows]

    def logits(self, runs: Sequence[Sequence[int]]) -> Tensor:
        """[rows, vocabulary]."""
        self.prefixes = [(*old, *new) for old, new in zip(self.prefixes, runs, strict=True)]
        rows = [
            self.network(
                encoder_outputs=(state[None],),
                decoder_input_ids=torch.tensor([prefix], device=state.device),
                use_cache=False,
            ).logits[0, -1]
            for state, prefix in zip(self.states, self.prefixes, strict=True)
        ]
        return torch.stack(rows)
