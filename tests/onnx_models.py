"""Tiny ONNX files, made on the spot."""

import numpy as np
from onnx import TensorProto, helper, load, numpy_helper, save


def flattener(path, shape, kind=TensorProto.FLOAT, through="Identity"):
    """A model whose vector is its own input, which shows what it was given."""
    nodes = [
        helper.make_node("Cast", ["x"], ["f"], to=TensorProto.FLOAT),
        helper.make_node(through, ["f"], ["g"]),
        helper.make_node("Flatten", ["g"], ["y"]),
    ]
    ends = (
        helper.make_tensor_value_info("x", kind, shape),
        helper.make_tensor_value_info("y", TensorProto.FLOAT, None),
    )
    graph = helper.make_graph(nodes, "flat", [ends[0]], [ends[1]])
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), path)
    return path


def with_weights_apart(path, seed):
    """A linear model of 32 px, whose weights are in `weights/all.bin` beside it."""
    weights = np.random.default_rng(seed).normal(size=(3 * 32 * 32, 8)).astype(np.float32)
    model = load(flattener(path, [1, 3, 32, 32]))
    model.graph.initializer.append(numpy_helper.from_array(weights, "w"))
    model.graph.node.append(helper.make_node("MatMul", ["y", "w"], ["z"]))
    model.graph.output[0].name = "z"
    (path.parent / "weights").mkdir(exist_ok=True)
    (path.parent / "weights/all.bin").unlink(missing_ok=True)
    save(model, path, save_as_external_data=True, location="weights/all.bin")
    return path
