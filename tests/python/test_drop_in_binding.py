"""`IOBinding` and `OrtValue`: as ONNX Runtime's on the CPU, and on a stand-in for CUDA's driver."""

import ctypes
import gc
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto
from onnx.helper import make_node as node

import ortune.onnxruntime as ort
from ortune.onnxruntime import _cuda
from support import graphs
from support.cli import require
from support.graphs import value

X = graphs.normal(3, 2)
equal = np.testing.assert_equal


@pytest.fixture(params=[onnxruntime, ort], ids=["theirs", "ours"])
def module(request):
    return request.param


@pytest.fixture
def model(tmp_path):
    nodes = [node("Neg", ["x"], ["minus"]), node("Abs", ["x"], ["size"])]
    outputs = [value(name, ["n", 2]) for name in ("minus", "size")]
    return graphs.save(tmp_path / "m.onnx", nodes, [value("x", ["n", 2])], outputs)


def bound(module, model):
    session = module.InferenceSession(model)
    return session, session.io_binding()


def test_outputs_come_in_the_order_of_their_first_binding(module, model):
    session, binding = bound(module, model)
    binding.bind_cpu_input("x", X.T.copy().T)
    for name in ("size", "minus", "size"):
        binding.bind_output(name)
    binding.synchronize_inputs()
    session.run_with_iobinding(binding, module.RunOptions())
    binding.synchronize_outputs()
    equal(binding.copy_outputs_to_cpu(), [abs(X), -X])
    binding.clear_binding_outputs()
    binding.bind_output("minus")
    session.run_with_iobinding(binding)
    equal([each.numpy() for each in binding.get_outputs()], [-X])


def test_a_call_reads_its_input_anew_and_reuses_its_output_until_that_is_rebound(module, model):
    session, binding = bound(module, model)
    x = X.copy()
    binding.bind_cpu_input("x", x)
    binding.bind_output("minus")
    session.run_with_iobinding(binding)
    (first,), (copied,) = binding.get_outputs(), binding.copy_outputs_to_cpu()
    x += 1
    session.run_with_iobinding(binding)
    equal([first.numpy(), copied], [-x, -X])
    binding.bind_ortvalue_input("x", first)
    binding.bind_output("minus")
    session.run_with_iobinding(binding)
    equal([first.numpy(), *binding.copy_outputs_to_cpu()], [-x, x])


@pytest.mark.parametrize("kind", [np.float32, TensorProto.FLOAT])
@pytest.mark.parametrize("another", [False, True])
def test_buffers_by_address(module, model, kind, another):
    session, binding = bound(module, model)
    y = np.zeros_like(X)
    binding.bind_input("x", "cpu", 0, kind, X.shape, X.ctypes.data)
    binding.bind_output("minus", "cpu", 0, kind, list(y.shape), y.ctypes.data)
    if another:
        binding.bind_output("size")
    session.run_with_iobinding(binding)
    equal(y, -X)
    assert binding.get_outputs()[0].data_ptr() == y.ctypes.data
    binding.bind_output("minus", "cpu", 0, kind, [2, 2], y.ctypes.data)
    with pytest.raises(RuntimeError, match=r"minus|buffer"):
        session.run_with_iobinding(binding)


def test_one_buffer_as_input_and_output(module, model):
    session, binding = bound(module, model)
    state = module.OrtValue.ortvalue_from_numpy(X.copy())
    binding.bind_ortvalue_input("x", state)
    binding.bind_ortvalue_output("minus", state)
    for expected in (-X, X):
        session.run_with_iobinding(binding)
        equal(state.numpy(), expected)


def test_an_empty_input_needs_no_address(module, model):
    session, binding = bound(module, model)
    binding.bind_input("x", "cpu", 0, np.float32, [0, 2], 0)
    binding.bind_output("size")
    session.run_with_iobinding(binding)
    assert binding.get_outputs()[0].shape() == [0, 2]


@pytest.mark.parametrize(
    "mistake",
    [
        lambda s, b: b.bind_cpu_input("z", X),
        lambda s, b: b.bind_cpu_input("x", X.tolist()),
        lambda s, b: (b.bind_output("z"), s.run_with_iobinding(b)),
        lambda s, b: b.bind_output("size", "cpu", 0, np.float32, [3, 2], 0),
        lambda s, b: (b.clear_binding_outputs(), s.run_with_iobinding(b)),
        lambda s, b: (b.clear_binding_inputs(), s.run_with_iobinding(b)),
        lambda s, b: (b.bind_cpu_input("x", np.float64(X)), s.run_with_iobinding(b)),
    ],
)
def test_mistakes_raise_runtime_errors(module, model, mistake):
    session, binding = bound(module, model)
    binding.bind_cpu_input("x", X)
    binding.bind_output("minus")
    with pytest.raises(RuntimeError):
        mistake(session, binding)


def test_mistakes_raise_value_errors(module, model):
    _, binding = bound(module, model)
    with pytest.raises(ValueError, match="element_type"):
        binding.bind_output("size", buffer_ptr=X.ctypes.data)
    with pytest.raises(ValueError, match="session"):
        module.InferenceSession(model).run_with_iobinding(binding)


def described(tensor):
    kinds = tensor.is_tensor(), tensor.is_sparse_tensor(), tensor.is_tensor_sequence()
    types = tensor.data_type(), tensor.element_type(), tensor.tensor_size_in_bytes()
    return tensor.shape(), tensor.device_name(), tensor.has_value(), kinds, types


