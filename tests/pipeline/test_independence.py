"""Rows are cut, merged and padded only where the graph proves that this changes nothing."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from onnx import TensorProto
from onnxruntime.capi import onnxruntime_pybind11_state as failures

from support import blocks, graphs
from support.rows import NOT_PROVED, is_proved, run_in_parts
from support.serving import Server

ROWS = 12
X = graphs.normal(ROWS, 4, 6)
END = 2**63 - 1


def saved(folder, body):
    net = blocks.Builder(0, 18)
    inputs = [graphs.value("x", ["batch", 4, 6])]
    return net.save(folder / "m.onnx", inputs, [net.Cast(body(net, "x"), to=graphs.FLOAT)])


def rows(net, x):
    return net.size(x, 0)


def count(net, x):
    return net.Gather(net.Shape(x), 0)


def lagged(net, x, lag=7):
    return net.Sub(x, net.Slice(net.Pad(x, [lag, 0, 0, 0, 0, 0]), [0], [-lag], [0]))


def recurrent(net, x):
    return net.Squeeze(net.GRU(x, net.normal(1, 9, 6), net.normal(1, 9, 3), hidden_size=3), [1])


def time_first(net, x):
    return net.Transpose(x, perm=[1, 0, 2])


def picture(net, x):
    return net.Unsqueeze(x, [1])


def excited(net, x):
    """Squeeze-and-excite with a shift, whose reshapes leave the rows to -1."""
    maps = net.Conv(picture(net, x), net.normal(8, 1, 3, 3), pads=[1, 1, 1, 1])
    pooled = net.linear(net.Reshape(net.GlobalAveragePool(maps), [-1, 8]), 8, 16)
    scale, shift = net.Split(net.Reshape(pooled, [-1, 16, 1, 1]), axis=1, outputs=2, num_outputs=2)
    return net.Reshape(net.Add(net.Mul(maps, net.Sigmoid(scale)), shift), [-1, 192])


def with_class_token(net, x):
    shape = net.Concat(rows(net, x), [-1, -1], axis=0)
    ones = net.ConstantOfShape(
        net.Shape(shape), value=graphs.numpy_helper.from_array(np.array([1]))
    )
    token = net.Expand(net.normal(1, 1, 6), net.Where(net.Equal(shape, -1), ones, shape))
    return net.Concat(token, x, axis=1)


def joined_heads(net, x):
    """As torch's own attention keeps them: time first, and rows and heads on one axis."""
    heads = time_first(net, net.reshape(time_first(net, x), 4, net.Mul(rows(net, x), 2), 3))
    scores = net.Softmax(net.MatMul(heads, net.Transpose(heads, perm=[0, 2, 1])))
    flat = net.Reshape(time_first(net, net.MatMul(scores, heads)), [-1, 6])
    return time_first(net, net.reshape(net.Gemm(flat, net.normal(6, 6)), 4, rows(net, x), 6))


def in_32_bits(net, x):
    """A reshape as TensorFlow's exporter writes it."""
    first = net.Slice(net.Cast(net.Shape(x), to=TensorProto.INT32), [0], [1])
    return net.Reshape(x, net.Cast(net.Concat(first, np.int32([3, 8]), axis=0), to=graphs.INT64))


