"""Times the Python package beside the command line, and a tiny call beside `onnxruntime`'s."""

import functools
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import onnxruntime
from onnx import TensorProto, helper

import corpora
import ortune.onnxruntime
from harness import MINILM, ORTUNE, check, use_own_store, write_corpus
from measure import run_json, speedup

ROUNDS, CALLS = 15, 2000


def throughput(folder: Path) -> bool:
    texts = corpora.build()["short"][:600]
    corpus = write_corpus(folder / "texts.jsonl", texts)
    embedder = ortune.Embedder(MINILM)

    def in_python() -> float:
        start = time.perf_counter()
        embedder.embed(texts)
        return time.perf_counter() - start

    def by_command() -> float:
        return float(
            run_json([ORTUNE, "embed", MINILM, corpus, "-o", folder / "v.npy", "--json"])["seconds"]
        )

    seconds: dict[object, list[float]] = {by_command: [], in_python: []}
    for turn in range(ROUNDS):
        for each in (by_command, in_python)[:: 1 if turn % 2 else -1]:
            seconds[each].append(each())
    ratio = speedup(*seconds.values())
    return check(ratio.value >= 0.97, f"Python embeds at {ratio} the command line's throughput")


def tiny_call() -> bool:
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 4]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "tiny", [x], [y])
    opsets = [helper.make_opsetid("", 21)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()
    feed = {"x": np.ones((1, 4), np.float32)}
    calls = {
        "onnxruntime": functools.partial(onnxruntime.InferenceSession(model).run, None, feed),
        "ortune.Session": functools.partial(ortune.Session(model).run, feed),
        "ortune.onnxruntime": functools.partial(
            ortune.onnxruntime.InferenceSession(model).run, None, feed
        ),
    }
    micros: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(4 * ROUNDS):
        for name, call in calls.items():
            micros[name].append(timeit.timeit(call, number=CALLS) / CALLS * 1e6)
    theirs = micros.pop("onnxruntime")
    results = [
        check(
            speedup(theirs, ours).value >= 1,
            f"a call of {name} takes {np.median(ours):.1f} us, and onnxruntime's "
            f"{np.median(theirs):.1f}: {speedup(theirs, ours)} as fast",
        )
        for name, ours in micros.items()
    ]
    return all(results)


def main() -> int:
    use_own_store()
    with tempfile.TemporaryDirectory() as folder:
        results = [throughput(Path(folder)), tiny_call()]
    return 0 if all(results) else 3


if __name__ == "__main__":
    sys.exit(main())
