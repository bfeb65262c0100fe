"""Tiny ONNX files, made on the spot."""

from onnx import TensorProto, helper, save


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