INDEPENDENT = {
    "in 32 bits": in_32_bits,
    "excited": excited,
    "class token": with_class_token,
    "joined heads": joined_heads,
    "transformer": lambda n, x: blocks.layer(
        n, x, x, n.Cast(n.Greater(n.ReduceMax(x, [2], keepdims=0), 0.0), to=graphs.INT64), 6, 2
    ),
    "recurrent": lambda n, x: time_first(n, recurrent(n, time_first(n, x))),
    "flattened": lambda n, x: n.Gemm(n.Flatten(x), n.normal(5, 24), n.normal(5), transB=1),
    "on the right": lambda n, x: n.Transpose(n.Gemm(n.normal(5, 24), n.Flatten(x), transB=1)),
    "einsum": lambda n, x: n.Einsum(x, n.normal(6, 2), equation="btc,cd->btd"),
    "sliced to the end": lambda n, x: n.Slice(x, [0, 1], [2**31 - 1, 3]),
    "sliced to its size": lambda n, x: n.Slice(x, [0], rows(n, x)),
    "padded inside": lambda n, x: n.Pad(x, [0, 1, 0, 0, 0, 2]),
    "scaled up": lambda n, x: n.Resize(picture(n, x), "", np.float32([1, 1, 2, 2]), mode="linear"),
    "resized": lambda n, x: n.Resize(
        picture(n, x), "", "", n.Concat(rows(n, x), [1, 3, 3], axis=0)
    ),
    "tiled": lambda n, x: n.Add(x, n.Tile(n.normal(1, 4, 6), n.Concat(rows(n, x), [1, 1], axis=0))),
    "best of each": lambda n, x: n.GatherElements(x, n.TopK(x, [2], outputs=2)[1], axis=2),
    "looked up": lambda n, x: n.Gather(n.normal(6, 3), n.ArgMax(x, axis=2)),
}

DEPENDENT = {
    "lagged": lagged,
    "running sum": lambda n, x: n.CumSum(x, 0),
    "reversed": lambda n, x: n.Slice(x, [-1], [-END], [0], [-1]),
    "first rows": lambda n, x: n.Slice(x, [0], [9]),
    "centred": lambda n, x: n.Sub(x, n.ReduceMean(x, [0])),
    "by the largest": lambda n, x: n.Div(x, n.Max(n.ReduceMax(x), 100.0)),
    "softmax": lambda n, x: n.Softmax(x, axis=0),
    "normalised": lambda n, x: n.LayerNormalization(x, n.normal(1, 4, 6), axis=0),
    "recurrent": recurrent,
    "similarities": lambda n, x: n.Gemm(n.Flatten(x), n.Flatten(x), transB=1),
    "einsum": lambda n, x: n.Einsum(x, x, equation="atc,btc->at"),
    "by the count": lambda n, x: n.Div(x, n.Cast(count(n, x), to=graphs.FLOAT)),
    "by the size": lambda n, x: n.Div(x, n.Cast(n.Size(x), to=graphs.FLOAT)),
    "numbered": lambda n, x: n.Range(0, count(n, x), 1),
    "table by position": lambda n, x: n.Add(x, n.Slice(n.normal(99, 4, 6), [0], rows(n, x))),
    "weight for each row": lambda n, x: n.Add(x, n.normal(ROWS, 4, 6)),
    "interleaved": lambda n, x: n.reshape(time_first(n, x), rows(n, x), -1),
    "in pairs": lambda n, x: n.Reshape(n.Softmax(n.Reshape(x, [-1, 48])), [-1, 24]),
    "twice over": lambda n, x: n.reshape(n.Tile(x, [2, 1, 1]), rows(n, x), -1),
    "count inside": lambda n, x: n.Tile(x, n.Concat([1, 1], n.Add(rows(n, x), 1), axis=0)),
    "rows of others": lambda n, x: n.Gather(
        x, n.ArgMax(n.Flatten(n.Slice(x, [0], [1], [1])), axis=1)
    ),
    "pooling's indices": lambda n, x: n.MaxPool(x, kernel_shape=[2], outputs=2)[1],
    "more rows": lambda n, x: n.Flatten(x, axis=2),
    "no rows": lambda n, x: n.Constant(value=graphs.numpy_helper.from_array(n.normal(ROWS))),
    "squeezed": lambda n, x: n.Squeeze(x),
    "quantised": lambda n, x: n.DynamicQuantizeLinear(x, outputs=3)[0],
}


@pytest.mark.parametrize("name", INDEPENDENT)
def test_the_proof_holds(ortune, tmp_path, name):
    assert is_proved(ortune, saved(tmp_path, INDEPENDENT[name]), {"x": X})


