"""`SessionOptions` and `RunOptions`. What cannot change an answer may be accepted and ignored."""

import enum
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NoReturn

from ortune import _core
from ortune.onnxruntime._errors import Fail, missing_entry, refuse

# These must keep their defaults.
_UNSUPPORTED = {"enable_profiling", "optimized_model_filepath", "use_deterministic_compute"}
# These concern only speed or memory. ortune numbers its captured graphs itself.
_IGNORED_RUN_ENTRIES = {
    "disable_synchronize_execution_providers",
    "gpu_graph_id",
    "memory.enable_memory_arena_shrinkage",
    "qnn.htp_perf_mode",
    "qnn.htp_perf_mode_post_run",
    "qnn.perf_mode",
    "qnn.rpc_control_latency",
}


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


@dataclass
class SessionOptions:
    """What is left at its default comes from the plan."""

    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_mem_reuse: bool = True
    use_per_session_threads: bool = True
    profile_file_prefix: str = "onnxruntime_profile_"
    enable_profiling: bool = False
    optimized_model_filepath: str = ""
    use_deterministic_compute: bool = False
    _entries: dict[str, str] = field(default_factory=dict)
    _dims: dict[str, int] = field(default_factory=dict)
    _providers: list[tuple[str, Mapping[str, Any]]] = field(default_factory=list)

    def __setattr__(self, name: str, value: object) -> None:
        if name not in self.__dataclass_fields__ or (name in _UNSUPPORTED and value):
            refuse(f"SessionOptions.{name}")
        super().__setattr__(name, value)

    def __getattr__(self, name: str) -> NoReturn:
        refuse(f"SessionOptions.{name}")

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        if key not in self._entries:
            raise missing_entry(key)
        return self._entries[key]

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self._dims[name] = size

    def add_provider(self, provider_name: str, provider_options: Mapping[str, Any]) -> None:
        self._providers.append((provider_name, dict(provider_options)))

    def has_providers(self) -> bool:
        return bool(self._providers)

    def _settings(self) -> dict[str, Any]:
        """As `ortune.Session` takes them."""
        spinning = self._entries.get("session.intra_op.allow_spinning")
        levels = {0: "none", 1: "basic", 2: "extended", 3: "extended"}
        return {
            "threads": self.intra_op_num_threads or None,
            "optimization": levels.get(int(self.graph_optimization_level)),
            "arena": None if self.enable_cpu_mem_arena else False,
            "memory_pattern": None if self.enable_mem_pattern else False,
            "spinning": None if spinning is None else spinning == "1",
            "dims": dict(self._dims),
        }

    def _other_entries(self) -> dict[str, str]:
        return {k: v for k, v in self._entries.items() if not k.endswith(".allow_spinning")}


class RunOptions:
    """`terminate` stops a call between the batches of its plan, or else fails it as it ends."""

    __slots__ = (
        "_entries",
        "_lock",
        "_running",
        "_terminate",
        "log_severity_level",
        "log_verbosity_level",
        "logid",
        "only_execute_path_to_fetches",
    )

    def __init__(self) -> None:
        self.log_severity_level = -1
        self.log_verbosity_level = 0
        self.logid = ""
        self.only_execute_path_to_fetches = False
        self._entries: dict[str, str] = {}
        self._terminate = False
        self._lock = threading.RLock()  # A signal handler may set `terminate`.
        self._running: dict[threading.Event, _core.Context] = {}

    def __getattr__(self, name: str) -> NoReturn:
        refuse(f"RunOptions.{name}")

    @property
    def terminate(self) -> bool:
        return self._terminate

    @terminate.setter
    def terminate(self, value: bool) -> None:
        with self._lock:
            self._terminate = bool(value)
            for stopped, context in self._running.items() if value else ():
                stopped.set()
                context.cancel()

    def add_run_config_entry(self, key: str, value: str) -> None:
        if key not in _IGNORED_RUN_ENTRIES:
            refuse(key, "a call's entries do not reach the runtime, and this may change the answer")
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        if key not in self._entries:
            raise missing_entry(key)
        return self._entries[key]

    @contextmanager
    def _watching(self, context: _core.Context) -> Iterator[None]:
        """Cancelling a context stops every call on its session. The others must try again."""
        stopped = threading.Event()
        try:
            with self._lock:
                self._running[stopped] = context
            if self._terminate:
                raise _terminated()
            yield
        finally:
            with self._lock:
                self._running.pop(stopped, None)
            if stopped.is_set():
                context.resume()
                raise _terminated() from None


def _terminated() -> Fail:
    # Programs look for ONNX Runtime's words, "terminate flag".
    cause = "the terminate flag of its RunOptions is set"
    return Fail("cancelled", "the call was stopped", cause, "set `terminate` to False to run again")
