"""The same code, given `onnxruntime` and `ortune.onnxruntime`."""

import logging
import os
import queue
import subprocess
import sys
import threading

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper
from onnx.helper import make_node as node

import ortune as package
import ortune.onnxruntime as ort
from support import graphs
from support.cli import BUILD
from support.graphs import FLOAT, value

X = graphs.normal(3, 2)
CPU_WITH_OPTIONS = ("CPUExecutionProvider", {"arena_extend_strategy": "kSameAsRequested"})
both = pytest.mark.parametrize("module", [onnxruntime, ort], ids=["theirs", "ours"])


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
    session = module.InferenceSession(model, options, providers=[CPU_WITH_OPTIONS])
    lists = session.get_inputs(), session.get_outputs(), session.get_overridable_initializers()
    meta = session.get_modelmeta()
    feed = {"x": X, "earlier": [X + 1], "words": np.array(["a", "é"])}
    return {
        "values": [[(each.name, each.type, each.shape) for each in values] for values in lists],
        "meta": {name: getattr(meta, name) for name in ort.ModelMetadata.__annotations__},
        "providers": session.get_providers(),
        "options": session.get_provider_options(),
        "path": session._model_path,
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
    session.set_providers([CPU_WITH_OPTIONS])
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
        (lambda m: ort.set_seed(1), "set_seed"),
        (lambda m: ort.InferenceSession(m).end_profiling(), "end_profiling"),
        (lambda m: ort.RunOptions().add_active_adapter(None), "add_active_adapter"),
        (lambda m: ort.RunOptions().add_run_config_entry("qnn.lora_config", "a"), "lora_config"),
        (lambda m: ort.InferenceSession(m, disabled_optimizers=[]), "disabled_optimizers"),
        (lambda m: ort.InferenceSession(m, onnxruntime.SessionOptions()), "SessionOptions"),
        (lambda m: ort.InferenceSession(m).run(None, {}, object()), "RunOptions"),
        (lambda m: setattr(ort.SessionOptions(), "enable_profiling", True), "enable_profiling"),
    ],
)
def test_what_is_not_supported_raises_by_name(dense, use, name):
    with pytest.raises(NotImplementedError, match=name):
        use(dense)


def test_without_fallback_a_provider_that_cannot_start_raises(dense):
    with pytest.raises(ort.capi.onnxruntime_pybind11_state.EPFail, match="could not start"):
        ort.InferenceSession(dense, providers=["QNNExecutionProvider"], enable_fallback=False)


@pytest.mark.parametrize(
    ("provider", "message"),
    [
        (("CUDAExecutionProvider", {"devise_id": 1}), "did you mean `device_id`"),
        (("CUDAExecutionProvider", {"use_tf32": "maybe"}), "true or false"),
        (("OpenVINOExecutionProvider", {"cache_dir": "a,precision=FP16"}), "cannot be told"),
        (("OpenVINOExecutionProvider", {"load_config": "{'CPU': {}}"}), "json.dumps"),
    ],
)
def test_a_wrong_option_is_an_error_and_the_session_goes_on(dense, provider, message):
    session = ort.InferenceSession(dense)
    with pytest.raises(ValueError, match=message):
        session.set_providers([provider])
    assert session.run(["y"], {"x": graphs.normal(1, 64)})[0].shape == (1, 256)


@both
def test_session_options(module, dense):
    options = module.SessionOptions()
    options.execution_mode = module.ExecutionMode.ORT_PARALLEL
    options.execution_order = module.ExecutionOrder.PRIORITY_BASED
    options.graph_optimization_level = module.GraphOptimizationLevel.ORT_ENABLE_LAYOUT
    options.enable_profiling = options.enable_mem_reuse = False
    options.add_free_dimension_override_by_name("batch", 3)
    assert not options.has_providers()
    options.add_provider("CPUExecutionProvider", {})
    assert options.has_providers()
    with pytest.raises(RuntimeError, match="absent"):
        options.get_session_config_entry("absent")
    session = module.InferenceSession(dense, options)
    assert session.get_inputs()[0].shape == [3, 64]
    feed = {"x": graphs.normal(3, 64)}
    expected = graphs.run_reference(dense, feed)["y"]
    np.testing.assert_allclose(session.run(["y"], feed)[0], expected, atol=1e-5)


@both
def test_errors_have_the_same_classes(module, dense, tmp_path):
    errors = module.capi.onnxruntime_pybind11_state
    with pytest.raises(errors.NoSuchFile):
        module.InferenceSession(tmp_path / "absent.onnx")
    (tmp_path / "broken.onnx").write_bytes(dense.read_bytes()[:1000])
    with pytest.raises(errors.InvalidProtobuf):
        module.InferenceSession(tmp_path / "broken.onnx")
    session, x = module.InferenceSession(dense), graphs.normal(1, 64)
    with pytest.raises(ValueError, match="missing"):
        session.run(None, {})
    for names, feed in [(["z"], {"x": x}), (None, {"x": np.float64(x)}), (None, {"x": x, "z": x})]:
        with pytest.raises(errors.InvalidArgument):
            session.run(names, feed)


