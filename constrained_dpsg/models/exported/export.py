"""Making a compact model's ONNX graphs from its one definition in torch."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from constrained_dpsg.errors import DpsgWarning
from constrained_dpsg.models import bilstm
from constrained_dpsg.models.compact_network import CompactNetwork
from constrained_dpsg.models.compact_scorer import attention_heads
from constrained_dpsg.models.exported import int8
from constrained_dpsg.models.exported.graphs import Graphs, graph_name, shape_of
from constrained_dpsg.models.exported.runtime import ExportedGenerator
from constrained_dpsg.models.layouts import blank, stored
from constrained_dpsg.models.stages import STAGES
from constrained_dpsg.models.trainable import Trainable
from constrained_dpsg.sentence import Sentence

SMALLEST_IN_INT8 = 40_000  # weights: a smaller product gains less than quantising costs
_OPSET = 20
# Sizes of the example inputs. An axis of one of these sizes is free in the graph.
_SENTENCES, _WINDOWS, _PIECES, _NODES, _ROWS, _CACHED = _FREE = 5, 7, 11, 13, 17, 19
_made: dict[str, Graphs] = {}


def graphs_of(generator: Trainable) -> Graphs | None:
    """None if the model must run in torch."""
    spec = generator.spec
    if spec.layout != "compact" or spec.base == bilstm.NAME:
        return None
    if (shape := shape_of(spec)) not in _made:
        network = blank(spec, generator.splitter).network
        for module in network.modules():
            if type(module) is nn.Linear and module.weight.numel() >= SMALLEST_IN_INT8:
                module.__class__ = _Placeholder
        graphs = Graphs(shape, {}, {})
        try:
            for stage, layer, inputs in _examples(network):
                name = graph_name(stage, layer)
                graphs.models[name], graphs.weights[name] = _graph(network, stage, layer, inputs)
            _try_encoder(ExportedGenerator(spec, generator.splitter, stored(generator), graphs))
        except Exception as error:  # the exporter's and onnxruntime's errors share no base
            reason = str(error).strip().partition("\n")[0]
            message = f"this model will parse in fp32, as {spec.base} cannot run in ONNX: {reason}"
            warnings.warn(message, DpsgWarning, 2)
            return None
        _made[shape] = graphs
    return _made[shape]


def _try_encoder(generator: ExportedGenerator) -> None:
    """The base may be any encoder, and not all that export will run."""
    generator.encode([Sentence.from_words(["a"] * length) for length in (3, 1)])


class _Placeholder(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        product = torch.onnx.ops.symbolic(
            f"{int8.PLACEHOLDER_DOMAIN}::Linear",
            (input, self.weight),
            dtype=input.dtype,
            shape=(*input.shape[:-1], self.out_features),
            version=1,
        )
        return product if self.bias is None else product + self.bias


class _Stage(nn.Module):
    def __init__(self, network: CompactNetwork, stage: str, layer: int) -> None:
        super().__init__()
        self.network, self.stage, self.layer = network, stage, layer

    def forward(self, inputs: Sequence[Tensor]) -> tuple[Tensor, ...]:
        return tuple(STAGES[self.stage](self.network, self.layer, *inputs))


def _examples(network: CompactNetwork) -> Iterator[tuple[str, int, list[Tensor]]]:
    """Each stage that the network has, with inputs of the right shapes."""

    def ints(*shape: int) -> Tensor:
        return torch.ones(shape, dtype=torch.int64)

    width, nodes = network.encoder.width, (_SENTENCES, _NODES)
    heads, pieces = attention_heads(width), (_SENTENCES, _WINDOWS, _PIECES)
    words, state = torch.zeros(*nodes, width), torch.zeros(_ROWS, 1, width)
    memory = [*(words.clone() for _ in range(4)), ints(*nodes).bool(), ints(*nodes, 3)]
    cache = [torch.zeros(_ROWS, heads, _CACHED, width // heads) for _ in range(2)]
    word, head, label, continues, times = (ints(_ROWS, 1) for _ in range(5))
    yield "encode", 0, [ints(*pieces), ints(*pieces), ints(*nodes, 2)]
    for layer, encoding in enumerate(network.encodings):
        yield "remember", layer, [words, ints(_SENTENCES), *[ints(*nodes, 2)] * bool(layer)]
        steps = word, head, label, continues.bool(), times
        yield "head", layer, [ints(_ROWS), *steps, *cache, *memory]
        yield "label", layer, [ints(_ROWS), word, state, head, *memory]
        if encoding.inventory.tags:
            yield "tag", layer, [state, label]
    if network.column_head:
        yield "columns", 0, [words, ints(*nodes, 3), ints(_ROWS)]
    if network.start_head:
        yield "starts", 0, [words]


def _graph(
    network: CompactNetwork, stage: str, layer: int, inputs: list[Tensor]
) -> tuple[bytes, list[str]]:
    free = [
        {axis: torch.export.Dim.DYNAMIC for axis, size in enumerate(each.shape) if size in _FREE}
        for each in inputs
    ]
    with _quiet(), torch.no_grad():
        program: Any = torch.onnx.export(
            _Stage(network, stage, layer).eval(),
            (inputs,),
            input_names=[f"input{number}" for number in range(len(inputs))],
            dynamic_shapes=(free,),
            opset_version=_OPSET,
            dynamo=True,
            optimize=False,
            verbose=False,
        )
        # As inputs, the weights are safe from being folded into the graph's constants.
        graph, weights = program.model.graph, []
        for name, _ in network.named_parameters(remove_duplicate=False):
            if (value := graph.initializers.pop(f"network.{name}", None)) is not None:
                value.const_value, value.name = None, name
                graph.inputs.append(value)
                weights.append(name)
        program.optimize()
    model = program.model_proto
    asked = int8.rewrite(model, weights)
    return model.SerializeToString(), asked


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter reports on much that no user can act on."""
    loggers = [logging.getLogger(name) for name in ("torch.onnx", "onnxscript", "onnx_ir")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
