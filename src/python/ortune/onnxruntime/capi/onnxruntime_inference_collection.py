from ortune.onnxruntime._binding import IOBinding
from ortune.onnxruntime._session import InferenceSession
from ortune.onnxruntime._values import OrtValue

__all__ = ["IOBinding", "InferenceSession", "OrtValue"]
