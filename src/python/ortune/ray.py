"""A Ray Data stage that embeds a column of texts. It needs `pip install ortune[ray]`."""

import json
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa
import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

import ortune
from ortune import _core
from ortune._calls import Caller
from ortune._options import EmbedOptions

SAMPLE = 2048


def _kind_of_node(options: Mapping[str, Any]) -> str:
    """All that a plan's settings depend on."""
    hardware = json.loads(_core.hardware(Caller(options).context))
    return json.dumps(
        [hardware[key] for key in ("platform", "cpu", "features", "cores", "gpus", "nvidia_driver")]
    )


def _tuned(model: str, texts: list[str], budget: float, options: Mapping[str, Any]) -> str:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "plan.json")
        ortune.tune(model, task="embed", texts=texts, budget=budget, output=file, **options)
        return file.read_text()


def tune_nodes(
    model: str,
    texts: list[str],
    *,
    budget: float,
    resources: Mapping[str, float],
    options: Mapping[str, Any],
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
    plans = [on(node, _tuned, model, texts, budget, options) for node in one_of_each.values()]
    return dict(zip(one_of_each, ray.get(plans), strict=True))


class Embed:
    """One actor of the stage. It holds one model, and takes and gives Arrow tables."""

    def __init__(
        self,
        model: str,
        column: str,
        output: str,
        plans: Mapping[str, str],
        options: Mapping[str, Any],
    ) -> None:
        self.column, self.output = column, output
        with tempfile.TemporaryDirectory() as folder:
            own = dict(options)
            if plans:
                # A node that joined later checks another's recipe, and runs on default settings.
                own["plan"] = Path(folder, "plan.json")
                own["plan"].write_text(plans.get(_kind_of_node(own)) or next(iter(plans.values())))
            self.embedder = ortune.Embedder(model, **own)

    def __call__(self, table: pa.Table) -> pa.Table:
        texts = table.column(self.column)
        vectors = self.embedder.embed([text or "" for text in texts.to_pylist()])
        column = pa.FixedSizeListArray.from_arrays(vectors.reshape(-1), self.embedder.dimensions)
        return table.append_column(self.output, column)


def embed(
    dataset: "ray.data.Dataset",
    model: str | os.PathLike[str],
    *,
    column: str = "text",
    output: str = "embedding",
    kind: Literal["plain", "query", "document"] = "plain",
    actors: int | None = None,
    cpus: int = 1,
    gpus: float = 0,
    batch_size: int = 2048,
    budget: float | None = 60,
    options: EmbedOptions | None = None,
) -> "ray.data.Dataset":
    """Adds a column of vectors. A missing text counts as an empty one.

    `model` is on the Hub, or at the same path on every node. Each actor has `cpus` threads, and
    there are `actors` of them, or as many as Ray finds room for. Each kind of node is first tuned
    for `budget` seconds on the first texts, unless that is None. Only `exact` plans are made,
    unless `options` allow more.
    """
    name = os.fspath(model)
    own: dict[str, Any] = {"accuracy": "exact", "kind": kind, **(options or {}), "threads": cpus}
    resources = {"num_cpus": cpus, "num_gpus": gpus}
    plans = {}
    if budget is not None:
        texts = [row[column] or "" for row in dataset.select_columns([column]).take(SAMPLE)]
        plans = tune_nodes(name, texts, budget=budget, resources=resources, options=own)
    return dataset.map_batches(
        Embed,
        fn_constructor_args=(name, column, output, plans, own),
        batch_format="pyarrow",
        batch_size=batch_size,
        compute=ray.data.ActorPoolStrategy(size=actors),
        **resources,
    )
