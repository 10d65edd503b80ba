"""The processor on users' own models, and stacked on outlines."""

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.tiny_t5 import tiny_t5
from constrained_dpsg import InputError, LegalityProcessor, OutlinesProcessor
from constrained_dpsg.encodings.serializations import SERIALIZATIONS
from tests.support import faults, needs_outlines
from tests.tiny_models import tiny_gpt2, tiny_seq2seq

LABELS = ["nsubj", "nsubj:pass", "obl:přes"]
WORDS = [
    ["Stop"],
    ["very", "very", "</s>", "<|endoftext|>", "[SPT]", "[", "猫 a"],
    ["Owls", "hunt"],
]


@pytest.fixture(scope="module")
def gpt2():
    return tiny_gpt2()


def generate(model, processor, **more):
    torch.manual_seed(0)
    return model.generate(**processor.generate_kwargs | more)


@pytest.mark.parametrize("search", [{}, {"num_beams": 3}, {"do_sample": True}])
@pytest.mark.parametrize("encoding", SERIALIZATIONS)
def test_a_decoder_only_model_writes_the_serializers_text(gpt2, encoding, search):
    model, tokenizer = gpt2
    size = len(tokenizer)
    processor = LegalityProcessor.for_tokenizer(
        tokenizer, WORDS, LABELS, model=model, encoding=encoding
    )
    outputs = generate(model, processor, **search)
    for parse, row in zip(processor.parses(outputs), outputs, strict=True):
        assert not faults(parse)
        text = tokenizer.decode(row[processor.prompt_length :], skip_special_tokens=True)
        assert SERIALIZATIONS[encoding].deserialize(parse.forms, text) == parse.arcs
    assert len(tokenizer) == size


def test_own_prompts_give_the_same_parses_alone_and_in_a_batch(gpt2):
    model, tokenizer = gpt2

    def parses(words):
        prompts = ["Parse: " + " ".join(each) for each in words]
        processor = LegalityProcessor.for_tokenizer(
            tokenizer, words, LABELS[:1], structure="dag", model=model, prompts=prompts
        )
        return processor.parses(generate(model, processor))

    words = [["Owls", "hunt"], ["So", "they", "say"]]
    assert parses(words) == parses(words[:1]) + parses(words[1:])
    assert not any(faults(parse, "dag") for parse in parses(words))


def test_what_a_decoder_only_model_cannot_take_is_refused(gpt2):
    model, tokenizer = gpt2
    with pytest.raises(InputError, match="model="):
        LegalityProcessor.for_tokenizer(tokenizer, WORDS, LABELS)
    with pytest.raises(InputError, match="holds 1,024"):
        LegalityProcessor.for_tokenizer(tokenizer, [["a"] * 200], LABELS, model=model)


@pytest.mark.parametrize("family", ["t5", "bart"])
def test_an_encoder_decoder_needs_no_new_tokens(family):
    model, tokenizer = tiny_seq2seq(family)
    words = [["[", "ñ", "</s>"], ["Owls"]]
    processor = LegalityProcessor.for_tokenizer(tokenizer, words, LABELS, model=model)
    assert not any(map(faults, processor.parses(generate(model, processor, do_sample=True))))


def test_the_real_gpt2():
    try:
        tokenizer = AutoTokenizer.from_pretrained("distilbert/distilgpt2")
        model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    except OSError:
        pytest.skip("distilgpt2 cannot be downloaded")
    words = [["Owls", "hunt", "<|endoftext|>"]]
    processor = LegalityProcessor.for_tokenizer(tokenizer, words, LABELS, model=model)
    outputs = generate(model, processor)
    (parse,) = processor.parses(outputs)
    assert not faults(parse)
    text = tokenizer.decode(outputs[0, processor.prompt_length : -1])
    assert text == " " + parse.to_dpsg().replace("<|endoftext|>", "%3C%7Cendoftext%7C%3E")


@needs_outlines
@pytest.mark.parametrize("encoding", SERIALIZATIONS)
def test_outlines_keeps_formation_and_ours_adds_structure(encoding):
    model, tokenizer = tiny_t5()
    words = [list("abcdef"), ["very", "very", "猫", "[SPT]"]]
    ours = LegalityProcessor.for_tokenizer(tokenizer, words, LABELS, encoding=encoding)
    formation = OutlinesProcessor(model, ours)
    sampling = {"do_sample": True, "num_return_sequences": 2}
    alone = ours.read(generate(model, ours, logits_processor=[formation], **sampling))
    assert not any("cannot stand" in (parse.fault or "") for parse in alone)
    assert any(parse.fault for parse in alone)
    stacked = generate(model, ours, logits_processor=[formation, ours], **sampling)
    assert [parse.fault for parse in ours.read(stacked)] == [None] * 4


@needs_outlines
@pytest.mark.parametrize("structure", ["tree", "graph"])
def test_outlines_and_our_formation_allow_the_same_tokens(structure):
    model, tokenizer = tiny_t5()
    words = [["unhappily", "un", "un"], ["a", "b"]]
    ours = LegalityProcessor.for_tokenizer(tokenizer, words, LABELS[:1], structure=structure)
    outputs = generate(model, ours, do_sample=True)
    theirs, own = OutlinesProcessor(model, ours), ours.formation_only()
    scores = torch.zeros(2, model.config.vocab_size)
    for end in range(1, outputs.shape[1]):
        going = ~(outputs[:, :end] == tokenizer.eos_token_id).any(1)
        wide, narrow = (p(outputs[:, :end], scores)[going].isfinite() for p in (theirs, own))
        # In a graph, our machine also puts a word's arcs in order.
        assert torch.equal(wide, narrow) if structure == "tree" else (wide >= narrow).all()


@needs_outlines
def test_outlines_refuses_beam_search_clearly():
    model, tokenizer = tiny_t5()
    ours = LegalityProcessor.for_tokenizer(tokenizer, [list("abcd")], LABELS)
    with pytest.raises(InputError, match="beam search"):
        generate(model, ours, logits_processor=[OutlinesProcessor(model, ours)], num_beams=3)