@both
def test_run_options(module, dense):
    session, feed = module.InferenceSession(dense), {"x": graphs.normal(2, 64)}
    options = module.RunOptions()
    options.log_severity_level, options.logid = 4, "mine"
    options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    assert options.get_run_config_entry("memory.enable_memory_arena_shrinkage") == "cpu:0"
    with pytest.raises(RuntimeError, match="absent"):
        options.get_run_config_entry("absent")
    options.terminate = True
    with pytest.raises(module.capi.onnxruntime_pybind11_state.Fail, match="terminate flag"):
        session.run(None, feed, options)
    options.terminate = False
    np.testing.assert_equal(session.run(None, feed, options), session.run(None, feed))


def test_terminate_stops_a_call_between_batches_and_spares_the_others(dense):
    session, feed = ort.InferenceSession(dense), {"x": graphs.normal(8, 64)}
    (expected,) = session.run(["y"], feed)
    session._session = package.Session(dense, batch=1)  # As a plan may have it.
    options, spared = ort.RunOptions(), queue.Queue()

    def terminated_midway(task):
        options.terminate = True
        session.run_async(["y"], feed, lambda *answer: spared.put(answer), None)
        with pytest.raises(package.Error, match="cancelled") as stopped:
            task.run(feed, ())
        raise stopped.value

    with pytest.raises(RuntimeError, match="terminate flag"):
        session._call(terminated_midway, options)
    (outputs, _, error) = spared.get(timeout=60)
    assert not error
    np.testing.assert_allclose(outputs[0], expected, atol=1e-5)


@both
def test_terminate_from_another_thread(module, dense):
    session, feed = module.InferenceSession(dense), {"x": graphs.normal(512, 64)}
    options = module.RunOptions()
    threading.Timer(0.02, setattr, (options, "terminate", True)).start()
    with pytest.raises(module.capi.onnxruntime_pybind11_state.Fail, match="terminate flag"):
        any(session.run(None, feed, options) is None for _ in range(10**6))
    assert session.run(["y"], feed)[0].shape == (512, 256)


@both
def test_run_async(module, dense):
    options = module.SessionOptions()
    options.intra_op_num_threads = 2  # ONNX Runtime runs it on that pool.
    session, feed = module.InferenceSession(dense, options), {"x": graphs.normal(2, 64)}
    answers = queue.Queue()
    session.run_async(["y"], feed, lambda *answer: answers.put(answer), "mine")
    np.testing.assert_equal(answers.get(timeout=60), (session.run(["y"], feed), "mine", ""))
    session.run_async(["z"], feed, lambda *answer: answers.put(answer), "mine")
    outputs, _, error = answers.get(timeout=60)
    assert not outputs
    assert "z" in error


def test_the_logger_s_severity(request):
    logger = logging.getLogger("ortune")
    request.addfinalizer(lambda: logger.setLevel(logging.NOTSET))
    ort.set_default_logger_severity(3)
    ort.set_default_logger_verbosity(1)
    assert logger.level == logging.ERROR
    for module in (ort, onnxruntime):
        with pytest.raises(RuntimeError, match="severity"):
            module.set_default_logger_severity(5)


def test_the_version_is_the_runtime_s_and_needs_no_download(dense, tmp_path, monkeypatch):
    runtime = ort.InferenceSession(dense)._session.configuration["runtime"]
    assert runtime == f"cpu@{ort.__version__}"
    monkeypatch.setenv("ORTUNE_HOME", str(tmp_path / "empty"))
    assert runtime == f"cpu@{ort.get_version_string()}"
    assert not (tmp_path / "empty").exists()


def run_python(code):
    env = os.environ | {"PYTHONPATH": str(BUILD / "python")}
    return subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)


def test_install_takes_the_name_and_keeps_the_tools():
    result = run_python("""
import importlib.util, sys
import ortune.onnxruntime as ours
ours.install()
ours.install()
import onnxruntime
from onnxruntime import InferenceSession, __version__, datasets
from onnxruntime.capi._pybind_state import InvalidArgument
from onnxruntime.capi.onnxruntime_inference_collection import OrtValue

assert (InferenceSession, OrtValue) == (ours.InferenceSession, ours.OrtValue)
assert InvalidArgument is ours.capi.onnxruntime_pybind11_state.InvalidArgument
assert __version__ == ours.__version__ and importlib.util.find_spec("onnxruntime")
assert datasets is sys.modules["onnxruntime.datasets"]
assert InferenceSession(datasets.get_example("sigmoid.onnx")).get_inputs()[0].name == "x"
assert not any("pybind11_state.cpython" in str(module) for module in sys.modules.values())
""")
    assert result.returncode == 0, result.stderr


def test_install_comes_before_the_import():
    result = run_python("import onnxruntime, ortune.onnxruntime; ortune.onnxruntime.install()")
    assert "it is already imported" in result.stderr