@pytest.mark.parametrize(
    "make",
    [
        lambda of: of.ortvalue_from_numpy(X),
        lambda of: of.ortvalue_from_numpy(np.array(True)),
        lambda of: of.ortvalue_from_numpy(np.float64(X), "cpu", 0),
        lambda of: of.ortvalue_from_shape_and_type([2, 0], np.int64),
        lambda of: of.ortvalue_from_shape_and_type([4], TensorProto.FLOAT8E4M3FN),
        lambda of: of.ortvalue_from_numpy_with_onnx_type(np.uint16([1]), TensorProto.BFLOAT16),
        lambda of: of.from_dlpack(np.float16(X)),
    ],
)
def test_a_value_describes_itself(make):
    assert described(make(ort.OrtValue)) == described(make(onnxruntime.OrtValue))


def test_a_value_shares_its_array(module, model):
    x = X.copy()
    tensor = module.OrtValue.ortvalue_from_numpy(x)
    assert tensor.data_ptr() == x.ctypes.data == np.from_dlpack(tensor).ctypes.data
    tensor.update_inplace(X + 1)
    equal([x, np.asarray(tensor)], [X + 1, X + 1])
    with pytest.raises(RuntimeError, match="size"):
        tensor.update_inplace(X[:1])
    session = module.InferenceSession(model)
    equal(session.run(["minus"], {"x": tensor}), [-x])
    equal([each.numpy() for each in session.run_with_ort_values(None, {"x": tensor})], [-x, abs(x)])


@pytest.fixture(scope="module")
def driver_file(tmp_path_factory):
    library = tmp_path_factory.mktemp("driver") / "driver.so"
    source = Path(__file__).with_name("cuda_driver.c")
    subprocess.run([require("cc"), "-shared", "-fPIC", "-o", library, source], check=True)
    return library


@pytest.fixture
def use_driver(monkeypatch):
    def forget():
        gc.collect()
        _cuda._driver.cache_clear()
        _cuda._context.cache_clear()

    forget()
    yield lambda file: monkeypatch.setattr(_cuda, "_DRIVER", str(file))
    forget()


@pytest.fixture
def counter(use_driver, driver_file):
    """Puts the stand-in in place, and reads its counters."""
    use_driver(driver_file)

    def read(name):
        return ctypes.c_int.in_dll(_cuda._driver(), name).value

    yield read
    assert read("contexts_pushed") == 0


def on_cuda(array):
    return ort.OrtValue.ortvalue_from_numpy(array, "cuda", 0)


def test_cuda_addresses_are_copied_for_each_call(model, counter):
    session, binding = bound(ort, model)
    x, y = on_cuda(X), ort.OrtValue.ortvalue_from_shape_and_type(X.shape, np.float32, "cuda")
    binding.bind_input("x", "cuda", 0, np.float32, X.shape, x.data_ptr())
    binding.bind_output("minus", "cuda", 0, np.float32, X.shape, y.data_ptr())
    binding.bind_output("size", "cuda")
    waits = counter("device_waits")
    binding.synchronize_inputs()
    assert counter("device_waits") == waits + 1
    for given in (X, X + 1):
        x.update_inplace(given)
        session.run_with_iobinding(binding)
        size = binding.get_outputs()[1]
        assert size.device_name() == "cuda"
        assert size.data_ptr() >= 2**62
        equal([y.numpy(), size.numpy()], [-given, abs(given)])
    assert counter("live_blocks") == 3
    del x, y, size, binding
    assert counter("live_blocks") == 0


def test_a_value_on_a_device_needs_no_driver_until_its_address_does(model, use_driver, tmp_path):
    use_driver(tmp_path / "absent.so")
    session, binding = bound(ort, model)
    x = on_cuda(X)
    binding.bind_ortvalue_input("x", x)
    binding.bind_output("minus", "dml")
    x.numpy()[:] = 0
    session.run_with_iobinding(binding)
    equal(binding.copy_outputs_to_cpu(), [-X])
    with pytest.raises(RuntimeError, match="NVIDIA's driver"):
        x.data_ptr()
    with pytest.raises(NotImplementedError, match="an address on dml"):
        binding.get_outputs()[0].data_ptr()
    with pytest.raises(NotImplementedError, match="an address on cann"):
        binding.bind_input("x", "cann", 0, np.float32, X.shape, 4096)


@pytest.mark.parametrize(("device", "rows", "error"), [(0, 4, "VALUE"), (1, 3, "DEVICE")])
def test_a_wrong_cuda_buffer_raises(model, counter, device, rows, error):
    session, binding = bound(ort, model)
    x = on_cuda(X)
    binding.bind_input("x", "cuda", device, np.float32, [rows, 2], x.data_ptr())
    binding.bind_output("minus")
    with pytest.raises(RuntimeError, match=f"CUDA_ERROR_INVALID_{error}"):
        session.run_with_iobinding(binding)


def test_a_cuda_tensor_of_another_library(model, counter):
    x = on_cuda(X)
    memory = {"data": (x.data_ptr(), False), "typestr": "<f4", "shape": X.shape, "strides": None}
    tensor = SimpleNamespace(__dlpack_device__=lambda: (2, 0), __cuda_array_interface__=memory)
    equal(ort.InferenceSession(model).run(["minus"], {"x": ort.OrtValue.from_dlpack(tensor)}), [-X])
    memory["strides"] = (4, 12)
    with pytest.raises(ValueError, match="contiguous"):
        ort.OrtValue.from_dlpack(tensor)
