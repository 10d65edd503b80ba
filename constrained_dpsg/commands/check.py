"""List a file's illegal trees and graphs, and its breaches of the annotation scheme's rules."""

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from constrained_dpsg.commands import options
from constrained_dpsg.formats import tables
from constrained_dpsg.formats.files import STANDARD_STREAM
from constrained_dpsg.models.spec import choose_structures
from constrained_dpsg.sentence import Arc, Sentence
from constrained_dpsg.steering.breaches import sentence_breaches
from constrained_dpsg.steering.rules import Rules, main_type
from constrained_dpsg.structures import structure_named

Finding = tuple[int, str]  # a word's position, and what is wrong


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", metavar="FILE", default=[STANDARD_STREAM])
    options.add_input_options(parser, tables.FORMATS, "conllu")
    options.add_legality_options(parser)


def run(args: Namespace) -> int:
    rules = None if args.rules == "none" else Rules.load(args.rules or "ud")
    total = faulty = 0
    for path in args.files:
        name = tables.chosen_format(path, args.format)
        defaults = ["tree"] * (name in tables.TREE_FORMATS) + [tables.FORMATS[name].graph_structure]
        *tree, graph = choose_structures(defaults, args.structure)
        for sentence in tables.read(path, name, args.charset):
            has_graph = any(word.deps for word in sentence.words) or bool(sentence.empty_nodes)
            findings: list[Finding] = []
            if tree and (sentence.tree or not has_graph):
                # With no graph to apply it to, a graph's structure is asked of HEAD.
                asked = tree[0] if has_graph else choose_structures(tree, args.structure)[0]
                is_ud = name == "conllu" or args.rules  # CoNLL-X predates UD
                findings += _tree_findings(sentence, asked, rules if is_ud else None)
            if has_graph or not tree:
                findings += _graph_findings(sentence, graph, rules if tree else None, bool(tree))
            if has_graph and name == "conllu":
                findings += _deps_findings(sentence, rules)
            for position, message in findings:
                word = sentence.words[position - 1] if position <= len(sentence) else None
                print(f"{sentence.where(word)}: {message}")
            total, faulty = total + 1, faulty + bool(findings)
    print(f"{total - faulty} of {total} sentences are legal")
    return int(faulty > 0)


def _tree_findings(sentence: Sentence, structure: str, rules: Rules | None) -> list[Finding]:
    definition = structure_named(structure).definition
    if blank := [word.id for word in sentence.words if word.head is None or not word.deprel]:
        return [(blank[0], f"word {blank[0]} has no head or no label (incomplete)")]
    if faults := definition.faults(len(sentence), sentence.tree):
        return [(fault.words[0], f"{fault.message} ({fault.name})") for fault in faults]
    if rules and definition.single_head:
        return [(breach.word, str(breach)) for breach in sentence_breaches(rules, sentence)]
    return []


def _graph_findings(
    sentence: Sentence, structure: str, rules: Rules | None, repeats_count: bool
) -> Iterator[Finding]:
    """Empty nodes count as further words, after the last."""
    positions = {node.id: len(sentence) + i for i, node in enumerate(sentence.empty_nodes, 1)}
    note = "".join(f"; word {position} is node {name}" for name, position in positions.items())
    arcs = []
    nodes = [word.deps for word in sentence.words] + [node.deps for node in sentence.empty_nodes]
    for dependent, deps in enumerate(nodes, 1):
        for head, label in deps if repeats_count else dict.fromkeys(deps):
            if isinstance(head, str) and head in positions:
                arcs.append(Arc(positions[head], dependent, label))
            elif isinstance(head, int) and head <= len(sentence):
                arcs.append(Arc(head, dependent, label))
            else:
                yield dependent, f"in the graph, head {head} does not exist (unknown-head)"
    roots, others = None, None
    if rules:
        roots, others = {"root"}, {arc.label for arc in arcs} - {"root"}
    definition = structure_named(structure).definition
    for fault in definition.faults(len(sentence) + len(positions), arcs, roots, others):
        yield fault.words[0], f"in the graph, {fault.message}{note} ({fault.name})"
    for word in sentence.words if rules else ():
        copied = rules and word.deprel in rules.copied_to_graph
        if copied and word.deps not in ((), ((word.head, word.deprel),)):
            yield (
                word.id,
                f"in the graph, word {word.id} must have only its basic arc ({word.deprel}-edeps)",
            )


def _deps_findings(sentence: Sentence, rules: Rules | None) -> Iterator[Finding]:
    """What CoNLL-U asks of the way that a graph is written."""
    nodes = [(word.id, f"word {word.id}", word.deps) for word in sentence.words]
    for node in sentence.empty_nodes:
        nodes.append((max(node.after, 1), f"node {node.id}", node.deps))
        if node.cells[6:8] != ("_", "_"):
            yield nodes[-1][0], f"node {node.id} has HEAD or DEPREL (empty-node-nonempty-field)"
    for position, name, deps in nodes:
        heads = [tuple(map(int, str(head).split("."))) for head, _ in deps]
        if heads != sorted(heads):
            yield position, f"the DEPS of {name} are not in order of head (unsorted-deps)"
        for _, label in deps if rules else ():
            if rules and not re.fullmatch(rules.label_pattern, main_type(label)):
                yield position, f"{name} has the label {label} in its DEPS (invalid-edeprel)"
