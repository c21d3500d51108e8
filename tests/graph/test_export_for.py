"""`ortune export --for`, with the files run by Python ONNX Runtime's CPU provider."""

import importlib

import numpy as np
import onnx
import pytest
from onnx import TensorProto

from support import blocks, coreml, graphs, whisper
from support.blocks import Builder
from support.cli import MINILM, ROOT, SENTENCES
from support.graphs import value


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.onnx"


def types_into(path, operator):
    """The types of the first inputs of these nodes."""
    graph = onnx.shape_inference.infer_shapes(onnx.load(path)).graph
    types = {each.name: each.type.tensor_type.elem_type for each in graph.value_info}
    return [types[node.input[0]] for node in graph.node if node.op_type == operator]


def assert_close(model, path, feed):
    for expected, actual in zip(blocks.run(model, feed), blocks.run(path, feed), strict=True):
        assert graphs.cosines(actual, expected).min() > 0.999


@pytest.mark.parametrize("provider", ["coreml", "tensorrt", "cuda"])
def test_minilm(ortune, minilm, out, provider):
    flags = {
        "coreml": ["--dim", "batch_size=4", "--dim", "sequence_length=32"],
        "tensorrt": ["--inputs", SENTENCES],
        "cuda": ["--without", "packed"],
    }[provider]
    result = ortune.json("export", MINILM, "--for", provider, "-o", out, *flags)
    assert result["missed"] == []
    assert ("padded on the right" in " ".join(result["notes"])) == (provider == "cuda")
    assert "pools the tokens into `pooled_embedding`" in " ".join(result["notes"])
    if provider != "cuda":
        assert types_into(out, "Softmax") == [TensorProto.FLOAT16] * 6
    if provider == "coreml":
        assert coreml.partitions(out, optimise=False) == (1, set())

    texts = SENTENCES.read_text().splitlines()[:4]
    tokenizer = graphs.Tokenizer.from_file(str(minilm / "tokenizer.json"))
    tokenizer.enable_padding(length=32)
    tokenizer.enable_truncation(32)
    encoded = tokenizer.encode_batch(texts)
    ids, mask = (
        np.array([getattr(e, name) for e in encoded]) for name in ("ids", "attention_mask")
    )
    feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
    (vectors,) = blocks.run(out, feed)
    assert vectors.shape == (4, 384)
    assert graphs.cosines(vectors, graphs.embed_reference(minilm, texts, 32)).min() > 0.9999


def test_one_graph_of_several_gets_the_recipe(ortune, tmp_path, out):
    folder = tmp_path / "whisper"
    whisper.write(folder)
    for module, words in [("encoder_model", "generated inputs"), ("decoder_model", "in a decoder")]:
        result = ortune.json("export", folder, "--module", module, "--for", "cuda", "-o", out)
        assert words in " ".join(result["notes"])
        (source,) = folder.rglob(f"{module}.onnx")
        assert blocks.input_names(out) == blocks.input_names(source)
        assert TensorProto.FLOAT16 in {each.data_type for each in onnx.load(out).graph.initializer}


@pytest.mark.parametrize("network", ["tower", "chess_transformer"])
def test_chess_networks_stay_in_one_piece(ortune, rewrite, monkeypatch, tmp_path, out, network):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    tower, maker = map(importlib.import_module, ("tower", network))
    model = tmp_path / "net.onnx"
    if network == "tower":
        maker.write(model, 2, 32, 8)
    else:
        monkeypatch.setattr(maker, "LAYERS", 2)
        maker.write(model)
    np.save(tmp_path / "positions.npy", tower.positions(40, 0))
    sizes = "batch=1:8:64" if network == "tower" else "batch=8"
    flags = ["--dim", sizes, "--inputs", tmp_path / "positions.npy"]
    result = ortune.json("export", model, "--for", "coreml", "-o", out, *flags)
    assert (result["missed"], coreml.partitions(out, optimise=False)) == ([], (1, set()))
    assert ("`batch` is 8" in result["notes"][0]) == (network == "tower")
    assert set(types_into(out, "MatMul")) == {TensorProto.FLOAT16}
    assert_close(model, out, {tower.INPUT: tower.positions(8, 1)})
    assert coreml.partitions(rewrite(model, "coreml_ops"), batch=16) == (1, set())


def test_a_resnet_stays_in_one_piece(ortune, tmp_path, out):
    net = Builder(0, opset=11)

    def unit(x, channels):
        x = net.Conv(x, net.normal(8, channels, 3, 3) / 3, pads=[1] * 4)
        return net.BatchNormalization(x, *(abs(net.normal(8)) + 0.5 for _ in range(4)))

    x = net.MaxPool(net.Relu(unit("x", 3)), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    x = net.Relu(net.Add(unit(net.Relu(unit(x, 8)), 8), x))
    y = net.Gemm(net.Flatten(net.GlobalAveragePool(x)), net.normal(10, 8), net.normal(10), transB=1)
    model = net.save(tmp_path / "m.onnx", [value("x", ["batch", 3, 16, 16])], [y])
    assert coreml.partitions(model, batch=1) == (2, {"Flatten"})
    result = ortune.json("export", model, "--for", "coreml", "-o", out)
    assert (result["missed"], coreml.partitions(out, optimise=False)) == ([], (1, set()))
    assert "not calibrated" in " ".join(result["notes"])
    assert_close(model, out, {"x": graphs.normal(1, 3, 16, 16)})


def test_float32_stays_only_where_the_inputs_overflow(ortune, tmp_path, out):
    net = Builder(0, opset=17)
    y = net.linear(net.Tanh(net.linear(net.Mul("x", 1000.0), 4, 4)), 4, 4)
    model = net.save(tmp_path / "m.onnx", [value("x", ["batch", 4])], [y])
    for scale, first in [(0.1, TensorProto.FLOAT16), (500, TensorProto.FLOAT)]:
        feed = {"x": graphs.normal(9, 4) * scale}
        np.savez(tmp_path / "in.npz", **feed)
        ortune("export", model, "--for", "tensorrt", "-o", out, "--inputs", tmp_path / "in.npz")
        assert types_into(out, "MatMul") == [first, TensorProto.FLOAT16]
        assert_close(model, out, feed)


def test_what_cannot_be_exported_is_refused(ortune, tmp_path, out):
    model = graphs.unary(tmp_path / "m.onnx", "Relu", ("batch", "length"))
    np.save(tmp_path / "x.npy", graphs.normal(2, 5))
    for flags, words in [
        (["--for", "cuda", "--rewrite", "fuse"], "`--for` and `--rewrite`"),
        (["--for", "cuda", "--plan", tmp_path / "plan.json"], "`--for` and `--plan`"),
        (["--for", "cudda"], "cuda"),
        (["--for", "coreml"], "--dim length=SIZE"),
        (["--for", "tensorrt", "--without", "packed"], "standard_ops, fp16"),
        (["--without", "fp16"], "need `--for`"),
        (["--inputs", tmp_path / "x.npy"], "need `--for`"),
        (["--task", "tensors"], "need `--for`"),
    ]:
        assert words in ortune.fails("invalid_argument", "export", model, "-o", out, *flags)
    assert not out.exists()
    ortune("export", model, "-o", out, "--for", "coreml", "--inputs", tmp_path / "x.npy")
    assert blocks.load(out).get_inputs()[0].shape == [1, 5]
