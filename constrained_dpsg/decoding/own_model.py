"""Fitting the paper's layout to a user's own tokenizer and model."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch.nn.utils.rnn import pad_sequence

from constrained_dpsg.encodings.decisions import Inventory
from constrained_dpsg.encodings.notation import Notation
from constrained_dpsg.encodings.paper_tokens import PaperTokens, add_tokens
from constrained_dpsg.encodings.pieces import PieceSplitter
from constrained_dpsg.encodings.serializations import serialization_named
from constrained_dpsg.errors import InputError
from constrained_dpsg.sentence import Sentence
from constrained_dpsg.steering.machine import Grammar
from constrained_dpsg.structures import structure_named


class Layout(NamedTuple):
    inputs: dict[str, Any]
    prompt_length: int
    room: int | None


def split_sentences(sentences: Sequence[Sequence[str] | Sentence]) -> list[Sentence]:
    if not sentences or any(isinstance(words, str) for words in sentences):
        raise InputError("give a list of sentences, each a list of words and not a string")
    split = [
        each.bare() if isinstance(each, Sentence) else Sentence.from_words(each)
        for each in sentences
    ]
    for sentence in split:
        sentence.require_parsable()
    return split


def grammar_for(
    labels: Sequence[str], root_labels: Sequence[str], structure: str, encoding: str
) -> Grammar:
    if isinstance(labels, str) or isinstance(root_labels, str):
        raise InputError("the labels must be a list and not a string")
    inventory = Inventory(root_labels, [label for label in labels if label not in root_labels])
    if not inventory.root_labels or not inventory.word_labels or "" in inventory.labels:
        raise InputError("there must be at least one root label and one other label, none empty")
    kind = structure_named(structure)
    stops = not kind.definition.single_head
    return Grammar(serialization_named(encoding).encoding(inventory, stops), kind)


def paper_tokens(tokenizer: Any, grammar: Grammar, add: bool) -> PaperTokens:
    labels = grammar.encoding.inventory.labels
    if tokenizer.eos_token_id is None:
        raise InputError("the tokenizer has no end-of-sequence token")
    if add and tokenizer.pad_token_id is None:
        raise InputError("this tokenizer is no encoder-decoder's; pass your model as model=")
    if add:
        add_tokens(tokenizer, labels, marks=serialization_named(grammar.encoding.name).marks)
    splitter = PieceSplitter(tokenizer.backend_tokenizer.to_str(), tokenizer.unk_token_id)
    return PaperTokens(splitter, labels, tokenizer.eos_token_id, len(tokenizer))


def notations(grammar: Grammar, tokens: PaperTokens, split: Sequence[Sentence]) -> list[Notation]:
    kind = serialization_named(grammar.encoding.name).notation
    return [kind(grammar.encoding, tokens.table, sentence.forms) for sentence in split]


def lay_out(
    tokenizer: Any,
    model: Any,
    tokens: PaperTokens,
    notations: Sequence[Notation],
    split: Sequence[Sentence],
    prompts: Sequence[str] | None,
) -> Layout:
    """A decoder-only model goes on from its prompt, so those are padded on the left."""
    if model is not None and not hasattr(model, "config"):
        raise InputError("model= takes a loaded transformers model, not its name")
    continues = model is not None and not model.config.is_encoder_decoder
    splitter = tokens.splitter
    if prompts is None:
        rows = [tokens.prompt(sentence.forms) for sentence in split]
        if continues:  # a line break, and not the end of the text, follows the prompt
            rows = [row[: len(row) - len(splitter.closing)] + splitter.text("\n") for row in rows]
    elif (
        isinstance(prompts, str)
        or len(prompts) != len(split)
        or not all(isinstance(each, str) and each for each in prompts)
    ):
        raise InputError("give a list of prompts: for each sentence, a string that is not empty")
    else:
        rows = [splitter.tokenizer.encode(prompt).ids for prompt in prompts]
    padding = tokenizer.eos_token_id if tokenizer.pad_token_id is None else tokenizer.pad_token_id

    def padded(rows: Sequence[Sequence[int]], value: int) -> torch.Tensor:
        tensors = [torch.tensor(row, dtype=torch.long) for row in rows]
        stacked = pad_sequence(tensors, True, value, "left" if continues else "right")
        return stacked if model is None else stacked.to(model.device)

    ids = padded(rows, padding)
    inputs = {"input_ids": ids, "attention_mask": padded([[1] * len(row) for row in rows], 0)}
    prompt_length = ids.shape[1] if continues else 1
    reach = None if model is None else getattr(model.config, "max_position_embeddings", None)
    if not reach:
        return Layout(inputs, prompt_length, None)
    for sentence, notation in zip(split, notations, strict=True):
        needed = max(ids.shape[1], prompt_length + notation.longest_tree())
        if needed > reach:
            raise InputError(
                f"{sentence.where()}: with the longest prompt, its parse may take {needed:,} "
                f"tokens, and the model holds {reach:,}; split the sentence or shorten the prompt"
            )
    return Layout(inputs, prompt_length, reach - prompt_length)
