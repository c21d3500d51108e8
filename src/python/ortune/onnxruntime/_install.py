"""Makes `import onnxruntime` give this package."""

import importlib.machinery
import importlib.util
import sys

import ortune


def install() -> None:
    """Call it before importing any library that imports `onnxruntime`.

    If ONNX Runtime's package is installed, its tools in Python, such as `onnxruntime.transformers`,
    can still be imported. They then use this package's sessions.
    """
    package = sys.modules["ortune.onnxruntime"]
    if present := sys.modules.get("onnxruntime"):
        if getattr(present, "InferenceSession", None) is package.InferenceSession:
            return
        raise ortune.Error(
            "unsupported",
            "cannot take the place of `onnxruntime`",
            "it is already imported, and the modules that imported it would go on using it",
            "call ortune.onnxruntime.install() before the other imports",
        )
    theirs = importlib.util.find_spec("onnxruntime")
    spec = importlib.machinery.ModuleSpec("onnxruntime", None, origin=package.__file__)
    spec.submodule_search_locations = [
        *package.__path__,
        *((theirs and theirs.submodule_search_locations) or ()),
    ]
    # A module of its own name, because `from onnxruntime import X` looks for `{__name__}.X`.
    alias = importlib.util.module_from_spec(spec)
    vars(alias).update(__file__=package.__file__, __getattr__=lambda name: getattr(package, name))
    vars(alias).update({name: getattr(package, name) for name in package.__all__})
    sys.modules["onnxruntime"] = alias
