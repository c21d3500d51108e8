"""`import ortune.onnxruntime as ort` runs code for `InferenceSession` on the tuned plan."""

import enum
import functools
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np

import ortune
from ortune import _core
from ortune._options import Source

_CPU = "CPUExecutionProvider"
Providers = Sequence[str | tuple[str, Mapping[str, Any]]]


class UnsupportedError(ortune.Error, NotImplementedError, AttributeError):
    """A part of `onnxruntime` that this module lacks."""


class ProviderWarning(UserWarning):
    """A provider of the list was passed over."""


def _refuse(name: str) -> NoReturn:
    raise UnsupportedError(
        "unsupported",
        f"`{name}` is not supported",
        "ortune.onnxruntime has only what running a model needs",
        "see ortune.Session, or import onnxruntime itself for this",
    )


def __getattr__(name: str) -> NoReturn:
    _refuse(name)


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


@dataclass
class SessionOptions:
    """What is left at its default comes from the plan. Those for logs change nothing."""

    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    _entries: dict[str, str] = field(default_factory=dict)
    _dims: dict[str, int] = field(default_factory=dict)

    def __setattr__(self, name: str, value: object) -> None:
        if name not in self.__dataclass_fields__:
            _refuse(f"SessionOptions.{name}")
        if name == "execution_mode" and value != ExecutionMode.ORT_SEQUENTIAL:
            _refuse("ExecutionMode.ORT_PARALLEL")
        super().__setattr__(name, value)

    def __getattr__(self, name: str) -> NoReturn:
        _refuse(f"SessionOptions.{name}")

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return self._entries[key]

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self._dims[name] = size


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


def get_all_providers() -> list[str]:
    return list(_core.provider_names())


@functools.cache
def _ready() -> tuple[str, ...]:
    ready = {each["name"] for each in ortune.doctor()["providers"] if each["status"] == "ready"}
    return tuple(_ort_name(name) for name in sorted(ready - {"cpu"}))


def get_available_providers() -> list[str]:
    """Those that have run a model here."""
    return [*_ready(), _CPU]


def get_device() -> str:
    return "GPU" if {"CUDAExecutionProvider", "MIGraphXExecutionProvider"} & {*_ready()} else "CPU"


def _ort_name(provider: str) -> str:
    name = provider.partition(":")[0]
    return next((key for key, own in _core.provider_names().items() if own == name), name)


def _pass_over(provider: str, reason: str) -> None:
    warnings.warn(f"{provider} is not used: {reason}", ProviderWarning, stacklevel=4)


def _with_options(name: str, options: Iterable[tuple[str, object]]) -> str:
    pairs = [f"{key}={str(v).lower() if isinstance(v, bool) else v}" for key, v in options]
    return f"{name}:{','.join(pairs)}" if pairs else name


def _providers(
    listed: Providers, options: Sequence[Mapping[str, Any]] | None, entries: Mapping[str, str]
) -> list[str]:
    if options is not None and len(options) != len(listed):
        raise ValueError("`providers` and `provider_options` differ in length")
    names, chosen = _core.provider_names(), []
    for index, entry in enumerate(listed):
        name, own = (entry, options[index] if options else {}) if isinstance(entry, str) else entry
        if name not in names:
            _pass_over(name, "ortune does not know it")
            continue
        chosen.append((names[name], list(own.items())))
        if name == _CPU:  # It takes every node that is left.
            break
    if not chosen and (listed or entries):
        chosen.append(("cpu", []))
    for _, pairs in chosen:
        pairs += [(f"config.{key}", value) for key, value in entries.items()]
    if len(chosen) > 1 and chosen[-1][0] == "cpu":  # That goes without saying, also to a plan.
        chosen.pop()
    return [_with_options(name, pairs) for name, pairs in chosen]


def _settings(options: SessionOptions) -> dict[str, Any]:
    spinning = options._entries.get("session.intra_op.allow_spinning")
    levels = {0: "none", 1: "basic", 2: "extended"}
    return {
        "threads": options.intra_op_num_threads or None,
        "optimization": levels.get(int(options.graph_optimization_level)),
        "arena": None if options.enable_cpu_mem_arena else False,
        "memory_pattern": None if options.enable_mem_pattern else False,
        "spinning": None if spinning is None else spinning == "1",
        "dims": options._dims,
    }


