"""`OrtValue`: a tensor in host memory, or in CUDA memory."""

import math
import weakref
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

from ortune._arrays import NUMBERS, STRING, dtype_of
from ortune.onnxruntime import _cuda
from ortune.onnxruntime._errors import invalid, refuse

_DEVICES = ("cpu", "cuda", "cann", "dml", "gpu", "npu", "webgpu")
_TYPE_NAMES = {"float32": "float", "float64": "double", "object": "string"}
_DLPACK_CPU = 1


class Device(NamedTuple):
    kind: str = "cpu"
    number: int = 0

    @classmethod
    def named(cls, kind: str, number: int) -> Self:
        if kind not in _DEVICES:
            cause = f"the types are {', '.join(_DEVICES)}"
            raise invalid(f"there is no device type `{kind}`", cause, "give the index separately")
        return cls(kind, 0 if kind == "cpu" else number)


HOST = Device()


def _dtype(element_type: Any) -> np.dtype[Any]:
    """Takes NumPy's types and ONNX's numbers. A buffer cannot hold strings."""
    number = element_type if isinstance(element_type, int) else None
    number = NUMBERS.get(np.dtype(element_type).name) if number is None else number
    if number is None or number == STRING:
        hint = "give a NumPy type of numbers, or the number of an ONNX type"
        raise invalid("cannot make a tensor", f"its type is `{element_type}`", hint)
    return dtype_of(number)


def _shape(sizes: Sequence[int]) -> tuple[int, ...]:
    if not all(isinstance(size, int | np.integer) and size >= 0 for size in sizes):
        hint = "give a size of 0 or more for each axis"
        raise invalid("cannot make a tensor", f"its shape is {list(sizes)}", hint)
    return tuple(map(int, sizes))


def _refuse_address(device: Device) -> NoReturn:
    refuse(
        f"an address on {device.kind}",
        "ortune can copy from the memory of the CPU and of CUDA only",
        "use OrtValue.ortvalue_from_numpy() and numpy(), or memory on the CPU",
    )


