"""Rewrites an exported graph: large products in int8, and every weight taken from outside."""

from collections.abc import Collection, Iterator

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from constrained_dpsg.models.exported.graphs import AS_INT8, AS_SCALES

PLACEHOLDER_DOMAIN = "dpsg"  # of the nodes that stand for a large linear layer
_CONSTANTS = {
    "int8.last_axis": np.array([-1]),
    "int8.tiny": np.float32(1e-30),
    "int8.signed.step": np.float32(1 / 127),
    "int8.signed.zero": np.uint8(128),
    "int8.positive.step": np.float32(1 / 255),
    "int8.positive.zero": np.uint8(0),
}


def rewrite(model: onnx.ModelProto, weights: Collection[str]) -> list[str]:
    """`weights` names the inputs that are weights. Returns what the graph now asks for."""
    graph = model.graph
    shapes = {
        x.name: [size.dim_value for size in x.type.tensor_type.shape.dim]
        for x in graph.input
        if x.name in weights
    }
    wanted = {name: (TensorProto.FLOAT, shape) for name, shape in shapes.items()}
    for name, shape in shapes.items():
        wanted[name + AS_INT8] = TensorProto.INT8, shape[::-1]
        wanted[name + AS_SCALES] = TensorProto.FLOAT, shape[:1]
    nodes, used = _needed(list(_with_int8_products(graph)), [x.name for x in graph.output])
    inputs = [x for x in graph.input if x.name in used and x.name not in weights]
    constants = [numpy_helper.from_array(np.asarray(v), name) for name, v in _CONSTANTS.items()]
    initializers = [x for x in (*graph.initializer, *constants) if x.name in used]
    asked = [name for name in wanted if name in used]
    for name in asked:
        tensor = TensorProto(name=name, data_type=wanted[name][0], dims=wanted[name][1])
        tensor.data_location = TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value="weights")
        initializers.append(tensor)
    for described in (*nodes, *inputs, *graph.output, *initializers):
        described.ClearField("metadata_props")  # stack traces, with the exporting computer's paths
    graph.CopyFrom(helper.make_graph(nodes, "stage", inputs, graph.output, initializers))
    for opset in model.opset_import:
        if opset.domain == PLACEHOLDER_DOMAIN:
            opset.domain = "com.microsoft"
    return asked


def _with_int8_products(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    """Each row of activations has its own scale, so that no sentence bears on another."""
    rectified = {node.output[0]: node.input[0] for node in graph.node if node.op_type == "Relu"}
    quantised, make = set(), helper.make_node
    for node in graph.node:
        if node.domain != PLACEHOLDER_DOMAIN:
            yield node
            continue
        (x, weight), (y,) = node.input, node.output
        # Unsigned bytes saturate at 0, which does a ReLU's work and gains a bit.
        source, kind = (rectified[x], "positive") if x in rectified else (x, "signed")
        step, zero = f"int8.{kind}.step", f"int8.{kind}.zero"
        if x not in quantised:
            quantised.add(x)
            if kind == "signed":
                yield make("Abs", [x], [f"{x}.abs"])
            sizes = f"{x}.abs" if kind == "signed" else source
            yield make("ReduceMax", [sizes, "int8.last_axis"], [f"{x}.max"])
            yield make("Max", [f"{x}.max", "int8.tiny"], [f"{x}.range"])
            yield make("Reciprocal", [f"{x}.range"], [f"{x}.factor"])
            yield make("Mul", [source, f"{x}.factor"], [f"{x}.unit"])
            yield make("QuantizeLinear", [f"{x}.unit", step, zero], [f"{x}.bytes"])
        factors = [f"{x}.bytes", weight + AS_INT8, step, weight + AS_SCALES, zero]
        yield make("MatMulIntegerToFloat", factors, [f"{y}.unit_product"], domain="com.microsoft")
        yield make("Mul", [f"{y}.unit_product", f"{x}.range"], [y])


def _needed(
    nodes: list[onnx.NodeProto], outputs: list[str]
) -> tuple[list[onnx.NodeProto], set[str]]:
    """The nodes that the outputs depend on, and every value that those read."""
    kept, used = [], set(outputs)
    for node in reversed(nodes):
        if used.intersection(node.output):
            kept.append(node)
            used.update(node.input)
    return kept[::-1], used
