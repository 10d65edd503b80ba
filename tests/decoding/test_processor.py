"""The LogitsProcessor under stock `generate`, and the traps that it sets."""

import pytest
import torch

from benchmarks.legality import read_tokens
from benchmarks.sentences import made_up_sentences
from benchmarks.tiny_t5 import tiny_t5
from constrained_dpsg import ConstrainedParser, Constraints, InputError, LegalityProcessor, read
from constrained_dpsg.structures import STRUCTURES
from tests.support import SAMPLE, faults

LABELS = ["root", "nsubj", "obj"]
WORDS = [
    ["Stop"],
    ["very", "very", "</s>", "\u200b", "[SPT]", "[obj]", "猫"],
    ["a"] * 3,
    ["Owls", "hunt"],
]


@pytest.fixture(scope="module")
def t5():
    return tiny_t5()


def processor_for(t5, words, **options):
    return LegalityProcessor.for_tokenizer(t5[1], words, LABELS, **options)


def assert_legal(processor, outputs, structure="tree"):
    for parse in processor.parses(outputs):
        assert parse is not None
        arcs = parse.arcs
        assert not STRUCTURES[structure].definition.faults(len(parse), arcs, ["root"], LABELS[1:])


@pytest.mark.parametrize(
    "search",
    [
        {},
        {"num_beams": 4},
        {"do_sample": True, "num_return_sequences": 3},
        {"do_sample": True, "num_beams": 2, "top_k": 3},
        {"min_new_tokens": 100},
        {"no_repeat_ngram_size": 1, "num_beams": 2},
        {"forced_bos_token_id": 5},
    ],
)
@pytest.mark.parametrize("structure", STRUCTURES)
def test_an_untrained_t5_writes_legal_parses(t5, structure, search):
    torch.manual_seed(0)
    words = WORDS if STRUCTURES[structure].definition.single_head else [each[:3] for each in WORDS]
    processor = processor_for(t5, words, structure=structure)
    assert_legal(processor, t5[0].generate(**processor.generate_kwargs, **search), structure)


def test_the_tokens_are_the_papers_text_also_with_positions_of_several_pieces(t5):
    model, tokenizer = t5
    processor = processor_for(t5, [made_up_sentences(2, 110)[1].forms])
    torch.manual_seed(0)
    output = model.generate(**processor.generate_kwargs, do_sample=True)
    (parse,) = processor.parses(output)
    prompt = processor.generate_kwargs["input_ids"][0].tolist()
    assert read_tokens(tokenizer, prompt, output[0].tolist()) == parse.arcs
    assert any(len(tokenizer.tokenize(str(arc.head))) > 1 for arc in parse.arcs)
    assert not faults(parse)


@pytest.mark.parametrize("score", [torch.nan, -torch.inf, torch.inf])
def test_broken_scores_still_leave_a_legal_token(t5, score):
    processor = processor_for(t5, WORDS)
    broken = [lambda _, scores: torch.full_like(scores, score), processor]
    arguments = processor.generate_kwargs | {"logits_processor": broken}
    assert_legal(processor, t5[0].generate(**arguments, do_sample=True))


def test_more_beams_than_parses(t5):
    processor = processor_for(t5, [["Owls", "hunt"]])
    outputs = t5[0].generate(**processor.generate_kwargs, num_beams=8, num_return_sequences=8)
    parses = [parse for parse in processor.parses(outputs) if parse]
    assert len({tuple(parse.arcs) for parse in parses}) == 4
    assert not any(map(faults, parses))


def test_reuse_rewinding_and_an_illegal_prefix(t5):
    processor = processor_for(t5, [["Owls", "hunt", "mice"]])
    output = t5[0].generate(**processor.generate_kwargs)
    assert torch.equal(output, t5[0].generate(**processor.generate_kwargs))
    scores = torch.zeros(1, t5[0].config.vocab_size)
    in_order = [processor(output[:, :end], scores) for end in range(1, output.shape[1])]
    for end in (9, 3, 8, 1, 2):
        assert torch.equal(processor(output[:, :end], scores), in_order[end - 1])
    assert processor(torch.tensor([[0, 7, 7]]), scores).isfinite().nonzero().tolist() == [[0, 1]]
    assert processor.parses(output[:, :-2]) == [None]


def test_a_model_without_the_new_tokens_is_told_to_resize(t5):
    with pytest.raises(InputError, match="resize_token_embeddings"):
        processor_for(t5, WORDS)(torch.zeros(4, 1, dtype=torch.long), torch.zeros(4, 32100))


def stock_parses(parser, sentences, constraints=None, layer=0, **search):
    processor = parser.prepare(sentences, constraints, layer=layer)
    return processor.parses(parser.network.generate(**processor.generate_kwargs, **search))


def columns(sentences):
    return [sentence.to_conllu() for sentence in sentences]


def test_stock_generate_gives_our_loops_parses_for_the_bundled_model(en, en_fp32):
    sentences = made_up_sentences(12, 30)
    ours = ConstrainedParser(en_fp32.model, layers="tree").parse_many(sentences, beam=1)
    assert columns(stock_parses(en, sentences)) == columns(ours)


@pytest.mark.parametrize(
    "settings",
    [
        {"layers": "tree"},
        {"layers": "graph"},
        {"layout": "paper"},
        {"layout": "paper", "layers": "graph"},
    ],
)
def test_stock_generate_gives_our_loops_parses_for_each_layout(trained, settings):
    parser = ConstrainedParser.from_pretrained(trained(**settings), rules=False)
    sentences = [sentence.bare() for sentence in read(SAMPLE)]
    assert columns(stock_parses(parser, sentences)) == columns(parser.parse_many(sentences, beam=1))


def test_stock_generate_writes_the_graph_beside_a_tree(trained):
    parser = ConstrainedParser.from_pretrained(trained(layers="tree,graph"))
    ours = list(parser.parse_many([sentence.bare() for sentence in read(SAMPLE)], beam=1))
    assert [s.enhanced for s in stock_parses(parser, ours, layer=1)] == [s.enhanced for s in ours]


@pytest.mark.parametrize("search", [{"num_beams": 3}, {"do_sample": True}])
@pytest.mark.parametrize("layout", ["compact", "paper"])
def test_stock_searches_obey_constraints(trained, layout, search):
    parser = ConstrainedParser.from_pretrained(trained(layout=layout))
    known = [Constraints(heads={4: 2}, labels={4: "obj"}), None]
    first, second = stock_parses(parser, [list("abcd"), list("ab")], known, **search)
    assert first.arcs[3] == (2, 4, "obj")
    assert not faults(first) + faults(second)
