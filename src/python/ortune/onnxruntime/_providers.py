"""Provider lists and options, between the forms of ONNX Runtime's Python package and ortune's."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ortune import _core
from ortune.onnxruntime._errors import invalid, warn

CPU = "CPUExecutionProvider"
Providers = Sequence[str | tuple[str, Mapping[str, Any]]]
Options = dict[str, str]

_NO_LIMIT = str(2**64 - 1)
_FLAGS = {"true": "1", "false": "0"}
_NEXT_OPTION = re.compile(r",(?=[\w.\- ]+=)", re.ASCII)
# These ignore keys that they do not know, so programs give them those of other providers.
_LENIENT = {"directml", "qnn", "webgpu", "xnnpack"}
# These report their defaults too.
_REPORTING = {"cann", "cuda", "migraphx", "tensorrt", "tensorrt-rtx"}
# Keys that change no answer, and that the C API cannot pass on or no longer has.
_WITHOUT_EFFECT = {
    "cuda": r"gpu_external_(alloc|free|empty_cache)",
    "migraphx": r"migraphx_(save|load)_(compiled_model|compiled_path|model_name|model_path)",
    "onednn": r"num_of_threads",
}
_COREML_FLAGS = {
    "COREML_FLAG_USE_CPU_AND_GPU": {"MLComputeUnits": "CPUAndGPU"},
    "COREML_FLAG_USE_CPU_ONLY": {"MLComputeUnits": "CPUOnly"},
    "COREML_FLAG_ONLY_ALLOW_STATIC_INPUT_SHAPES": {"RequireStaticInputShapes": "1"},
    "COREML_FLAG_CREATE_MLPROGRAM": {"ModelFormat": "MLProgram"},
}


def ort_name(provider: str) -> str:
    name = provider.partition(":")[0]
    return next((key for key, own in _core.provider_names().items() if own == name), name)


def _for_coreml(options: Options) -> None:
    flags = options.pop("flags", "")
    for flag, meaning in _COREML_FLAGS.items():
        if flag in flags:
            options |= meaning


def _for_openvino(options: Options) -> None:
    if device := options.pop("device_id", ""):
        options["device_type"] = device
    if older := re.fullmatch(r"([\w.]+)_(FP16|FP32)", options.get("device_type", "")):
        options["device_type"], options["precision"] = older.groups()
    if text := options.get("load_config"):
        try:  # Releases before 1.23 took a file.
            config = json.loads(text if text.lstrip().startswith("{") else Path(text).read_text())
        except (OSError, ValueError) as error:
            hint = "give JSON text, as json.dumps() makes it, or the path of a JSON file"
            raise invalid("cannot read OpenVINO's `load_config`", str(error), hint) from None
        # In ortune's form, `,NAME=` would start another option.
        options["load_config"] = json.dumps(config).replace("=", "\\u003d")


def _for_tensorrt(options: Options) -> None:
    """Two options are relative to the cache's folder, which ortune would put into its store."""
    if "trt_engine_cache_path" in options:
        return
    if _spelled(options.get("trt_dump_ep_context_model", "")) == "1":
        options["trt_engine_cache_path"] = "."
    elif table := options.get("trt_int8_calibration_table_name"):
        options["trt_int8_calibration_table_name"] = str(Path(table).absolute())


def _for_tensorrt_rtx(options: Options) -> None:
    if older := options.pop("nv_cuda_graph_enable", ""):
        options["enable_cuda_graph"] = older


_TRANSLATIONS: dict[str, Callable[[Options], None]] = {
    "coreml": _for_coreml,
    "openvino": _for_openvino,
    "tensorrt": _for_tensorrt,
    "tensorrt-rtx": _for_tensorrt_rtx,
}


def _spelled(value: str) -> str:
    return _FLAGS.get(value.lower(), value)


def _translated(name: str, given: Mapping[str, Any]) -> Options:
    options = {str(key): str(value) for key, value in given.items() if value is not None}
    options = {key: value for key, value in options.items() if value not in ("", _NO_LIMIT)}
    if name in _TRANSLATIONS:
        _TRANSLATIONS[name](options)
    rows, kept = _core.provider_options(name), {}
    for key, value in options.items():
        if key in rows:
            # A plan is used only if it sets every option given here, so restating a default, as
            # most programs do for CUDA, would lose it.
            restated = _spelled(value) == _spelled(rows[key][1])
            if not (restated and (name == "cuda" or key == "device_id")):
                kept[key] = value
        elif key.startswith(("raw.", "config.")):
            kept[key] = value
        elif name in _LENIENT:
            warn(f"ortune does not know `{key}` of {ort_name(name)}, and passes it on unchecked")
            kept[f"raw.{key}"] = _spelled(value)
        elif name in _WITHOUT_EFFECT and re.fullmatch(_WITHOUT_EFFECT[name], key):
            if _spelled(value) != "0":
                warn(f"`{key}` of {ort_name(name)} is not used: the C API has no such option")
        elif name != "cpu":  # ONNX Runtime reads no option for the CPU.
            kept[key] = value  # The library rejects it, and names the nearest.
    return kept


def _written(name: str, options: Options) -> str:
    for key, value in options.items():
        if _NEXT_OPTION.search(value):
            cause = f"`{value}` cannot be told from the options around it"
            raise invalid(f"`{key}` is not valid", cause, "keep `,NAME=` out of a value")
    pairs = ",".join(f"{key}={value}" for key, value in options.items())
    return f"{name}:{pairs}" if pairs else name


def chosen(
    listed: Providers, options: Sequence[Mapping[str, Any]] | None, entries: Mapping[str, str]
) -> list[str]:
    """The providers as `ortune.Session` takes them. Each carries the session's `entries`."""
    if isinstance(listed, str):
        raise invalid("cannot read `providers`", "one name was given", "put it into a list")
    if options is not None and len(options) != len(listed):
        cause = "`providers` and `provider_options` differ in length"
        raise invalid("cannot read `provider_options`", cause, "give a dictionary for each")
    names = {theirs.lower(): own for theirs, own in _core.provider_names().items()}
    found: dict[str, Options] = {}
    for index, entry in enumerate(listed):
        theirs, own = (
            (entry, options[index] if options else {}) if isinstance(entry, str) else entry
        )
        name = names.get(theirs.lower())
        if name is None:
            warn(f"{theirs} is not used: ortune does not know it")
        elif name in found:
            warn(f"{theirs} is listed twice, and only the first is used")
        else:
            found[name] = _translated(name, own)
        if name == "cpu":  # It takes every node that is left.
            break
    if len(found) > 1:  # That goes without saying, also to a plan.
        found.pop("cpu", None)
    if not found and (listed or entries):
        found["cpu"] = {}
    config = {f"config.{key}": value for key, value in entries.items()}
    return [_written(name, own | config) for name, own in found.items()]


def reported(provider: str) -> Options:
    """The options of a provider in ortune's form, as `get_provider_options` spells them."""
    name, _, text = provider.partition(":")
    if name == "cpu":
        return {}
    rows = _core.provider_options(name)
    # The result may come back through `set_providers`, so every release must know these keys.
    options = {key: value for key, (_, value, since) in rows.items() if value and since == "1.20"}
    options = options if name in _REPORTING else {}
    for pair in _NEXT_OPTION.split(text) if text else ():
        key, _, value = pair.partition("=")
        if not key.startswith("config."):
            options[key] = value
    if "user_compute_stream" in options:
        options["has_user_compute_stream"] = "1"
    return {key: _spelled(value) for key, value in options.items()}
