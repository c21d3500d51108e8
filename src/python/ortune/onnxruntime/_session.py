"""`InferenceSession`, over `ortune.Session`."""

import os
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn, TypeVar

import numpy as np

import ortune
from ortune import _core
from ortune._options import Source
from ortune.onnxruntime import _providers
from ortune.onnxruntime._binding import IOBinding
from ortune.onnxruntime._errors import Fail, invalid, refuse, renamed, warn
from ortune.onnxruntime._options import RunOptions, SessionOptions
from ortune.onnxruntime._providers import CPU, Providers, ort_name
from ortune.onnxruntime._values import OrtValue

T = TypeVar("T")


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
        if isinstance(value, OrtValue):
            tensors[name] = value._read()
        elif kind.startswith("seq("):
            tensors |= {f"{name}.{index}": item for index, item in enumerate(value)}
        elif kind.startswith("map("):
            tensors[f"{name}.keys"] = np.array(list(value))
            tensors[f"{name}.values"] = np.array(list(value.values()), dtype)
        else:
            tensors[name] = np.array(value, dtype or None) if isinstance(value, list) else value
    return tensors


def _argument(value: Mapping[str, Any], dims: Mapping[str, int]) -> NodeArg:
    shape = (value["kind"] == "tensor" and value["shape"]) or []
    return NodeArg(value["name"], value["onnx_type"] or "", [dims.get(n, n) for n in shape])


class InferenceSession:
    """`providers` is an order of preference. `accuracy`, `plan` and `runtime` are ortune's own."""

    def __init__(
        self,
        path_or_bytes: Source,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **more: Any,
    ) -> None:
        self._fallback = bool(int(more.pop("enable_fallback", True)))
        for name in more.keys() - {"accuracy", "plan", "runtime"}:
            refuse(f"InferenceSession({name}=...)")
        if not isinstance(sess_options, SessionOptions | None):
            refuse(f"{type(sess_options).__module__}.{type(sess_options).__name__}")
        self._source, self._more = path_or_bytes, more
        # Optimum reads this.
        self._model_path = None if isinstance(path_or_bytes, bytes) else os.fspath(path_or_bytes)
        self._options = sess_options or SessionOptions()
        self.set_providers(providers, provider_options)
        graph = self._session.graph
        self._inputs = {each["name"]: each["onnx_type"] or "" for each in graph["inputs"]}
        self._outputs = {each["name"]: each["onnx_type"] or "" for each in graph["outputs"]}
        kinds = (*self._inputs.values(), *self._outputs.values())
        self._only_tensors = all(kind.startswith("tensor(") for kind in kinds)

    def __getattr__(self, name: str) -> NoReturn:
        refuse(f"InferenceSession.{name}")

    def set_providers(
        self,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        """Loads the model again. If that fails, the session stays as it was."""
        if not providers:
            providers, provider_options = self._options._providers, None
        chosen = _providers.chosen(providers, provider_options, self._options._other_entries())
        settings = self._options._settings()
        try:
            self._session = ortune.Session(
                self._source, providers=chosen, fallback=self._fallback, **settings, **self._more
            )
        except ortune.Error as error:
            raise renamed(error) from None
        # Made once, because decoding loops ask for the names at every step.
        graph, dims = self._session.graph, settings["dims"]
        self._required = [_argument(v, dims) for v in graph["inputs"] if not v["has_default"]]
        self._overridable = [_argument(v, dims) for v in graph["inputs"] if v["has_default"]]
        self._results = [_argument(value, dims) for value in graph["outputs"]]
        used = self._session.configuration["providers"]
        self._providers = {ort_name(each): _providers.reported(each) for each in used}
        self._providers.setdefault(CPU, {})
        for each in self._session.configuration["passed_over"] if chosen else ():
            warn(f"{ort_name(each['provider'])} is not used: {each['reason']}")

    def disable_fallback(self) -> None:
        """For `set_providers`. A call that fails never moves to another provider."""
        self._fallback = False

    def enable_fallback(self) -> None:
        self._fallback = True

    def _call(self, work: Callable[[_core.Task], T], run_options: RunOptions | None) -> T:
        if run_options is not None and not isinstance(run_options, RunOptions):
            refuse(f"{type(run_options).__module__}.{type(run_options).__name__} as RunOptions")
        session = self._session
        while True:
            try:
                if run_options is None:
                    return work(session._core)
                with run_options._watching(session._caller.context):
                    return work(session._core)
            except Fail:
                raise
            except ortune.Error as error:
                if error.code != "cancelled":
                    raise renamed(error) from None
            time.sleep(0.001)  # Another call was terminated, and will resume the session.

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        simple = self._only_tensors and type(input_feed) is dict
        for value in input_feed.values():
            if type(value) is not np.ndarray:
                simple = False
        if simple and run_options is None:  # The usual call pays for nothing else.
            try:
                results = self._session._core.run(input_feed, output_names or ())  # type: ignore[arg-type]
                return [*map(results.__getitem__, output_names or self._outputs)]
            except ortune.Error as error:
                if error.code != "cancelled":
                    raise renamed(error) from None
        feed = _spread(input_feed, self._inputs)
        results = self._call(lambda task: task.run(feed, output_names or ()), run_options)
        return [
            _gathered(name, self._outputs[name], results) for name in output_names or self._outputs
        ]

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        for name in output_names or self._outputs:
            self._require_tensor(name, output=True)
        return [*map(OrtValue._holding, self.run(output_names, input_dict_ort_values, run_options))]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Another thread calls `callback(outputs, user_data, error)`. Success has no `error`."""
        feed = dict(input_feed)

        def work() -> None:
            try:
                outputs, error = self.run(output_names, feed, run_options), ""
            except Exception as failure:
                outputs, error = [], str(failure)
            callback(outputs, user_data, error)

        threading.Thread(target=work, name="ortune").start()

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        if iobinding._session is not self:
            cause = "it was made for another session"
            raise invalid("cannot run the binding", cause, "make it with io_binding() of this one")
        iobinding._run(run_options)

    def _require_tensor(self, name: str, *, output: bool) -> None:
        role, kinds = ("output", self._outputs) if output else ("input", self._inputs)
        if name not in kinds:
            cause = f"its {role}s are {', '.join(f'`{each}`' for each in kinds)}"
            raise invalid(f"the model has no {role} `{name}`", cause, "use one of those names")
        if not kinds[name].startswith("tensor("):
            refuse(f"an OrtValue of {kinds[name]}", "it holds only a tensor", "use run()")

    def get_inputs(self) -> list[NodeArg]:
        return list(self._required)

    def get_overridable_initializers(self) -> list[NodeArg]:
        return list(self._overridable)

    def get_outputs(self) -> list[NodeArg]:
        return list(self._results)

    def get_providers(self) -> list[str]:
        return list(self._providers)

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {name: dict(options) for name, options in self._providers.items()}

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_modelmeta(self) -> ModelMetadata:
        members = dict(self._session.graph["metadata"])
        if members["version"] is None:
            members["version"] = 2**63 - 1  # As ONNX Runtime has it.
        return ModelMetadata(custom_metadata_map=members.pop("properties"), **members)
