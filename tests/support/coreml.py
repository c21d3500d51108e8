"""What ONNX Runtime would give to CoreML, by its own optimiser and its own list of operators."""

from pathlib import Path

import onnx
import onnxruntime
from onnx import TensorProto
from onnxruntime.tools.mobile_helpers import usability_checker

OPERATORS = Path(usability_checker.__file__).with_name("coreml_supported_mlprogram_ops.md")
USUAL_TYPES = {TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.INT64}
UNLISTED = {"BatchNormalization", "Gather", "Pad"}  # They have builders all the same.
OF_ANY_TYPE = {"And", "Cast", "GatherND", "Tile", "Where"}
TRIVIAL = {"Cast", "Identity", "Reshape", "Squeeze", "Tile", "Transpose", "Unsqueeze"}


def as_providers_see_it(path, **sizes):
    """The model after the optimisations that come before partitioning."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(path.with_name("basic.onnx"))
    options.log_severity_level = 4
    for name, size in sizes.items():
        options.add_free_dimension_override_by_name(name, size)
    onnxruntime.InferenceSession(str(path), options)
    return onnx.load(options.optimized_model_filepath)


class Builders:
    """The published list, with the types and constants that it says nothing of."""

    def __init__(self, graph):
        self.listed = usability_checker._SupportedOpsChecker(OPERATORS)
        values = [*graph.input, *graph.value_info, *graph.output]
        self.types = {each.name: each.type.tensor_type.elem_type for each in values}
        self.types |= {each.name: each.data_type for each in graph.initializer}
        self.constants = {each.name for each in graph.initializer}

    def is_op_supported(self, node):
        if node.op_type == "Gemm" and not self.constants.issuperset(node.input[1:]):
            return False
        listed = node.op_type in UNLISTED or self.listed.is_op_supported(node)
        return listed and (node.op_type in OF_ANY_TYPE or self.types[node.input[0]] in USUAL_TYPES)


def partitions(path, optimise=True, **sizes):
    """The number of CoreML's partitions, and the operators that stay on the CPU.

    A graph in float16 cannot be optimised here, since the CPU provider would take it apart.
    """
    model = as_providers_see_it(path, **sizes) if optimise else onnx.load(path)
    graph = onnx.shape_inference.infer_shapes(model).graph
    found = usability_checker.check_partitioning(graph, Builders(graph), True, max_rank=5)
    taken = {node.output[0] for group in found.supported_groups for node in group}
    working = [g for g in found.supported_groups if any(n.op_type not in TRIVIAL for n in g)]
    return len(working), {node.op_type for node in graph.node if node.output[0] not in taken}
