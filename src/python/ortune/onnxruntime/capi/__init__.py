"""The paths by which programs import ONNX Runtime's exceptions and classes.

After `install()` these modules are loaded under a second name, so they must define nothing.
"""

from . import _pybind_state, onnxruntime_inference_collection, onnxruntime_pybind11_state

__all__ = ["_pybind_state", "onnxruntime_inference_collection", "onnxruntime_pybind11_state"]
