"""How many outputs are well formed and legal, and how fast, with and without constraints.

    python benchmarks/legality.py [TREEBANK] [--model FOLDER]

Exits non-zero if a constrained parse is illegal, or if the rigged scores break nothing without
the constraints, which would mean that the judge is blind.
"""

import argparse
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from transformers import PreTrainedTokenizerFast

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks.rigged import Anything, CycleScorer
from benchmarks.sentences import made_up_sentences
from benchmarks.tiny_t5 import tiny_t5
from constrained_dpsg import (
    Arc,
    ConstrainedParser,
    DpsgError,
    InputError,
    LegalityProcessor,
    OutlinesProcessor,
    Sentence,
    evaluate,
    read,
)
from constrained_dpsg.decoding.search import Found, Search, search
from constrained_dpsg.encodings.decisions import Inventory
from constrained_dpsg.encodings.dpsg import Dpsg
from constrained_dpsg.encodings.dpsg_text import deserialize
from constrained_dpsg.models.batching import like_sized_batches
from constrained_dpsg.models.folder import PIECES
from constrained_dpsg.steering.machine import Grammar
from constrained_dpsg.structures import STRUCTURES

Output = list[Arc] | None  # None if it is not well formed
SEARCHES = {"greedy": Search(), "beam": Search(width=4), "sampling": Search(seed=0)}
STOCK_SEARCHES: dict[str, dict[str, Any]] = {
    "greedy": {},
    "beam": {"num_beams": 2},
    "sampling": {"do_sample": True},
}
FEW_LABELS = Inventory(["root"], ["amod", "nsubj", "obj", "punct"])
NONE, OUTLINES, FORMATION, FULL = "none", "formation, outlines", "formation, ours", "structure too"
SENTENCES, LONGEST = 200, 120


class Row(NamedTuple):
    model: str
    structure: str
    search: str
    constraints: str
    inventory: Inventory
    run: Callable[[Sequence[Sentence]], list[Output]]


def in_batches(
    run: Callable[[list[Sentence]], list[Output]], words: int, sentences: Sequence[Sentence]
) -> list[Output]:
    outputs: dict[int, Output] = {}
    for batch in like_sized_batches([len(sentence) for sentence in sentences], words):
        outputs.update(zip(batch, run([sentences[index] for index in batch]), strict=True))
    return [outputs[index] for index in range(len(sentences))]


def arcs_found(results: list[Found], inventory: Inventory) -> list[Output]:
    return [inventory.arcs(found.parses[0].units) for found in results]


def bundled_rows(parser: ConstrainedParser) -> Iterator[Row]:
    generator = parser.model.generator
    free = replace(parser.grammars[0].formation_only(), structure=Anything)
    inventory = generator.encoding(0).inventory

    def without(how: Search, batch: list[Sentence]) -> list[Output]:
        scorer = generator.scorer(0, generator.encode(batch), batch)
        return arcs_found(search(free.plain_machine(batch), scorer, how), inventory)

    def within(name: str, sentences: Sequence[Sentence]) -> list[Output]:
        if name == "sampling":
            return [
                parser.sample(sentence, 1, seed)[0].arcs for seed, sentence in enumerate(sentences)
            ]
        beam = SEARCHES[name].width if name in SEARCHES else None
        return [parse.arcs for parse in parser.parse_many(sentences, beam=beam)]

    for name, how in SEARCHES.items():
        yield Row(
            "en", "tree", name, NONE, inventory, partial(in_batches, partial(without, how), 1200)
        )
        yield Row("en", "tree", name, FULL, inventory, partial(within, name))
    yield Row("en", "tree", "default", FULL, inventory, partial(within, "default"))


def paper_rows(folder: str | None) -> Iterator[Row]:
    """Stock `generate` at four levels of constraint, judged on the text that it writes."""
    if folder:
        parser = ConstrainedParser.from_pretrained(folder, rules=False, device="cpu")
        model, name, inventory = parser.network, "trained T5", parser.grammars[0].encoding.inventory
        tokenizer = PreTrainedTokenizerFast(tokenizer_file=f"{folder}/{PIECES}", eos_token="</s>")
    else:
        (model, tokenizer), name, inventory = tiny_t5(), "untrained T5", FEW_LABELS

    def run(search: str, level: str, batch: list[Sentence]) -> list[Output]:
        words = [sentence.forms for sentence in batch]
        if folder:
            full = parser.prepare(batch)
        else:
            full = LegalityProcessor.for_tokenizer(tokenizer, words, inventory.labels)
        arguments = full.generate_kwargs | STOCK_SEARCHES[search]
        if level == NONE:
            arguments["logits_processor"] = []
            arguments["max_new_tokens"] = arguments["input_ids"].shape[1] * 3 // 2  # ample
        elif level == OUTLINES:
            arguments["logits_processor"] = [OutlinesProcessor(model, full)]
        elif level == FORMATION:
            arguments["logits_processor"] = [full.formation_only()]
        torch.manual_seed(0)
        rows = model.generate(**arguments).tolist()
        prompts = arguments["input_ids"].tolist()
        return [read_tokens(tokenizer, *pair) for pair in zip(prompts, rows, strict=True)]

    for search_name in ["greedy"] if folder else STOCK_SEARCHES:
        for level in (NONE, OUTLINES, FORMATION, FULL) if search_name == "greedy" else (NONE, FULL):
            batched = partial(in_batches, partial(run, search_name, level), 400)
            yield Row(name, "tree", search_name, level, inventory, batched)


