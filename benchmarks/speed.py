"""Words a second through Python and the command line, beside the bare encoder and a peer.

    python benchmarks/speed.py TREEBANK [--spacy en_core_web_trf ...]

Each row is the best of several rounds, and the rows take turns.
"""

import argparse
import importlib
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import torch
from torch.nn.utils.rnn import pad_sequence

sys.path.insert(0, str(Path(__file__).parents[1]))

from constrained_dpsg import ConstrainedParser, Constraints, Sentence, read
from constrained_dpsg.formats.text import running_text
from constrained_dpsg.models.batching import like_sized_batches


def bare_encoder(parser: ConstrainedParser, sentences: Sequence[Sentence]) -> Callable[[], None]:
    """The pretrained encoder alone, in fp32, on batches of like length that are made beforehand."""
    splitter = parser.model.generator.splitter
    rows = [
        [p for form in s.forms for p in splitter.word(form)] + splitter.closing for s in sentences
    ]
    batches = [
        pad_sequence([torch.tensor(rows[index]) for index in batch], True, -1).to(
            parser.network.device
        )
        for batch in like_sized_batches([len(row) for row in rows], 1200)
    ]

    @torch.inference_mode()
    def run() -> None:
        for ids in batches:
            states = parser.network.encoder.pretrained(ids.clamp(min=0), attention_mask=ids >= 0)
            states.last_hidden_state[0, 0, 0].item()  # waits for an accelerator

    return run


def command(text: str) -> None:
    with tempfile.TemporaryFile() as output:
        arguments = [sys.executable, "-m", "constrained_dpsg", "parse"]
        subprocess.run(arguments, input=text.encode(), stdout=output, check=True)


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("treebank")
    options.add_argument("--spacy", nargs="*", default=[], help="installed spaCy pipelines to time")
    options.add_argument("--rounds", type=int, default=3)
    args = options.parse_args()
    gold = list(read(args.treebank))
    bare, text, words = [s.bare() for s in gold], running_text(gold), sum(map(len, gold))
    parser = ConstrainedParser.from_pretrained("en")
    lawless = ConstrainedParser.from_pretrained("en", rules=False)
    short = min(bare, key=lambda sentence: abs(len(sentence) - 20))
    some = bare[::10]
    roots = [Constraints(root=next(w.id for w in s.words if w.head == 0)) for s in gold[::10]]
    rows: dict[str, tuple[int, Callable[[], object]]] = {
        "bare fp32 encoder": (words, bare_encoder(parser, bare)),
        "parse_many, split words": (words, lambda: list(parser.parse_many(bare))),
        "the same, rules off": (words, lambda: list(lawless.parse_many(bare))),
        "parse_text": (words, lambda: list(parser.parse_text(text))),
        "dpsg parse, with start-up": (words, partial(command, text)),
        "parse, one sentence": (len(short), partial(parser.parse, short)),
        "dpsg parse, one sentence": (len(short), partial(command, running_text([short]))),
        "a pinned root, every 10th": (
            sum(map(len, some)),
            lambda: list(parser.parse_many(some, roots)),
        ),
        "5 best, every 10th": (sum(map(len, some)), lambda: list(parser.nbest_many(some, 5))),
    }
    for name in args.spacy:
        nlp = importlib.import_module("spacy").load(name, exclude=["ner", "lemmatizer"])
        paragraphs = [paragraph for paragraph in text.split("\n\n") if paragraph]
        rows[f"spaCy {name}"] = words, partial(lambda n, p: list(n.pipe(p)), nlp, paragraphs)
    best = dict.fromkeys(rows, float("inf"))
    for _ in range(args.rounds):
        for name, (_, run) in rows.items():
            started = time.perf_counter()
            run()
            best[name] = min(best[name], time.perf_counter() - started)
    print(f"{parser.network.device}, {torch.get_num_threads()} threads")
    print(f"{'':28}{'Words':>8}{'Seconds':>9}{'Words/s':>9}")
    for name, (count, _) in rows.items():
        print(f"{name:28}{count:8,}{best[name]:9.3f}{count / best[name]:9,.0f}")


if __name__ == "__main__":
    main()