@pytest.mark.parametrize("name", DEPENDENT)
def test_a_call_runs_whole_if_rows_may_mix(ortune, tmp_path, name):
    assert not is_proved(ortune, saved(tmp_path, DEPENDENT[name]), {"x": X})


def test_the_proof_holds_for_bert(ortune, minilm, tmp_path):
    (tmp_path / "m.onnx").write_bytes((minilm / "onnx/model.onnx").read_bytes())
    ids = np.random.default_rng(0).integers(1000, 2000, (5, 9))
    feed = {"input_ids": ids, "attention_mask": np.tri(5, 9, 3, int), "token_type_ids": 0 * ids}
    assert is_proved(ortune, tmp_path / "m.onnx", feed)


def random_step(net, x, y, rank):
    """An operator on `x`, and perhaps on an earlier value `y`, that may well not fit them."""
    axis, size = net.choose(range(rank)), net.choose([1, 2, 3, 4, 6])
    counted = net.choose([rows(net, "x"), net.Mul(rows(net, "x"), size), net.size(x, axis), -1])
    parts = [net.choose([counted, size, 2]), net.choose([-1, size]), 3][: net.choose([2, 3])]
    steps = [
        lambda: net.Transpose(x, perm=net.random.permutation(rank).tolist()),
        lambda: net.reshape(x, *net.random.permutation(np.array(parts, object))),
        lambda: net.Flatten(x, axis=axis),
        lambda: net.Unsqueeze(x, [axis]),
        lambda: net.Softmax(x, axis=axis),
        lambda: net.CumSum(x, axis),
        lambda: net.ReduceSum(x, [axis], keepdims=net.choose([0, 1])),
        lambda: net.Slice(x, [net.choose([0, 1])], [net.choose([size, END])], [axis]),
        lambda: net.Gather(x, [1, 0], axis=axis),
        lambda: net.Concat(x, y, axis=axis),
        lambda: net.Add(x, y),
        lambda: net.Add(x, net.normal(*[net.choose([1, ROWS, 6])] + [1] * axis)),
        lambda: net.MatMul(*net.choose([(x, y), (x, net.normal(6, 4)), (net.normal(2, 4), x)])),
        lambda: net.Expand(x, net.Shape(y)),
        lambda: net.Tile(x, [2 if each == axis else 1 for each in range(rank)]),
    ]
    return net.choose(steps)()


def random_graph(path, seed):
    """Its output has as many rows as its input, whatever became of them on the way."""
    net, values, rank = blocks.Builder(seed, 18), ["x"], 3
    inputs = [graphs.value("x", ["batch", 4, 6])]
    while len(values) < 3 + seed % 3:
        before = len(net.nodes)
        value = random_step(net, values[-1], net.choose(values), rank)
        output = net.reshape(value, rows(net, "x"), -1)
        try:
            result, _ = blocks.run(net.save(path, inputs, [value, output]), {"x": X}, False)
        except (failures.Fail, failures.InvalidArgument, failures.RuntimeException):
            result = np.zeros(0)
        if result.size:
            values, rank = [*values, value], result.ndim
        else:
            del net.nodes[before:]
    return net.save(path, inputs, [output])


def test_no_random_graph_is_proved_wrongly(ortune, tmp_path):
    models = [random_graph(tmp_path / f"{seed}.onnx", seed) for seed in range(150)]
    proved = sum(is_proved(ortune, model, {"x": X}) for model in models)
    assert 30 < proved < 120


def test_inputs_that_only_happen_to_have_as_many_rows(ortune, tmp_path):
    net = blocks.Builder(0, 18)
    best = net.ReduceMax(net.Gemm("queries", "documents", transB=1), [1])
    inputs = [graphs.value("queries", ["n", 4]), graphs.value("documents", ["m", 4])]
    feed = {"queries": graphs.normal(6, 4), "documents": graphs.normal(6, 4, seed=1)}
    assert not is_proved(ortune, net.save(tmp_path / "m.onnx", inputs, [best]), feed)