def read_tokens(tokenizer: Any, prompt: list[int], output: list[int]) -> Output:
    """Reads the output with the inverse serializer. A word is named by its ids in the prompt."""
    if tokenizer.eos_token_id not in output:
        return None

    def units(ids: list[int]) -> Iterator[tuple[str, str, str]]:
        unit: list[str] = []
        for token in tokenizer.convert_ids_to_tokens(ids[: ids.index(tokenizer.eos_token_id)]):
            if token != "[SPT]":
                unit.append(token)
                continue
            at = next((i for i, t in enumerate(unit) if len(t) > 2 and t[0] + t[-1] == "[]"), 0)
            word = ",".join(map(str, tokenizer.convert_tokens_to_ids(unit[:at])))
            yield word, "".join(unit[at : at + 1]), "".join(unit[at + 1 :]).removeprefix("▁")
            unit = []
        if unit:
            yield "unfinished", "", ""

    text = " ".join(" ".join(unit) + " [SPT]" for unit in units(output[1:]))
    try:
        return deserialize([word for word, _, _ in units(prompt)], text)
    except InputError:
        return None


def rigged_rows() -> Iterator[Row]:
    def run(grammar: Grammar, how: Search, batch: list[Sentence]) -> list[Output]:
        return arcs_found(search(grammar.plain_machine(batch), CycleScorer(0), how), FEW_LABELS)

    for structure, kind in STRUCTURES.items():
        encoding = Dpsg(FEW_LABELS, stops=not kind.definition.single_head)
        free = replace(Grammar(encoding, kind), structure=Anything)
        for name, how in SEARCHES.items():
            for grammar in (free, Grammar(encoding, kind)):
                batched = partial(in_batches, partial(run, grammar, how), 8000)
                yield Row(
                    "rigged",
                    structure,
                    name,
                    NONE if grammar is free else FULL,
                    FEW_LABELS,
                    batched,
                )


def report(row: Row, sentences: Sequence[Sentence], gold: Sequence[Sentence]) -> bool:
    """Prints one row, and returns whether it is as it must be."""
    started = time.perf_counter()
    outputs = row.run(sentences)
    speed = sum(map(len, sentences)) / (time.perf_counter() - started)
    definition, labels = STRUCTURES[row.structure].definition, row.inventory
    formed = sum(arcs is not None for arcs in outputs)
    legal = sum(
        arcs is not None
        and not definition.faults(len(s), arcs, labels.root_labels, labels.word_labels)
        for s, arcs in zip(sentences, outputs, strict=True)
    )
    line = f"{row.model:14}{row.structure:12}{row.search:10}{row.constraints:20}"
    line += f"{formed / len(outputs):12.2%}{legal / len(outputs):9.2%}{speed:9,.0f}"
    if gold and row.model == "en":
        parses = [sentence.copy() for sentence in sentences]
        for parse, arcs in zip(parses, outputs, strict=True):
            for head, word, label in arcs or ():
                parse.words[word - 1].head, parse.words[word - 1].deprel = head, label
        line += f"{evaluate(gold, parses)['LAS'].f1:7.2f}"
    print(line, flush=True)
    if row.constraints != NONE:
        return (legal if row.constraints == FULL else formed) == len(outputs)
    return row.model != "rigged" or legal < len(outputs)


def main() -> int:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("treebank", nargs="?", help="CoNLL-U to parse, which adds LAS for en")
    options.add_argument("--model", help="a T5 folder in the paper's layout: show only its rows")
    args = options.parse_args()
    gold = list(read(args.treebank)) if args.treebank else []
    sentences = [sentence.bare(bool(args.model)) for sentence in gold] or made_up_sentences(
        SENTENCES, LONGEST
    )
    lengths = sorted(map(len, sentences))
    print(f"{len(lengths):,} sentences of {lengths[0]} to {lengths[-1]} words ({sum(lengths):,})")
    sample = sentences[:: max(1, len(sentences) // SENTENCES)]
    if len(sample) < len(sentences):
        print(f"The T5 gets {len(sample)} of them")
    print(
        f"{'Scores':14}{'Structure':12}{'Search':10}{'Constraints':20}{'Well formed':>12}", end=""
    )
    print(f"{'Legal':>9}{'Words/s':>9}" + f"{'LAS':>7}" * bool(gold))
    parser = ConstrainedParser.from_pretrained("en")
    rows = [*bundled_rows(parser), *paper_rows(None), *rigged_rows()]
    rows = list(paper_rows(args.model)) if args.model else rows
    failed = [r for r in rows if not report(r, sample if "T5" in r.model else sentences, gold)]
    for row in failed:
        fault = (
            "an illegal parse"
            if row.constraints != NONE
            else "no illegal parse without constraints"
        )
        print(f"FAILED: {row.model}, {row.structure}, {row.search}: {fault}", file=sys.stderr)
    return int(bool(failed))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except DpsgError as error:
        sys.exit(f"error: {error}")
