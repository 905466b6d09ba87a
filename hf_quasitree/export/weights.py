"""Saving an ONNX graph, with its weights in float32 or int8."""

from __future__ import annotations

import hashlib
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.external_data_helper import set_external_data
from onnxruntime.quantization import quantize_dynamic

WEIGHTS = "weights"
_LARGE_BYTES = 2**20
_FEW_WEIGHTS = 4096


def save_graph(model: onnx.ModelProto, path: Path, *, int8: bool) -> None:
    """A large table goes to a file of its own, which graphs can share, and of which only the rows in use are read."""
    if int8:
        _quantise_tables(model.graph)
        model = _quantise_products(model)
    for tensor in model.graph.initializer:
        if len(content := tensor.raw_data) >= _LARGE_BYTES:
            location = f"{WEIGHTS}/{hashlib.sha256(content).hexdigest()[:16]}.bin"
            (path.parent / WEIGHTS).mkdir(exist_ok=True)
            (path.parent / location).write_bytes(content)
            set_external_data(tensor, location, offset=0, length=len(content))
            tensor.ClearField("raw_data")
    onnx.save(model, path)


def _quantise_tables(graph: onnx.GraphProto) -> None:
    """With a scale for each column. ONNX Runtime's quantiser has one for the whole table, too coarse for ours."""
    tables = _large_matrices(graph)
    for node in graph.node:
        tables = {name: each for name, each in tables.items() if name not in node.input or node.op_type == "Gather"}
    for name, tensor in tables.items():
        table = numpy_helper.to_array(tensor)
        scales = np.maximum(np.abs(table).max(axis=0) / 127, np.finfo(np.float32).tiny)
        tensor.CopyFrom(numpy_helper.from_array((table / scales).round().astype(np.int8), name))
        graph.initializer.append(numpy_helper.from_array(scales, f"{name}.scales"))
    nodes, unscaled = [], {}
    for node in graph.node:
        nodes.append(node)
        result, table_name = node.output[0], None
        if node.op_type == "Gather" and node.input[0] in tables:
            node.output[0], table_name = f"{result}.int8", node.input[0]
            nodes.append(helper.make_node("Cast", node.output, [f"{result}.unscaled"], to=onnx.TensorProto.FLOAT))
            unscaled[result] = table_name
        elif node.op_type == "MatMul" and node.input[1] in unscaled:  # A sum of rows, which is less to scale.
            table_name = unscaled[node.input[1]]
            node.input[1], node.output[0] = f"{node.input[1]}.unscaled", f"{result}.unscaled"
        if table_name:
            nodes.append(helper.make_node("Mul", [f"{result}.unscaled", f"{table_name}.scales"], [result]))
    read = {name for node in nodes for name in node.input} | {output.name for output in graph.output}
    nodes = [node for node in nodes if node.op_type != "Mul" or node.output[0] in read]
    graph.ClearField("node")
    graph.node.extend(nodes)
    graph.ClearField("value_info")  # It still says that the tables are floats.


def _quantise_products(model: onnx.ModelProto) -> onnx.ModelProto:
    """The weights get 7 bits, since with 8 the sums overflow on processors that lack VNNI."""
    large = _large_matrices(model.graph)
    products = [node for node in model.graph.node if node.op_type in ("Gemm", "MatMul")]
    small = [node.name for node in products if node.input[1] not in large]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        excluded = [*small, *(f"{name}_MatMul" for name in small)]  # The quantiser's name for a Gemm's product.
        quantize_dynamic(model, path, ["MatMul"], per_channel=True, reduce_range=True, nodes_to_exclude=excluded)
        return onnx.load(path)


def _large_matrices(graph: onnx.GraphProto) -> dict[str, onnx.TensorProto]:
    floats = (tensor for tensor in graph.initializer if tensor.data_type == onnx.TensorProto.FLOAT)
    return {tensor.name: tensor for tensor in floats if len(tensor.dims) == 2 and np.prod(tensor.dims) > _FEW_WEIGHTS}
