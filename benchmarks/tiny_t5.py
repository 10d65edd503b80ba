"""A tiny, untrained T5 with T5's real vocabulary, which the bundled model supplies."""

from typing import Any

import torch
from transformers import PreTrainedTokenizerFast, T5Config, T5ForConditionalGeneration

from constrained_dpsg.models.folder import BUNDLED, PIECES


def tiny_t5(seed: int = 0) -> tuple[Any, Any]:
    """The model and its tokenizer."""
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_file=str(BUNDLED / "en" / PIECES),
        eos_token="</s>",
        unk_token="<unk>",
        pad_token="<pad>",
    )
    shape: dict[str, Any] = {"d_model": 32, "d_ff": 64, "d_kv": 16, "num_heads": 2, "num_layers": 1}
    shape["decoder_start_token_id"] = 0
    torch.manual_seed(seed)
    model = T5ForConditionalGeneration(T5Config(**shape))
    return model.eval(), tokenizer
