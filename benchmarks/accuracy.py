"""A model's scores by the official UD scorer, and its errors by the official validator.

    python benchmarks/accuracy.py TREEBANK [-m MODEL] [--alone]

Needs udtools, from the `test` extra.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks.official import as_document, official_scores, validator_errors
from constrained_dpsg import ConstrainedParser, Sentence, read
from constrained_dpsg.formats.text import running_text

COLUMN_METRICS = {"lemma": "Lemmas", "xpos": "XPOS", "feats": "UFeats"}


def with_tree_as_graph(sentences: Iterable[Sentence]) -> list[Sentence]:
    copies = [sentence.copy() for sentence in sentences]
    for word in (word for sentence in copies for word in sentence.words):
        word.deps = ((word.head or 0, word.deprel or "_"),)
    return copies


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("treebank")
    options.add_argument("-m", "--model", default="en")
    options.add_argument("--alone", action="store_true", help="also parse one by one, and compare")
    args = options.parse_args()
    gold = list(read(args.treebank))
    parser = ConstrainedParser.from_pretrained(args.model)
    lawless = ConstrainedParser.from_pretrained(args.model, rules=False)
    exact = ConstrainedParser.from_pretrained(args.model, precision="fp32")
    bare = [sentence.bare() for sentence in gold]
    from_words = list(parser.parse_many(bare))
    runs = {
        "gold words": from_words,
        "gold words, rules off": list(lawless.parse_many(bare)),
        "gold words, fp32": list(exact.parse_many(bare)),
        "raw text": list(parser.parse_text(running_text(gold))),
    }
    metrics = [
        "Words",
        "Sentences",
        "UPOS",
        *(COLUMN_METRICS[c] for c in parser.columns),
        "UAS",
        "LAS",
    ]
    if any(sentence.enhanced for sentence in from_words):
        runs["tree copied as graph"] = with_tree_as_graph(from_words)
        metrics += ["ELAS", "EULAS"]
    print(
        f"{'From':24}" + "".join(f"{name:>10}" for name in metrics) + "  Validator errors, level 3"
    )
    for name, system in runs.items():
        scores = official_scores(gold, system)
        errors = Counter(error for _, error in validator_errors(as_document(system)))
        line = f"{name:24}" + "".join(f"{scores[metric]:10.2f}" for metric in metrics)
        print(line, "", errors.total(), dict(errors.most_common(3)) or "")
    if args.alone:
        with ThreadPoolExecutor(3) as pool:
            pairs = zip(pool.map(parser.parse, bare), from_words, strict=True)
            differing = sum(alone.to_conllu() != batched.to_conllu() for alone, batched in pairs)
        print(
            f"Alone, from 3 threads: {differing} of {len(bare):,} parses differ from the batches'"
        )


if __name__ == "__main__":
    main()
