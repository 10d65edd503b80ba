"""A pretrained encoder that gives one state a word."""

from typing import Any

from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutput


class WordEncoder(nn.Module):
    main_input_name = "input_ids"

    def __init__(self, pretrained: Any, width: int) -> None:
        super().__init__()
        if getattr(pretrained, "pooler", None) is not None:
            pretrained.pooler = None
        self.pretrained, self.width = pretrained, width
        self.project = nn.Linear(2 * pretrained.config.hidden_size, width)
        self.norm = nn.LayerNorm(width)

    def forward(
        self, input_ids: Tensor, piece_mask: Tensor, word_edges: Tensor, **_: Any
    ) -> BaseModelOutput:
        """[sentences, windows, pieces] to [sentences, 1 + words, width]; state 0 is the root."""
        pieces = self.pretrained(
            input_ids=input_ids.flatten(0, 1), attention_mask=piece_mask.flatten(0, 1)
        ).last_hidden_state
        pieces = pieces.reshape(input_ids.shape[0], -1, pieces.shape[-1])
        index = word_edges.flatten(1)[..., None].expand(-1, -1, pieces.shape[-1])
        edges = pieces.gather(1, index).reshape(*word_edges.shape[:2], -1)
        return BaseModelOutput(last_hidden_state=self.norm(self.project(edges)))
