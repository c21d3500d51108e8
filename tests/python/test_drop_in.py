"""The same code, given `onnxruntime` and `ortune.onnxruntime`."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper
from onnx.helper import make_node as node

import ortune.onnxruntime as ort
from support import graphs
from support.graphs import FLOAT, value

X = graphs.normal(3, 2)


@pytest.fixture
def model(tmp_path):
    """Has a weight that may be overridden, metadata, and every kind of value."""
    floats = helper.make_tensor_type_proto(FLOAT, [])
    scores = helper.make_sequence_type_proto(helper.make_map_type_proto(TensorProto.STRING, floats))
    nodes = [
        node("Mul", ["x", "scale"], ["y"]),
        node("ZipMap", ["y"], ["scores"], domain="ai.onnx.ml", classlabels_strings=["no", "yes"]),
        node("SequenceInsert", ["earlier", "y"], ["history"]),
        node("Identity", ["words"], ["echo"]),
    ]
    inputs = [
        value("x", ["batch", 2]),
        value("scale", [2]),
        helper.make_tensor_sequence_value_info("earlier", FLOAT, None),
        value("words", [None], TensorProto.STRING),
    ]
    outputs = [
        value("y", ["batch", 2]),
        helper.make_value_info("scores", scores),
        helper.make_tensor_sequence_value_info("history", FLOAT, None),
        value("echo", [None], TensorProto.STRING),
    ]
    path = graphs.save(tmp_path / "m.onnx", nodes, inputs, outputs, {"scale": graphs.normal(2)})
    proto = onnx.load(path)
    proto.producer_name, proto.domain, proto.doc_string = "tests", "org.example", "about it"
    helper.set_model_props(proto, {"names": "{0: 'é'}"})
    onnx.save(proto, path)
    return path


def described(module, model):
    options = module.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = module.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    session = module.InferenceSession(model, options, providers=[("CPUExecutionProvider", {})])
    lists = session.get_inputs(), session.get_outputs(), session.get_overridable_initializers()
    meta = session.get_modelmeta()
    feed = {"x": X, "earlier": [X + 1], "words": np.array(["a", "é"])}
    return {
        "values": [[(each.name, each.type, each.shape) for each in values] for values in lists],
        "meta": {name: getattr(meta, name) for name in ort.ModelMetadata.__annotations__},
        "providers": session.get_providers(),
        "all": session.run(None, feed),
        "some": session.run(["echo", "y"], feed | {"x": X.tolist(), "scale": X[0]}),
    }


@pytest.mark.parametrize("source", [str, lambda path: path, lambda path: path.read_bytes()])
def test_a_session_behaves_as_onnxruntime_s(model, source):
    np.testing.assert_equal(described(ort, source(model)), described(onnxruntime, source(model)))


def test_it_runs_on_the_tuned_plan(ortune, dense):
    plan = ortune.json("tune", dense, "--budget", "3s", "--no-arena")["plan"]
    session = ort.InferenceSession(dense, providers=ort.get_available_providers())
    assert session._session.configuration["plan"] == plan
    feed = {"x": graphs.normal(5, session.get_inputs()[0].shape[1])}
    expected = graphs.run_reference(dense, feed)
    for name, array in zip(reversed(expected), session.run([*expected][::-1], feed), strict=True):
        np.testing.assert_allclose(array, expected[name], atol=1e-5)


@pytest.mark.parametrize(
    ("first", "warning"),
    [
        (
            ("CUDAExecutionProvider", {"device_id": 0, "use_tf32": False}),
            "CUDAExecutionProvider is not used: .",
        ),
        ("OtherExecutionProvider", "does not know it"),
    ],
)
def test_a_provider_that_is_passed_over_warns(dense, first, warning):
    with pytest.warns(ort.ProviderWarning, match=warning):
        session = ort.InferenceSession(dense, providers=[first, "CPUExecutionProvider"])
    assert session.get_providers() == ["CPUExecutionProvider"]


@pytest.mark.parametrize(
    ("use", "name"),
    [
        (lambda m: ort.OrtValue, "OrtValue"),
        (lambda m: ort.InferenceSession(m).io_binding(), "io_binding"),
        (lambda m: ort.InferenceSession(m, disabled_optimizers=[]), "disabled_optimizers"),
        (lambda m: ort.InferenceSession(m, onnxruntime.SessionOptions()), "SessionOptions"),
        (lambda m: ort.InferenceSession(m).run(None, {}, object()), "RunOptions"),
        (lambda m: setattr(ort.SessionOptions(), "enable_profiling", True), "enable_profiling"),
    ],
)
def test_what_is_not_supported_raises_by_name(dense, use, name):
    with pytest.raises(NotImplementedError, match=name):
        use(dense)
