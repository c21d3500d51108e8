"""The arrays that the buffer protocol cannot carry as they are."""

import importlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ortune._errors import Error, invalid_input

STRING = 8
# NumPy's and ml_dtypes' names, by the number of ONNX's type.
NAMES = {
    1: "float32", 2: "uint8", 3: "int8", 4: "uint16", 5: "int16", 6: "int32", 7: "int64", 9: "bool",
    10: "float16", 11: "float64", 12: "uint32", 13: "uint64", 14: "complex64", 15: "complex128",
    16: "bfloat16", 17: "float8_e4m3fn", 18: "float8_e4m3fnuz", 19: "float8_e5m2",
    20: "float8_e5m2fnuz", 24: "float8_e8m0fnu",
}  # fmt: skip
NUMBERS = {name: number for number, name in NAMES.items()}


def take_apart(value: object, writable: bool) -> tuple[int, tuple[int, ...], Any]:
    """The type, the shape, and the bytes or the strings."""
    array = np.asarray(value)
    is_text = array.dtype.kind in "USOT"
    usable = array.flags.carray and array.dtype.isnative and not is_text
    if writable and not (usable and array is value):
        raise invalid_input(
            "an output cannot be written in place",
            "it is not a dense, writable array of numbers",
            "make it with numpy.empty()",
        )
    if is_text:
        texts = [
            each.decode() if isinstance(each, bytes) else each for each in array.ravel().tolist()
        ]
        if all(isinstance(each, str) for each in texts):
            return STRING, array.shape, texts
    if array.dtype.name not in NUMBERS:
        raise invalid_input(
            "cannot use an array as a tensor",
            f"its type is `{array.dtype}`",
            "convert it to the type of the model's input with astype()",
        )
    dense = np.require(array, array.dtype.newbyteorder("="), ["C", "A"])
    return NUMBERS[array.dtype.name], array.shape, dense.reshape(-1).view(np.uint8)


def dtype_of(number: int) -> np.dtype[Any]:
    try:
        name = NAMES[number]
        found = getattr(np, name, None) or getattr(importlib.import_module("ml_dtypes"), name)
    except (KeyError, ImportError):
        raise Error(
            "unsupported",
            f"NumPy has no type for a tensor of ONNX's type {NAMES.get(number, number)}",
            "types of 8 and 16 bits need ml_dtypes, and narrower ones are not converted",
            "install ml_dtypes, or use `ortune run`",
        ) from None
    dtype: np.dtype[Any] = np.dtype(found)
    return dtype


def put_together(number: int, shape: list[int], content: Any) -> NDArray[Any]:
    if number == STRING:
        return np.array(content, dtype=object).reshape(shape)
    array: NDArray[Any] = content.view(dtype_of(number)).reshape(shape)
    return array
