"""Copies to and from a program's own CUDA memory, through NVIDIA's driver.

The driver's primary context is the one that the CUDA runtime, and so PyTorch, uses.
"""

import ctypes
import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p
from typing import Any

from numpy.typing import NDArray

from ortune.onnxruntime._errors import EPFail

_DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
_RELAXED_CAPTURE = 2


@functools.cache
def _driver() -> ctypes.CDLL:
    try:
        return ctypes.CDLL(_DRIVER)
    except OSError as error:
        hint = "install NVIDIA's driver, or bind memory on the CPU"
        raise EPFail("provider", "cannot reach CUDA memory", str(error), hint) from None


def _call(name: str, *arguments: object) -> None:
    if status := getattr(_driver(), name)(*arguments):
        text = ctypes.c_char_p()
        _driver().cuGetErrorName(status, byref(text))
        raise EPFail(
            "provider",
            "cannot reach CUDA memory",
            f"{name} gave {(text.value or b'error %d' % status).decode()}",
            "check the address, the shape and the device's index, and that memory is free",
        )


@functools.cache
def _context(index: int) -> c_void_p:
    device, context = c_int(), c_void_p()
    _call("cuInit", 0)
    _call("cuDeviceGet", byref(device), index)
    _call("cuDevicePrimaryCtxRetain", byref(context), device)
    return context


@contextmanager
def _on(index: int) -> Iterator[None]:
    """Leaves the thread as it was, and does not disturb a graph that another thread captures."""
    _call("cuCtxPushCurrent_v2", _context(index))
    mode = c_int(_RELAXED_CAPTURE)
    _driver().cuThreadExchangeStreamCaptureMode(byref(mode))
    try:
        yield
    finally:
        _driver().cuThreadExchangeStreamCaptureMode(byref(mode))
        _driver().cuCtxPopCurrent_v2(byref(c_void_p()))


def allocate(index: int, size: int) -> tuple[int, Callable[[], None]]:
    """Returns the address, and the function that frees it."""
    address = c_uint64()
    with _on(index):
        _call("cuMemAlloc_v2", byref(address), c_size_t(max(size, 1)))

    def free() -> None:
        with _on(index):
            _call("cuMemFree_v2", address)

    return address.value, free


def download(index: int, address: int, into: NDArray[Any]) -> None:
    """Waits for the default stream. `into` is contiguous."""
    if into.size:
        with _on(index):
            host = c_void_p(into.ctypes.data)
            _call("cuMemcpyDtoH_v2", host, c_uint64(address), c_size_t(into.nbytes))


def upload(index: int, address: int, array: NDArray[Any]) -> None:
    """Every stream sees the data once this returns. `array` is contiguous."""
    if array.size:
        with _on(index):
            host = c_void_p(array.ctypes.data)
            _call("cuMemcpyHtoD_v2", c_uint64(address), host, c_size_t(array.nbytes))
            _call("cuStreamSynchronize", None)


def wait(index: int, stream: int | None = None) -> None:
    """For one stream, or else for all of the device's."""
    with _on(index):
        if stream is None:
            _call("cuCtxSynchronize")
        else:
            _call("cuStreamSynchronize", c_void_p(stream))