def _gathered(name: str, kind: str, results: Mapping[str, Any]) -> Any:
    """Sequences and maps travel as several tensors."""
    if kind.startswith("optional("):
        present = any(key == name or key.startswith(f"{name}.") for key in results)
        return _gathered(name, kind[9:-1], results) if present else None
    if kind.startswith("map("):
        keys, values = results[f"{name}.keys"], results[f"{name}.values"]
        return dict(zip(keys.tolist(), values.tolist(), strict=True))
    if not kind.startswith("seq("):
        return results[name]
    items: list[Any] = []
    while (item := f"{name}.{len(items)}") in results or f"{item}.keys" in results:
        items.append(_gathered(item, kind[4:-1], results))
    return items


def _spread(feed: Mapping[str, Any], kinds: Mapping[str, str]) -> dict[str, Any]:
    """The reverse of `_gathered`. Lists take the type of their input, as in ONNX Runtime."""
    tensors: dict[str, Any] = {}
    for name, value in feed.items():
        kind = kinds.get(name, "").removeprefix("optional(")
        element = kind.rpartition("(")[2].rstrip(")")
        dtype = {"float": "float32", "double": "float64", "string": "object"}.get(element, element)
        if value is None:
            continue
        if kind.startswith("seq("):
            tensors |= {f"{name}.{index}": item for index, item in enumerate(value)}
        elif kind.startswith("map("):
            tensors[f"{name}.keys"] = np.array(list(value))
            tensors[f"{name}.values"] = np.array(list(value.values()), dtype)
        else:
            tensors[name] = np.array(value, dtype or None) if isinstance(value, list) else value
    return tensors


def _arguments(values: Iterable[Mapping[str, Any]]) -> list[NodeArg]:
    return [
        NodeArg(
            each["name"],
            each["onnx_type"] or "",
            (each["kind"] == "tensor" and each["shape"]) or [],
        )
        for each in values
    ]


class InferenceSession:
    """`providers` is an order of preference. `accuracy` and `plan` are ortune's own additions."""

    def __init__(
        self,
        path_or_bytes: Source,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **more: Any,
    ) -> None:
        for name in more.keys() - {"accuracy", "plan"}:
            _refuse(f"InferenceSession({name}=...)")
        if not isinstance(sess_options, SessionOptions | None):
            _refuse(f"{type(sess_options).__module__}.{type(sess_options).__name__}")
        self._options = options = sess_options or SessionOptions()
        entries = {k: v for k, v in options._entries.items() if not k.endswith(".allow_spinning")}
        chosen = _providers(providers or (), provider_options, entries)
        self._session = ortune.Session(
            path_or_bytes, providers=chosen, fallback=True, **_settings(options), **more
        )
        for each in self._session.configuration["passed_over"] if chosen else ():
            warnings.warn(
                f"{_ort_name(each['provider'])} is not used: {each['reason']}", ProviderWarning, 2
            )
        graph = self._session.graph
        self._inputs = {each["name"]: each["onnx_type"] or "" for each in graph["inputs"]}
        self._outputs = {each["name"]: each["onnx_type"] or "" for each in graph["outputs"]}
        kinds = (*self._inputs.values(), *self._outputs.values())
        self._only_tensors = all(kind.startswith("tensor(") for kind in kinds)

    def __getattr__(self, name: str) -> NoReturn:
        _refuse(f"InferenceSession.{name}")

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: None = None,
    ) -> list[Any]:
        if run_options is not None:
            _refuse("RunOptions")
        simple = self._only_tensors and type(input_feed) is dict
        for value in input_feed.values():
            if type(value) is not np.ndarray:
                simple = False
        if simple:
            results = self._session._core.run(input_feed, output_names or ())  # type: ignore[arg-type]
            return [*map(results.__getitem__, output_names or self._outputs)]
        results = self._session._core.run(_spread(input_feed, self._inputs), output_names or ())
        return [
            _gathered(name, self._outputs[name], results) for name in output_names or self._outputs
        ]

    def get_inputs(self) -> list[NodeArg]:
        return _arguments(each for each in self._session.graph["inputs"] if not each["has_default"])

    def get_overridable_initializers(self) -> list[NodeArg]:
        return _arguments(each for each in self._session.graph["inputs"] if each["has_default"])

    def get_outputs(self) -> list[NodeArg]:
        return _arguments(self._session.graph["outputs"])

    def get_providers(self) -> list[str]:
        names = [_ort_name(each) for each in self._session.configuration["providers"]]
        return names if _CPU in names else [*names, _CPU]

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_modelmeta(self) -> ModelMetadata:
        members = dict(self._session.graph["metadata"])
        if members["version"] is None:
            members["version"] = 2**63 - 1  # As ONNX Runtime has it.
        return ModelMetadata(custom_metadata_map=members.pop("properties"), **members)
