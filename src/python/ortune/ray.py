"""Ray Data stages that embed a column, or detect in it. They need `pip install ortune[ray]`."""

import json
import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

import ortune
from ortune import _core
from ortune._calls import Caller
from ortune._options import DetectOptions, EmbedOptions, ImageEmbedOptions

TEXT_SAMPLE, PICTURE_SAMPLE = 2048, 128
PICTURE_TASKS = ("embed_image", "detect")
OBJECT = pa.struct(
    {
        "index": pa.int64(),
        "label": pa.string(),
        "score": pa.float32(),
        "box": pa.list_(pa.float32(), 4),
    }
)
SPARSE = pa.struct({"indices": pa.list_(pa.int32()), "values": pa.list_(pa.float32())})
EmbeddingTask = Literal["embed", "embed_tokens", "embed_sparse"]


def _kind_of_node(options: Mapping[str, Any]) -> str:
    """All that a plan's settings depend on."""
    hardware = json.loads(_core.hardware(Caller(options).context))
    return json.dumps(
        [hardware[key] for key in ("platform", "cpu", "features", "cores", "gpus", "nvidia_driver")]
    )


def _tuned(
    model: str, task: str, inputs: list[Any], budget: float, options: Mapping[str, Any]
) -> str:
    given: dict[str, Any] = {"task": task, "images" if task in PICTURE_TASKS else "texts": inputs}
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "plan.json")
        ortune.tune(model, budget=budget, output=file, **given, **options)
        return file.read_text()


def tune_nodes(
    model: str,
    inputs: list[Any],
    *,
    budget: float,
    resources: Mapping[str, float],
    options: Mapping[str, Any],
    task: str = "embed",
) -> dict[str, str]:
    """A plan for each kind of node that can hold an actor, tuned on one node of that kind."""

    def on(node: str, function: Any, *args: object, **more: object) -> Any:
        place = NodeAffinitySchedulingStrategy(node, soft=False)
        remote = ray.remote(function).options(scheduling_strategy=place, **resources, **more)
        return remote.remote(*args)

    needs = {"CPU": resources["num_cpus"], "GPU": resources["num_gpus"]}
    nodes = [
        node["NodeID"]
        for node in ray.nodes()
        if node["Alive"] and all(node["Resources"].get(key, 0) >= n for key, n in needs.items())
    ]
    kinds = ray.get([on(node, _kind_of_node, options) for node in nodes])
    one_of_each = dict(zip(kinds, nodes, strict=True))
    plans = [
        on(node, _tuned, model, task, inputs, budget, options) for node in one_of_each.values()
    ]
    return dict(zip(one_of_each, ray.get(plans), strict=True))


def _rows(vectors: Any) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(vectors.reshape(-1), vectors.shape[1])


def _inputs(task: str, values: Sequence[Any]) -> list[Any]:
    if task not in PICTURE_TASKS:
        return [text or "" for text in values]
    return [each if isinstance(each, str) else np.asarray(each, np.uint8) for each in values]


class Embed:
    """One actor of a stage. It holds one model, and takes and gives Arrow tables."""

    def __init__(
        self,
        model: str,
        column: str,
        output: str,
        plans: Mapping[str, str],
        options: Mapping[str, Any],
        task: str = "embed",
    ) -> None:
        self.column, self.output, self.task = column, output, task
        classes: dict[str, Any] = {
            "embed": ortune.Embedder,
            "embed_tokens": ortune.TokenEmbedder,
            "embed_sparse": ortune.SparseEmbedder,
            "embed_image": ortune.ImageEmbedder,
            "detect": ortune.Detector,
        }
        with tempfile.TemporaryDirectory() as folder:
            own = dict(options)
            if plans:
                # A node that joined later checks another's recipe, and runs on default settings.
                own["plan"] = Path(folder, "plan.json")
                own["plan"].write_text(plans.get(_kind_of_node(own)) or next(iter(plans.values())))
            self.loaded = classes[task](model, **own)

    def __call__(self, table: pa.Table) -> pa.Table:
        inputs = _inputs(self.task, table.column(self.column).to_pylist())
        return table.append_column(self.output, self._results(inputs))

    def _results(self, inputs: list[Any]) -> pa.Array:
        if self.task == "embed_image":
            return _rows(self.loaded.embed_all(inputs))
        if self.task == "detect":
            found = [[*map(asdict, objects)] for objects in self.loaded.detect_all(inputs)]
            return pa.array(found, pa.list_(OBJECT))
        results = self.loaded.embed(inputs)
        if self.task == "embed_sparse":
            return pa.array([each._asdict() for each in results], SPARSE)
        if self.task == "embed":
            return _rows(results)
        none = np.empty((0, self.loaded.dimensions), np.float32)
        offsets = np.cumsum([0, *map(len, results)])
        return pa.LargeListArray.from_arrays(offsets, _rows(np.concatenate([none, *results])))