def test_the_server_neither_cuts_nor_merges_a_time_axis(ortune, tmp_path):
    model = saved(tmp_path, lagged)

    def ask(seed):
        x = graphs.normal(100 if seed == 0 else 9, 4, 6, seed=seed)
        tensor = {"name": "x", "shape": x.shape, "datatype": "FP32", "data": x.ravel().tolist()}
        output = server.ask("/v2/models/m/infer", {"inputs": [tensor]}).json["outputs"][0]
        expected = np.concatenate([x[:7], x[7:] - x[:-7]])
        np.testing.assert_allclose(np.reshape(output["data"], output["shape"]), expected, atol=1e-6)

    with Server(ortune, model, "--max-wait", "5ms") as server, ThreadPoolExecutor(16) as clients:
        list(clients.map(ask, range(100)))
    assert "the Pad that gives" in server.logged


def test_a_saved_plan_is_no_proof(ortune, tmp_path):
    model, path = saved(tmp_path, lagged), tmp_path / "plan.json"
    ortune("tune", model, "--shapes", "x:[12,4,6]", "--budget", "3s", "-o", path)
    for change in ({"batch": 4}, {"buckets": [8]}):
        plan = json.loads(path.read_text())
        plan["settings"] |= change
        graphs.write_json(tmp_path / "old.json", plan)
        assert NOT_PROVED in run_in_parts(ortune, model, {"x": X}, "--plan", tmp_path / "old.json")


def test_the_proof_is_of_the_file_that_a_plan_runs(ortune, tmp_path):
    model = saved(tmp_path, lambda n, x: n.Relu(x)).rename(tmp_path / "model.onnx")
    other = saved(tmp_path, lambda n, x: n.DequantizeLinear(*n.DynamicQuantizeLinear(x, outputs=3)))
    other = other.rename(tmp_path / "model_quantized.onnx")
    plans = [tmp_path / "given.json", tmp_path / "other.json"]
    for graph, path in zip((model, other), plans, strict=True):
        ortune("tune", graph, "--shapes", "x:[12,4,6]", "--budget", "2s", "-o", path)
    plan, digest = (
        json.loads(plans[0].read_text()),
        json.loads(plans[1].read_text())["model"],
    )
    variant = {"name": "variant", "parameters": {"module": "model_quantized", "digest": digest}}
    graphs.write_json(plans[0], plan | {"recipe": {"rewrites": [variant]}})
    np.save(tmp_path / "x.npy", X)
    command = ["run", model, "--inputs", tmp_path / "x.npy", "-o", tmp_path / "y.npy"]
    for declared in ([], ["--assume-independent-rows"]):
        assert NOT_PROVED in ortune(*command, "--plan", plans[0], "--batch", 2, *declared).stderr
        np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), blocks.run(other, {"x": X})[0])


def own_largest(net, x):
    """Independent, but only because each row's number picks that same row."""
    return net.Gather(net.ReduceMax(x, [1]), net.Range(0, count(net, x), 1))


def test_the_user_may_declare_what_the_graph_does_not_prove(ortune, tmp_path):
    model = saved(tmp_path, own_largest)
    buckets = ["--buckets", 8, "-v"]
    assert "--assume-independent-rows" in run_in_parts(ortune, model, {"x": X}, *buckets)
    config = tmp_path / "declared.toml"
    config.write_text("assume_independent_rows = true\n")
    for declared in (["--assume-independent-rows"], ["--config", config]):
        assert "the bucket 8x0" in run_in_parts(ortune, model, {"x": X}, *buckets, *declared)

    tuning = ["--inputs", model.with_suffix(".in.npz"), "--budget", "3s", "--batch", 4]
    assert "independent" in ortune.fails("invalid_argument", "tune", model, *tuning)
    assert ortune.json("tune", model, *tuning, "--assume-independent-rows")["items"] == "rows"
    log = run_in_parts(ortune, model, {"x": X}, "-v")
    assert "rows assumed independent" in log
    assert NOT_PROVED not in log
