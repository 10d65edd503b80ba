"""Small networks on the words' states: a parsed word's other columns, and sentence starts."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from constrained_dpsg.encodings.decisions import UNKNOWN
from constrained_dpsg.models.columns import choice_sizes
from constrained_dpsg.models.spec import ModelSpec
from constrained_dpsg.models.unit_decoder import TreeReader, small_embedding

# Training hides this share of the words' arcs and tags: in parsing they may be wrong.
_PARSE_DROPOUT = 0.3
_START_WIDTH = 128


class ColumnHead(nn.Module):
    """Reads the parse, so that a word's cells agree with its tag, and a verb with its subject."""

    def __init__(self, width: int, spec: ModelSpec) -> None:
        super().__init__()
        inventory = spec.layers[0].inventory
        self.dropout = nn.Dropout(0.0)
        self.tree_reader = TreeReader(width, len(inventory.labels))
        self.tag = small_embedding(len(inventory.tags) + 1, width)
        self.hidden = nn.Linear(2 * width, width)
        sizes = choice_sizes(spec.columns)
        self.outputs = nn.ModuleDict({name: nn.Linear(width, size) for name, size in sizes.items()})

    def forward(self, words: Tensor, parsed: Tensor, places: Tensor) -> dict[str, Tensor]:
        """`parsed` has each word's head, label and tag; `places` index the flattened words."""
        if self.training:
            hidden = torch.rand((*parsed.shape[:2], 1), device=parsed.device) < _PARSE_DROPOUT
            parsed = torch.where(hidden, parsed.new_tensor([0, UNKNOWN, UNKNOWN]), parsed)
        words = self.dropout(words)
        both = torch.cat([words, self.tree_reader(words, parsed[..., :2])], -1)
        tags = self.tag(parsed[..., 2].flatten()[places] + 1)
        mixed = functional.gelu(self.hidden(both.flatten(0, 1).index_select(0, places)) + tags)
        return {name: output(self.dropout(mixed)).float() for name, output in self.outputs.items()}


class StartHead(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.sides = nn.Linear(width, 2 * _START_WIDTH)
        self.output = nn.Linear(_START_WIDTH, 1)
        nn.init.constant_(self.output.bias, -4.0)  # few words start a sentence

    def forward(self, words: Tensor) -> Tensor:
        """[sentences, words]: the logit of a sentence's end before each word."""
        before, after = self.sides(words).chunk(2, -1)
        logits: Tensor = self.output(functional.gelu(before[:, :-1] + after[:, 1:]))
        return logits[..., 0].float()