def _stage(
    dataset: "ray.data.Dataset",
    model: str | os.PathLike[str],
    task: str,
    columns: tuple[str, str],
    actors: int | None,
    resources: Mapping[str, float],
    batch_size: int,
    budget: float | None,
    options: Mapping[str, Any],
) -> "ray.data.Dataset":
    name, column = os.fspath(model), columns[0]
    own = {"accuracy": "exact", **options, "threads": resources["num_cpus"]}
    plans = {}
    if budget is not None:
        count = PICTURE_SAMPLE if task in PICTURE_TASKS else TEXT_SAMPLE
        inputs = _inputs(
            task, [row[column] for row in dataset.select_columns([column]).take(count)]
        )
        plans = tune_nodes(name, inputs, budget=budget, resources=resources, options=own, task=task)
    return dataset.map_batches(
        Embed,
        fn_constructor_args=(name, *columns, plans, own, task),
        batch_format="pyarrow",
        batch_size=batch_size,
        compute=ray.data.ActorPoolStrategy(size=actors),
        **resources,
    )


def embed(
    dataset: "ray.data.Dataset",
    model: str | os.PathLike[str],
    *,
    column: str = "text",
    output: str = "embedding",
    kind: Literal["plain", "query", "document"] = "plain",
    task: EmbeddingTask = "embed",
    actors: int | None = None,
    cpus: int = 1,
    gpus: float = 0,
    batch_size: int = 2048,
    budget: float | None = 60,
    options: EmbedOptions | None = None,
) -> "ray.data.Dataset":
    """Adds a column of vectors. A missing text counts as an empty one.

    With `embed_tokens` a cell is a list of vectors, and with `embed_sparse` it has `indices` and
    `values`. `model` is on the Hub, or at the same path on every node. Each actor has `cpus`
    threads, and there are `actors` of them, or as many as Ray finds room for. Each kind of node is
    first tuned for `budget` seconds on the first texts, unless that is None. Only `exact` plans are
    made, unless `options` allow more.
    """
    resources = {"num_cpus": cpus, "num_gpus": gpus}
    own = {"kind": kind, **(options or {})}
    return _stage(
        dataset, model, task, (column, output), actors, resources, batch_size, budget, own
    )


def embed_images(
    dataset: "ray.data.Dataset",
    model: str | os.PathLike[str],
    *,
    column: str = "image",
    output: str = "embedding",
    actors: int | None = None,
    cpus: int = 1,
    gpus: float = 0,
    batch_size: int = 64,
    budget: float | None = 60,
    options: ImageEmbedOptions | None = None,
) -> "ray.data.Dataset":
    """As `embed`, for a column of paths, or of uint8 RGB arrays as `ray.data.read_images` gives."""
    resources, columns = {"num_cpus": cpus, "num_gpus": gpus}, (column, output)
    return _stage(
        dataset, model, "embed_image", columns, actors, resources, batch_size, budget, options or {}
    )


def detect(
    dataset: "ray.data.Dataset",
    model: str | os.PathLike[str],
    *,
    column: str = "image",
    output: str = "objects",
    actors: int | None = None,
    cpus: int = 1,
    gpus: float = 0,
    batch_size: int = 64,
    budget: float | None = 60,
    options: DetectOptions | None = None,
) -> "ray.data.Dataset":
    """As `embed_images`. A cell is a list of objects: `index`, `label`, `score` and `box`."""
    resources, columns = {"num_cpus": cpus, "num_gpus": gpus}, (column, output)
    return _stage(
        dataset, model, "detect", columns, actors, resources, batch_size, budget, options or {}
    )
