"""`IOBinding`. Whatever is bound in CUDA memory is copied through the host for each call."""

import itertools
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from numpy.typing import NDArray

from ortune.onnxruntime import _cuda
from ortune.onnxruntime._errors import invalid, refuse
from ortune.onnxruntime._options import RunOptions
from ortune.onnxruntime._values import HOST, Device, OrtValue

if TYPE_CHECKING:
    from ortune.onnxruntime._session import InferenceSession

# Where the providers that have memory of their own keep a model's inputs.
_DEVICE_KINDS = {
    "CANNExecutionProvider": "cann",
    "CUDAExecutionProvider": "cuda",
    "DmlExecutionProvider": "dml",
    "MIGraphXExecutionProvider": "gpu",
    "NvTensorRTRTXExecutionProvider": "cuda",
    "TensorrtExecutionProvider": "cuda",
    "WebGpuExecutionProvider": "webgpu",
}


def _overlap(arrays: Iterable[NDArray[Any]]) -> bool:
    spans = sorted((each.ctypes.data, each.nbytes) for each in arrays if each.size)
    return any(start + size > after for (start, size), (after, _) in itertools.pairwise(spans))


def _cuda_devices(values: Iterable[OrtValue]) -> set[int]:
    return {value._device.number for value in values if value._array is None}


class IOBinding:
    def __init__(self, session: "InferenceSession") -> None:
        self._session = session
        self._inputs: dict[str, OrtValue] = {}
        self._outputs: dict[str, OrtValue | None] = {}  # In the order of their first binding.
        self._allocated: dict[str, Device] = {}  # The outputs that were given no memory.

    def __getattr__(self, name: str) -> NoReturn:
        refuse(f"IOBinding.{name}")

    def _placement(self) -> tuple[Device, int]:
        """The session's device, and the address of the stream that it was given, or 0."""
        name = self._session.get_providers()[0]
        options = self._session.get_provider_options()[name]
        if name not in _DEVICE_KINDS:
            return HOST, 0
        device = Device(_DEVICE_KINDS[name], int(options.get("device_id", 0)))
        return device, int(options.get("user_compute_stream", 0))

    def bind_cpu_input(self, name: str, arr_on_cpu: NDArray[Any]) -> None:
        self.bind_ortvalue_input(name, OrtValue.ortvalue_from_numpy(arr_on_cpu))

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: Any,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        device = Device.named(device_type, device_id)
        self.bind_ortvalue_input(name, OrtValue._at(buffer_ptr, element_type, shape, device))

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        """Each call reads the value. As in ONNX Runtime, a GPU's session copies host memory now."""
        self._session._require_tensor(name, output=False)
        if _checked(ortvalue)._device == HOST and self._placement()[0] != HOST:
            ortvalue = OrtValue._holding(ortvalue._read().copy())
        self._inputs[name] = ortvalue

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        device = Device.named(device_type, device_id)
        if buffer_ptr is None:
            self._session._require_tensor(name, output=True)
            self._outputs[name], self._allocated[name] = None, device
        elif element_type is None or shape is None:
            cause = "a buffer needs its `element_type` and `shape`"
            raise invalid(f"cannot bind `{name}`", cause, "give both, or leave out `buffer_ptr`")
        else:
            self.bind_ortvalue_output(name, OrtValue._at(buffer_ptr, element_type, shape, device))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._session._require_tensor(name, output=True)
        self._outputs[name] = _checked(ortvalue)
        self._allocated.pop(name, None)

    def synchronize_inputs(self) -> None:
        """Waits for every stream that may be using the bound CUDA memory."""
        outputs = filter(None, self._outputs.values())
        for number in _cuda_devices([*self._inputs.values(), *outputs]):
            _cuda.wait(number)

    def synchronize_outputs(self) -> None:
        """Does nothing, since a call returns only once its outputs are written."""

    def get_outputs(self) -> list[OrtValue]:
        values = [value for value in self._outputs.values() if value is not None]
        if len(values) < len(self._outputs):
            cause = "the session has not run since they were bound"
            raise invalid("the outputs have no values", cause, "call run_with_iobinding() first")
        return values

    def copy_outputs_to_cpu(self) -> list[NDArray[Any]]:
        return [value._read().copy() for value in self.get_outputs()]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._outputs.clear()
        self._allocated.clear()

    def _run(self, run_options: RunOptions | None) -> None:
        if not self._outputs:
            raise invalid("cannot run the binding", "no output is bound", "call bind_output()")
        device, stream = self._placement()
        if stream:  # The caller expects the call to come after its work there.
            _cuda.wait(device.number, stream)
        feed = {name: value._read() for name, value in self._inputs.items()}
        buffers = {
            name: value._array
            for name, value in self._outputs.items()
            if value is not None and value._array is not None and name not in self._allocated
        }
        direct = len(buffers) == len(self._outputs) and all(
            b.flags.carray for b in buffers.values()
        )
        if direct and not _overlap([*feed.values(), *buffers.values()]):
            self._session._call(lambda task: task.run_into(feed, buffers), run_options)
        else:
            names = list(self._outputs)
            self._store(self._session._call(lambda task: task.run(feed, names), run_options))

    def _store(self, results: dict[str, NDArray[Any]]) -> None:
        for name, value in self._outputs.items():
            result = results[name]
            if value is not None and name not in self._allocated and not value._takes(result):
                raise invalid(
                    f"the buffer for `{name}` does not fit",
                    f"it is {value._dtype} {value.shape()}, and the model gives "
                    f"{result.dtype} {list(result.shape)}",
                    "bind it again with that type and shape, or with no buffer",
                )
        for name, value in self._outputs.items():
            # As in ONNX Runtime, the next call writes into the values that the last one made.
            if value is not None and value._takes(results[name]):
                value._write(results[name])
            else:
                self._outputs[name] = OrtValue._holding(results[name], self._allocated[name])


def _checked(value: object) -> OrtValue:
    if not isinstance(value, OrtValue):
        cause = f"it is a `{type(value).__module__}.{type(value).__name__}`"
        raise invalid("cannot bind the value", cause, "give an OrtValue of ortune.onnxruntime")
    return value
