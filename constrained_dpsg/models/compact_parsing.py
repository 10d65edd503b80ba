"""The compact layout at work, whatever runs its network.

The encoder reads only the words, and a decoder takes one step a unit.
"""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from constrained_dpsg.arrays import Floats, Ints
from constrained_dpsg.encodings.decisions import UNKNOWN
from constrained_dpsg.encodings.dpsg import Dpsg
from constrained_dpsg.models.columns import choice_sizes
from constrained_dpsg.models.compact_scorer import CompactScorer, Stages
from constrained_dpsg.models.encoder_inputs import encoder_inputs
from constrained_dpsg.models.generator import Generator, States
from constrained_dpsg.models.spec import GRAPH
from constrained_dpsg.sentence import Sentence


class CompactParsing(Generator):
    annotates = True

    @property
    @abstractmethod
    def stages(self) -> Stages: ...

    def encoding(self, layer: int) -> Dpsg:
        return self.spec.encoding(layer)

    def encode(self, sentences: Sequence[Sentence]) -> list[States]:
        return self.unpadded(self.stages.run("encode", 0, *self.pieces(sentences))[0], sentences)

    def pieces(self, sentences: Sequence[Sentence]) -> list[Ints]:
        forms = [sentence.forms for sentence in sentences]
        return [*encoder_inputs(forms, self.splitter, self.spec.network["window"]).values()]

    @staticmethod
    def unpadded(words: Any, sentences: Sequence[Sentence]) -> list[States]:
        return [row[: len(each) + 1] for row, each in zip(words, sentences, strict=True)]

    def _padded(self, states: Sequence[States]) -> Any:
        words = self.stages.zeros(len(states), max(map(len, states)), states[0].shape[1])
        for row, own in enumerate(states):
            words[row, : len(own)] = own
        return words

    def context(self, layer: int, sentences: Sequence[Sentence]) -> dict[str, Ints]:
        """The sentences' lengths and, for a graph beside a tree, their trees."""
        context = {"lengths": np.array([len(each) for each in sentences], np.int64)}
        return context | ({"tree": self._parsed(sentences)[..., :2]} if layer else {})

    def _parsed(self, sentences: Sequence[Sentence]) -> Ints:
        """[sentences, 1 + words, 3]: each word's head, label and UPOS."""
        inventory, has_tree = self.spec.layers[0].inventory, self.spec.layers[0].name != GRAPH
        labels, tags = inventory.label_index, inventory.tag_index
        table = np.full((len(sentences), 1 + max(map(len, sentences)), 3), (0, UNKNOWN, UNKNOWN))
        for row, sentence in enumerate(sentences):
            table[row, 1 : len(sentence) + 1] = [
                (w.head, labels.get(w.deprel or "", UNKNOWN), tags.get(w.upos or "", UNKNOWN))
                if has_tree and w.head is not None
                else (0, UNKNOWN, tags.get(w.upos or "", UNKNOWN))
                for w in sentence.words
            ]
        return table

    def scorer(
        self, layer: int, states: Sequence[States], sentences: Sequence[Sentence]
    ) -> CompactScorer:
        context = self.context(layer, sentences).values()
        memory = self.stages.run("remember", layer, self._padded(states), *context)
        return CompactScorer(self.stages, layer, memory)

    def column_inputs(self, parses: Sequence[Sentence]) -> tuple[Ints, Ints]:
        parsed = self._parsed(parses)
        places = [row * parsed.shape[1] + w.id for row, s in enumerate(parses) for w in s.words]
        return parsed, np.array(places, np.int64)

    def column_logits(
        self, states: Sequence[States], parses: Sequence[Sentence]
    ) -> dict[str, Floats]:
        found = self.stages.run("columns", 0, self._padded(states), *self.column_inputs(parses))
        return dict(
            zip(choice_sizes(self.spec.columns), map(self.stages.to_numpy, found), strict=True)
        )

    def start_logits(self, states: Sequence[States]) -> list[Floats]:
        logits = self.stages.to_numpy(self.stages.run("starts", 0, self._padded(states))[0])
        return [row[: len(own) - 1] for row, own in zip(logits, states, strict=True)]