class OrtValue:
    """Sessions take host memory, so a value "on" a device stays there until its address is needed.

    It has either an `_array`, or an `_address` in CUDA memory.
    """

    def __init__(self, dtype: np.dtype[Any], shape: tuple[int, ...], device: Device) -> None:
        self._dtype, self._shape, self._device = dtype, shape, device
        self._array: NDArray[Any] | None = None
        self._address = 0
        self._owner: object = None

    def __getattr__(self, name: str) -> NoReturn:
        refuse(f"OrtValue.{name}")

    @classmethod
    def _holding(cls, array: NDArray[Any], device: Device = HOST) -> Self:
        value = cls(array.dtype, array.shape, device)
        value._array = array
        return value

    @classmethod
    def _at(cls, address: int, element_type: Any, shape: Sequence[int], device: Device) -> Self:
        """Over memory that the caller keeps alive."""
        dtype, sizes = _dtype(element_type), _shape(shape)
        size = math.prod(sizes) * dtype.itemsize
        if size == 0:  # Its address may be anything.
            return cls._holding(np.empty(sizes, dtype), device)
        if not isinstance(address, int | np.integer) or not 0 < address < 2**64:
            raise invalid("cannot bind a buffer", f"its address is {address!r}", "give data_ptr()")
        if device == HOST:
            memory = {
                "version": 3,
                "typestr": "|u1",
                "shape": (size,),
                "data": (int(address), False),
            }
            content = np.asarray(SimpleNamespace(__array_interface__=memory))
            return cls._holding(content.view(dtype).reshape(sizes))
        if device.kind != "cuda":
            _refuse_address(device)
        value = cls(dtype, sizes, device)
        value._address = int(address)
        return value

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: NDArray[Any], /, device_type: str = "cpu", device_id: int = 0
    ) -> Self:
        """On the CPU it shares a contiguous array's memory."""
        if not isinstance(numpy_obj, np.ndarray):
            cause = f"it is a `{type(numpy_obj).__name__}`"
            raise invalid("cannot make a tensor", cause, "give a NumPy array")
        device = Device.named(device_type, device_id)
        array = np.require(numpy_obj, _dtype(numpy_obj.dtype), ["C", "A", "E"])
        return cls._holding(array if device == HOST else array.copy(), device)

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(
        cls, data: NDArray[Any], /, onnx_element_type: int
    ) -> Self:
        """Reads the array's bytes as that type."""
        dtype = _dtype(onnx_element_type)
        if dtype.itemsize != data.itemsize:
            cause = f"`{data.dtype}` and `{dtype}` differ in size"
            raise invalid("cannot make a tensor", cause, "give an array of a type of that size")
        return cls.ortvalue_from_numpy(data.view(dtype))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls, shape: Sequence[int], element_type: Any, device_type: str = "cpu", device_id: int = 0
    ) -> Self:
        array = np.zeros(_shape(shape), _dtype(element_type))
        return cls._holding(array, Device.named(device_type, device_id))

    @classmethod
    def from_dlpack(cls, data: Any, /) -> Self:
        """Shares the memory of a contiguous tensor on the CPU or on CUDA."""
        if not hasattr(data, "__dlpack_device__"):
            refuse("a DLPack capsule", "its device is not known", "give the tensor itself")
        kind, number = data.__dlpack_device__()
        if kind == _DLPACK_CPU:
            array = np.from_dlpack(data)
            value, dense = cls._holding(array), array.flags.c_contiguous
        elif memory := getattr(data, "__cuda_array_interface__", None):
            device = Device("cuda", number)
            value = cls._at(memory["data"][0], memory["typestr"], memory["shape"], device)
            value._owner, dense = data, memory.get("strides") is None
        else:
            _refuse_address(Device(f"DLPack's device {int(kind)}"))
        if not dense:
            raise invalid("cannot share a tensor", "it is not contiguous", "give a contiguous copy")
        return value

    def _read(self) -> NDArray[Any]:
        """The value's own array, if it has one."""
        if self._array is not None:
            return self._array
        array = np.empty(self._shape, self._dtype)
        _cuda.download(self._device.number, self._address, array)
        return array

    def _takes(self, array: NDArray[Any]) -> bool:
        return array.dtype == self._dtype and array.shape == self._shape

    def _write(self, array: NDArray[Any]) -> None:
        if self._array is not None:
            np.copyto(self._array, array)
        else:
            _cuda.upload(self._device.number, self._address, np.ascontiguousarray(array))

    def data_ptr(self) -> int:
        if self._array is None:
            return self._address
        if self._device == HOST:
            return self._array.ctypes.data
        if self._device.kind != "cuda" or self._dtype.hasobject:
            _refuse_address(self._device)
        address, free = _cuda.allocate(self._device.number, self._array.nbytes)
        weakref.finalize(self, free).atexit = False
        _cuda.upload(self._device.number, address, self._array)
        self._address, self._array = address, None
        return address

    def numpy(self) -> NDArray[Any]:
        """Shares the value's memory if that is on the CPU."""
        array = self._read()
        return array.copy() if self._device != HOST and array is self._array else array

    def update_inplace(self, data: "NDArray[Any] | OrtValue") -> None:
        array = data._read() if isinstance(data, OrtValue) else np.asarray(data)
        if array.dtype != self._dtype or array.size != math.prod(self._shape):
            cause = f"it is {self._dtype} {self.shape()}, not {array.dtype} {list(array.shape)}"
            raise invalid("cannot update the value", cause, "give the same type and size")
        self._write(array.reshape(self._shape))

    def device_name(self) -> str:
        return self._device.kind

    def shape(self) -> list[int]:
        return list(self._shape)

    def data_type(self) -> str:
        name = self._dtype.name
        return f"tensor({_TYPE_NAMES.get(name, name.replace('_', ''))})"

    def element_type(self) -> int:
        return NUMBERS.get(self._dtype.name, STRING)

    def tensor_size_in_bytes(self) -> int:
        return math.prod(self._shape) * self._dtype.itemsize

    def has_value(self) -> bool:
        return True

    def is_tensor(self) -> bool:
        return True

    def is_sparse_tensor(self) -> bool:
        return False

    def is_tensor_sequence(self) -> bool:
        return False

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.numpy(), dtype) if copy else np.asarray(self.numpy(), dtype)

    def __dlpack__(self, **options: Any) -> Any:
        return self._exported().__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self._exported().__dlpack_device__()

    def _exported(self) -> NDArray[Any]:
        if self._device != HOST:
            refuse("DLPack of a value on a device", hint="bind your own tensor's data_ptr()")
        return self._read()
