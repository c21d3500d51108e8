"""ortune's Python API, with a plan tuned at `close` or else with the provider's recipe."""

import functools
from typing import Any

import numpy as np

import ortune
import tower
from accelerator.child import Contestant, Job, Run, Settings
from accelerator.workloads import TRIAL, Row, calls_of, pool_of

TASKS = {"embed": "embed", "chess": "tensors", "whisper": "transcribe"}
TUNED_TEXTS = 2048  # Of each row.
TUNED_POSITIONS = 512


class Ortune(Contestant):
    """`job.options` has the `runtime`, and a `budget` and `plan` file or else what to `load`."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.version = f"ortune {ortune.__version__} on {job.options['runtime']}"
        self.model = self.folder / "model"
        self.common: dict[str, Any] = {"runtime": job.options["runtime"]}
        if job.workload == "whisper":
            self.common |= {"language": "en", "greedy": True, "vad": "none"}
        self.configuration: dict[str, Any] = {}
        self.loaded = functools.lru_cache(maxsize=1)(self.load)
        if "load" in job.options:
            self.loaded(1 if job.workload == "whisper" else 0)  # The rewritten graph is cached.

    def tuning_options(self, rows: list[Row]) -> dict[str, Any]:
        if self.job.workload == "embed":
            drawn = [calls_of(row, self.folder, TRIAL)[0][:TUNED_TEXTS] for row in rows]
            texts = [text for each in drawn for text in each]
            return {
                "texts": texts + pool_of("embed", self.folder, True)[: max(0, 128 - len(texts))]
            }
        pool = pool_of(self.job.workload, self.folder, True)
        if self.job.workload == "whisper":
            return {"audio": pool}
        # An engine waits for each batch.
        largest = max(row.size for row in rows)
        return {"calls": {tower.INPUT: pool[:TUNED_POSITIONS]}, "goal": "latency", "batch": largest}

    def tune(self, rows: list[Row]) -> Any:
        if "load" in self.job.options:
            return None
        options: dict[str, Any] = self.common | self.tuning_options(rows)
        options |= {"task": TASKS[self.job.workload], "providers": [self.job.provider]}
        options |= {"budget": self.job.options["budget"], "output": self.job.options["plan"]}
        return ortune.tune(self.model, accuracy="close", plan="none", save=False, **options)

    def load(self, clips: int) -> Run:
        options: dict[str, Any] = self.common | {"accuracy": "close"}
        if "load" in self.job.options:
            options |= {"plan": "none", "providers": [self.job.provider]} | self.job.options["load"]
        else:
            options["plan"] = self.job.options["plan"]
        if self.job.workload == "embed":
            embedder = ortune.Embedder(self.model, **options)
            self.configuration = embedder.configuration
            return lambda texts: embedder.embed_with_stats(texts)[0]
        if self.job.workload == "whisper":
            transcriber = ortune.Transcriber(self.model, clips=clips, **options)
            self.configuration = transcriber.configuration
            return lambda audio: [each.text for each in transcriber.transcribe_all(audio)]
        session = ortune.Session(self.model, **options)
        self.configuration = session.configuration

        def evaluate(planes: Any) -> Any:
            outputs = session.run({tower.INPUT: np.asarray(planes)})
            return outputs[tower.POLICY], outputs[tower.VALUE]

        return evaluate

    def settings(self, row: Row) -> Settings:
        clips = row.size if row.workload == "whisper" else 0
        form = "not tuned" if "load" in self.job.options else "tuned"
        return {form: {"": functools.partial(self.loaded, clips)}}

    def describe(self, _row: Row) -> str:
        providers = self.configuration["providers"]
        if providers[0].partition(":")[0] != self.job.provider:
            raise RuntimeError(f"ortune ran on {providers}")
        rewrites = self.configuration["rewrites"] or "no rewrites"
        return f"{rewrites} on `{' '.join(providers)}`"


enter = Ortune
