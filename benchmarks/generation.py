"""The paper's layout: our loop against stock `generate`, and our masks against other libraries'.

    python benchmarks/generation.py MODEL TREEBANK [--every N]

MODEL is a folder in the paper's layout that writes trees in the DPSG encoding.
"""

import argparse
import json
import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks.runs import print_table
from constrained_dpsg import ConstrainedParser, Sentence, read
from constrained_dpsg.encodings.decisions import WAIT
from constrained_dpsg.encodings.formation import token_grammar, token_items
from constrained_dpsg.encodings.notation import Notation, Tokens
from constrained_dpsg.encodings.paper_tokens import PaperTokens
from constrained_dpsg.encodings.speller import Speller, TokenMachine
from constrained_dpsg.models.paper import PaperGenerator
from constrained_dpsg.steering.machine import Grammar

ROUNDS = 3


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def batches(items: Sequence[Any], size: int) -> Iterator[Sequence[Any]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def loop_rows(
    parser: ConstrainedParser, sentences: Sequence[Sentence], sizes: Sequence[int]
) -> Iterator[list[object]]:
    words = sum(map(len, sentences))
    list(parser.parse_many(sentences[-8:], beam=1))
    started = time.perf_counter()
    ours = list(parser.parse_many(sentences, beam=1))
    yield ["our loop", words / (time.perf_counter() - started), ""]

    def stock(size: int, name: str = "generate") -> list[Any]:
        started, outputs = time.perf_counter(), []
        for batch in batches(sentences, size):
            processor = parser.prepare(batch)
            outputs.append((processor, parser.network.generate(**processor.generate_kwargs)))
        speed = words / (time.perf_counter() - started)
        theirs = [parse for processor, rows in outputs for parse in processor.read(rows)]
        same = sum(a.arcs == b.arcs for a, b in zip(ours, theirs, strict=True))
        return [f"{name}, batches of {size}", speed, f"{same} of {len(ours)}"]

    rows = {size: stock(size) for size in sizes}
    yield from rows.values()
    with torch.inference_mode():  # in which a loaded parser's linear layers use oneDNN
        row = stock(max(rows, key=lambda size: rows[size][1]), "generate with our linear layers")
    yield row


class MaskCosts:
    """Each contender sets up for a sentence, then fills a bit mask before each token of its parse.

    What is done once for a vocabulary is not timed, and neither is writing the peers' grammars.
    """

    def __init__(
        self, generator: PaperGenerator, grammar: Grammar, parses: Sequence[Sentence]
    ) -> None:
        self.generator, self.grammar, self.parses = generator, grammar, parses
        self.end, tokenizer = generator.tokens.table.end, generator.splitter.tokenizer
        self.pieces = [
            str(tokenizer.id_to_token(i)).replace("▁", " ")
            for i in range(tokenizer.get_vocab_size())
        ]
        self.columns = (len(self.pieces) + 31) // 32
        index, self.targets = grammar.encoding.inventory.label_index, []
        for parse in parses:
            units = grammar.encoding.units(len(parse), [(h, w, index[r]) for h, w, r in parse.arcs])
            self.targets.append(generator.target(parse, units)[0])
        self.notations = [generator.notation(parse) for parse in parses]

    def spell(self, tokens: Tokens) -> str:
        return "".join(self.pieces[token] for token in tokens)

    def regex(self, notation: Notation) -> str:
        def escaped(text: str) -> str:
            return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)

        items = token_items(notation, self.spell)
        choices = ("|".join(map(escaped, each)) for each in (items.relations, items.positions[:-1]))
        arc = "".join(f"(?:{each})" for each in choices) + escaped(items.separator)
        return "".join(escaped(word) + arc for word in items.words)

    def ours(self, size: int) -> None:
        old = self.generator.tokens.table  # a new table, so that no round inherits a cache
        labels, kind = self.grammar.encoding.inventory.labels, self.generator.serialization.notation
        table = PaperTokens(self.generator.splitter, labels, old.end, old.size).table
        for indices in batches(range(len(self.parses)), size):
            batch = [self.parses[index] for index in indices]
            notations = [kind(self.grammar.encoding, table, each.forms) for each in batch]
            machine = TokenMachine(Speller(self.grammar.plain_machine(batch), notations))
            steps = np.full((max(len(self.targets[i]) for i in indices), len(batch)), WAIT)
            for row, index in enumerate(indices):
                steps[: len(self.targets[index]), row] = self.targets[index]
            mask = np.zeros((len(batch), self.columns), np.uint32)
            for tokens in steps:
                options = machine.options()
                rows = np.repeat(np.arange(len(batch)), [len(each) for each in options])
                allowed = np.fromiter(chain.from_iterable(options), np.uint32, len(rows))
                mask.fill(0)
                np.bitwise_or.at(mask, (rows, allowed >> 5), np.uint32(1) << (allowed & 31))
                machine.advance(tokens)
            assert machine.done.all()

    def contenders(self) -> Iterator[tuple[str, Callable[[], None]]]:
        for size in (1, 32):
            yield f"ours, with structure, batches of {size}", partial(self.ours, size)
        regexes = [self.regex(notation) for notation in self.notations]
        yield from self._llguidance(regexes)
        yield from self._xgrammar(regexes)
        yield from self._outlines_core(regexes)

    def _llguidance(self, regexes: list[str]) -> Iterator[tuple[str, Callable[[], None]]]:
        import llguidance

        # It wants a decoder of this form, and will not match special tokens by their text.
        description = json.loads(self.generator.splitter.tokenizer_json)
        steps = [{"type": "Replace", "pattern": {"String": "▁"}, "content": " "}]
        description["decoder"] = {
            "type": "Sequence",
            "decoders": [*steps, {"type": "ByteFallback"}, {"type": "Fuse"}],
        }
        for token in description["added_tokens"]:
            token["special"] = token["id"] == self.end
        tokenizer = llguidance.LLTokenizer(json.dumps(description), eos_token=self.end)
        mask = np.zeros(self.columns, np.int32)

        def run(grammars: list[str]) -> None:
            for grammar, target in zip(grammars, self.targets, strict=True):
                matcher = llguidance.LLMatcher(tokenizer, grammar, log_level=0)
                for token in target:
                    matcher.unsafe_compute_mask_ptr(mask.ctypes.data, mask.nbytes)
                    assert matcher.consume_token(token), matcher.get_error()

        larks = [token_grammar(each, self.spell, "lark") for each in self.notations]
        yield "llguidance, grammar", partial(run, larks)
        yield (
            "llguidance, regex",
            partial(run, [llguidance.grammar_from("regex", r) for r in regexes]),
        )

    def _xgrammar(self, regexes: list[str]) -> Iterator[tuple[str, Callable[[], None]]]:
        import xgrammar

        info = xgrammar.TokenizerInfo(self.pieces, stop_token_ids=[self.end])
        mask = xgrammar.allocate_token_bitmask(1, len(self.pieces))

        def run(method: str, sources: list[str]) -> None:
            compiler = xgrammar.GrammarCompiler(info, max_threads=2)
            for source, target in zip(sources, self.targets, strict=True):
                matcher = xgrammar.GrammarMatcher(getattr(compiler, method)(source))
                for token in target:
                    matcher.fill_next_token_bitmask(mask)
                    assert matcher.accept_token(token)

        grammars = [token_grammar(each, self.spell, "ebnf") for each in self.notations]
        yield "xgrammar, grammar", partial(run, "compile_grammar", grammars)
        yield "xgrammar, regex", partial(run, "compile_regex", regexes)

    def _outlines_core(self, regexes: list[str]) -> Iterator[tuple[str, Callable[[], None]]]:
        from outlines_core import Guide, Index, Vocabulary

        others = {piece: [id_] for id_, piece in enumerate(self.pieces) if id_ != self.end}
        vocabulary, mask = Vocabulary(self.end, others), np.zeros(self.columns, np.int32)

        def run() -> None:
            for regex, target in zip(regexes, self.targets, strict=True):
                guide = Guide(Index(regex, vocabulary))
                for token in target:
                    guide.write_mask_into(mask.ctypes.data, mask.size, mask.itemsize)
                    if token != self.end:
                        guide.advance(token, False)

        yield "outlines-core, regex", run


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("model")
    options.add_argument("treebank")
    options.add_argument(
        "--every", type=int, default=1, metavar="N", help="take every Nth sentence"
    )
    options.add_argument("--only", choices=["loop", "masks"])
    options.add_argument(
        "--batches", type=int, nargs="+", default=[16, 32, 64], help="for generate"
    )
    args = options.parse_args()
    parser = ConstrainedParser.from_pretrained(args.model, rules=False)
    generator = parser.model.generator
    if not isinstance(generator, PaperGenerator) or parser.structures != ["tree"]:
        options.error("the model must write trees in the paper's layout")
    gold = sorted(list(read(args.treebank))[:: args.every], key=generator.size, reverse=True)
    print(f"{len(gold):,} sentences, {sum(map(len, gold)):,} words, sorted by length\n")
    if args.only != "masks":
        given = [sentence.bare(keep_tags=True) for sentence in gold]
        print_table(
            ["Greedy search", "Words/s", "Parses like ours"], loop_rows(parser, given, args.batches)
        )
    if args.only != "loop":
        labels = set(generator.spec.layers[0].inventory.labels)
        # llguidance cannot match <unk> by its text.
        readable = (s for s in gold if not generator.splitter.unknown_share(s.forms))
        known = [s for s in readable if labels.issuperset(arc.label for arc in s.arcs)]
        costs = MaskCosts(generator, parser.grammars[0], known)
        rows = ([name, 1000 * fastest(run) / len(known)] for name, run in costs.contenders())
        print_table(["Set-up and all masks", "ms a sentence"], rows)


def fastest(work: Callable[[], object]) -> float:
    """Of a few rounds, where they are short enough for noise to matter."""
    first = seconds(work)
    return min([first, *(seconds(work) for _ in range(ROUNDS - 1) if first < 3)])


if __name__ == "__main__":
    main()
