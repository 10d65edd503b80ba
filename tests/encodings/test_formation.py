"""The grammars, judged by Lark and by the inverse serializers."""

from itertools import product

import numpy as np
import pytest
import xgrammar
from lark import Lark, LarkError

from constrained_dpsg import InputError, formation_grammar
from constrained_dpsg.encodings.serializations import SERIALIZATIONS
from constrained_dpsg.steering.rules import GRAMMARS
from constrained_dpsg.structures import STRUCTURES
from tests.support import ONE_LABEL, arcs_of, every_output


def accepts(grammar, text):
    try:
        grammar.parse(text)
    except LarkError:
        return False
    return True


@pytest.mark.parametrize(
    ("name", "structure", "forms"),
    [
        *((name, "tree", ['"a\\', "[SPT]", "ñ b"]) for name in SERIALIZATIONS),
        ("dpsg", "graph", ["a", "a"]),
        ("dpsg", "graph", ["a", "1"]),
    ],
)
def test_each_grammar_accepts_all_that_its_machine_writes(name, structure, forms):
    graph, serialization = structure == "graph", SERIALIZATIONS[name]
    generic = Lark((GRAMMARS / f"{name}.lark").read_text("utf-8"))
    options = {"encoding": name, "graph": graph}
    own = Lark(formation_grammar(forms, ONE_LABEL.labels, **options))
    ebnf = formation_grammar(forms, ONE_LABEL.labels, syntax="ebnf", **options)
    compiled = xgrammar.GrammarCompiler(xgrammar.TokenizerInfo([])).compile_grammar(ebnf)
    lengths = np.array([len(forms)])
    outputs = every_output(
        serialization.encoding(ONE_LABEL, graph).machine(STRUCTURES[structure](lengths))
    )
    assert len(outputs) >= 9
    for output in outputs:
        text = serialization.serialize(forms, arcs_of(output, ONE_LABEL))
        for grammar in (generic, own):
            assert accepts(grammar, text)
            assert not accepts(grammar, text.rpartition(" ")[0])
        matcher = xgrammar.GrammarMatcher(compiled, terminate_without_stop_token=True)
        assert matcher.accept_string(text)
        assert matcher.is_terminated()


@pytest.mark.parametrize("graph", [False, True])
@pytest.mark.parametrize("forms", [["a", "b"], ["a", "a"]])
def test_a_sentences_grammar_accepts_exactly_the_well_formed_strings(forms, graph):
    grammar = Lark(formation_grammar(forms, ["x"], graph=graph))
    tails = ["[x] 1", "[x] 2", "[x] 3", "[NO] no", "[x] no"]
    units = [f"{word}{tail} [SPT]" for word in ("a ", "b ", "") for tail in tails]
    verdicts = []
    for chosen in (each for count in (1, 2, 3) for each in product(units, repeat=count)):
        text = " ".join(chosen)
        try:
            arcs = SERIALIZATIONS["dpsg"].deserialize(forms, text)
            is_formed = graph or len(arcs) == len(chosen) == len(forms)
        except InputError:
            is_formed = False
        verdicts.append(is_formed)
        assert accepts(grammar, text) == is_formed, text
    assert 0 < sum(verdicts) < len(verdicts)


def test_the_command_takes_labels_from_a_model_or_a_list(dpsg):
    status, grammar, _ = dpsg("grammar", "Owls hunt")
    assert status == 0
    assert accepts(Lark(grammar), "Owls [nsubj:pass] 2 [SPT] hunt [root] 2 [SPT]")
    _, grammar, _ = dpsg("grammar", "Owls", "hunt", "--labels", "a,root", "--encoding", "prufer")
    assert accepts(Lark(grammar), "hunt [a] 2 [SPT] [root] 3 [SPT]")
    assert not accepts(Lark(grammar), "hunt [a] 1 [SPT] [root] 3 [SPT]")
    assert "only trees" in dpsg("grammar", "a", "--encoding", "prufer", "--graph")[2]
