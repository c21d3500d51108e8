import json
import signal
import subprocess

import numpy as np
import pytest
from onnx import TensorProto

from support import graphs

TEXTS = ["the quick brown fox jumps over it", "", "a", "Two Words", "a"]


def embed(ortune, model, *flags, texts=TEXTS):
    result = ortune("embed", model, *flags, stdin="".join(text + "\n" for text in texts))
    rows = [json.loads(line) for line in result.stdout.splitlines()]
    assert [row["index"] for row in rows] == list(range(len(texts)))
    return np.array([row["embedding"] for row in rows]), result.stderr


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("pooling", graphs.POOLING)
def test_flags_settle_everything(ortune, encoder, pooling):
    flags = ["--pooling", pooling, "--no-normalize", "--max-tokens", 10]
    vectors, notices = embed(ortune, graphs.declare(encoder), *flags)
    assert_close(vectors, graphs.embed_reference(encoder, TEXTS, 10, pooling, normalize=False))
    assert "1 of 5 texts was truncated to 10 tokens" in notices


def test_the_models_own_files_are_followed(ortune, encoder):
    graphs.declare(encoder, "max_tokens", 9)
    for model in (encoder, encoder / "onnx/model.onnx"):
        vectors, _ = embed(ortune, model)
        assert_close(vectors, graphs.embed_reference(encoder, TEXTS, 9, "max", normalize=False))


def test_newer_sentence_transformers_files(ortune, encoder):
    graphs.declare(encoder, max_tokens=None, modules=("Transformer", "Pooling", "Normalize"))
    graphs.write_json(encoder / "1_Pooling/config.json", {"pooling_mode": "lasttoken"})
    graphs.write_json(encoder / "tokenizer_config.json", {"model_max_length": 7})
    vectors, _ = embed(ortune, encoder)
    assert_close(vectors, graphs.embed_reference(encoder, TEXTS, 7, "last"))


def test_pooling_that_nothing_declares_is_asked_for(ortune, encoder, tmp_path):
    graphs.undeclare(encoder)
    graphs.write_json(encoder / "tokenizer_config.json", {"model_max_length": 1e30})
    graphs.write_json(
        encoder / "config.json", {"model_type": "mpnet", "max_position_embeddings": 22}
    )
    texts = graphs.write_texts(tmp_path / "texts.jsonl", TEXTS)
    for command in (
        ["embed", encoder, texts],
        ["tune", encoder, "--inputs", texts],
        ["serve", encoder, "--port=0"],
    ):
        assert "`--pooling`" in ortune.fails("invalid_argument", *command)
    for command in (["explain"], ["bench", "--iterations=2"]):
        assert "timed with `--pooling mean`" in ortune(*command, encoder).stderr
    vectors, _ = embed(ortune, encoder, "--pooling=mean")
    assert_close(vectors, graphs.embed_reference(encoder, TEXTS, 20))
    error = ortune.fails("invalid_argument", "embed", encoder, "--text", "a", "--max-tokens", 21)
    assert "takes 3 to 20" in error
    graphs.write_json(encoder / "1_Pooling/config.json", {"pooling_mode": "cls"})
    assert "`--normalize`" in ortune.fails("invalid_argument", "embed", encoder, texts)


def test_what_would_give_other_vectors_is_refused(ortune, encoder):
    graphs.declare(encoder, modules=("Transformer", "Pooling", "LSTM"))
    assert "`LSTM`" in ortune.fails("unsupported", "embed", encoder, "--text", "a")
    graphs.declare(encoder, "weightedmean_tokens")
    assert "`weightedmean`" in ortune.fails("unsupported", "embed", encoder, "--text", "a")


def test_a_graph_that_pools_itself(ortune, tmp_path):
    model = graphs.encoder(tmp_path / "pooled", pooled=True)
    ids = np.array([[2, 4, 3]])
    expected = graphs.run_reference(
        model / "onnx/model.onnx", {"input_ids": ids, "attention_mask": ids * 0 + 1}
    )
    assert_close(embed(ortune, model)[0][2], expected["sentence_embedding"][0])


@pytest.mark.parametrize(
    "options", [{"shape": (2, 12)}, {"shape": (1, "n")}, {"kind": TensorProto.INT32}]
)
def test_fixed_shapes_and_narrow_ids(ortune, encoder, tmp_path, options):
    vectors, _ = embed(ortune, graphs.encoder(tmp_path / "other", **options), "--max-tokens", 12)
    assert_close(vectors, graphs.embed_reference(encoder, TEXTS, 12))


def test_a_model_that_sees_its_padding_is_not_batched(ortune, tmp_path):
    model = graphs.encoder(tmp_path / "leaky", masked=False)
    expected = graphs.embed_reference(model, TEXTS, 512)
    vectors, notices = embed(ortune, model)
    assert_close(vectors, expected)
    assert "--force-batching" in notices
    assert not np.allclose(embed(ortune, model, "--force-batching")[0], expected, atol=1e-3)


@pytest.mark.parametrize("leak", ["length", "scale"])
def test_a_slight_dependence_on_the_batch_counts(ortune, encoder, leak):
    """The padding changes only a vector's length, or all texts share one INT8 scale."""
    nodes = {
        "length": [
            graphs.node("Shape", ["input_ids"], ["size"], start=1),
            graphs.node("Cast", ["size"], ["scale"], to=graphs.FLOAT),
            graphs.node("Mul", ["tokens", "scale"], ["last_hidden_state"]),
        ],
        "scale": [
            graphs.node("DynamicQuantizeLinear", ["tokens"], ["bytes", "scale", "zero"]),
            graphs.node("DequantizeLinear", ["bytes", "scale", "zero"], ["last_hidden_state"]),
        ],
    }
    graphs.save(
        encoder / "onnx/model.onnx",
        [graphs.node("Gather", ["table", "input_ids"], ["tokens"]), *nodes[leak]],
        [graphs.value("input_ids", ["batch", "length"], graphs.INT64)],
        [graphs.value("last_hidden_state", ["batch", "length", graphs.WIDTH])],
        {"table": graphs.normal(56, graphs.WIDTH)},
    )
    expected = graphs.embed_reference(encoder, TEXTS, 512, normalize=False)
    assert_close(embed(ortune, encoder, "--no-normalize", "--threads=1")[0], expected)


def test_sources_and_outputs_keep_their_order(ortune, encoder, tmp_path):
    (tmp_path / "one.txt").write_text("b\nc\n")
    graphs.write_texts(tmp_path / "two.jsonl", ["e\nf"])
    command = ["embed", encoder, "--text", "a", tmp_path / "one.txt", "-", tmp_path / "two.jsonl"]
    expected = graphs.embed_reference(encoder, ["a", "b", "c", "d", "e f"], 512)

    summary = ortune.json(*command, "-o", tmp_path / "v.npy", stdin="d")
    assert (summary["texts"], summary["dimensions"], summary["plan"]) == (5, graphs.WIDTH, None)
    vectors = np.load(tmp_path / "v.npy")
    assert_close(vectors, expected)
    assert np.array_equal(np.float32(ortune.json(*command, stdin="d")["embeddings"]), vectors)
    ortune(*command, "-o", tmp_path / "v.jsonl", stdin="d")
    rows = [json.loads(line) for line in (tmp_path / "v.jsonl").read_text().splitlines()]
    assert np.array_equal(np.float32([row["embedding"] for row in rows]), vectors)


def test_any_word_can_be_a_text(ortune, encoder):
    texts = ["-a", "--json", "--b=", "--", "[a,b]", "{}", "%%", "++", "run", "a=b"]
    flags = [word for text in texts for word in ("--text", text)]
    result = ortune.json("embed", encoder, *flags, "--text=", "-", stdin="c")
    assert_close(result["embeddings"], graphs.embed_reference(encoder, [*texts, "", "c"], 512))


def test_no_texts_give_an_array_with_no_rows(ortune, encoder, tmp_path):
    ortune("embed", encoder, "-o", tmp_path / "v.npy")
    assert np.load(tmp_path / "v.npy").shape == (0, graphs.WIDTH)


def test_a_late_failure_leaves_the_old_output(ortune, encoder, tmp_path):
    folder = tmp_path / "out"
    folder.mkdir()
    (folder / "v.npy").write_text("old")
    (tmp_path / "bad.txt").write_bytes(b"fine\n" * 9000 + b"caf\xe9\n")
    error = ortune.fails(
        "invalid_input", "embed", encoder, tmp_path / "bad.txt", "-o", folder / "v.npy"
    )
    assert "line 9001" in error
    assert {path.name: path.read_text() for path in folder.iterdir()} == {"v.npy": "old"}


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_no_output(ortune, encoder, tmp_path, how):
    folder = tmp_path / "out"
    folder.mkdir()
    with ortune.start("embed", encoder, "-o", folder / "v.npy", stdin=subprocess.PIPE) as process:
        # More than a pipe holds, so the program is at work by the time this returns.
        process.stdin.write("some words\n" * 30000)
        process.stdin.flush()
        process.send_signal(how)
        assert process.wait(timeout=60) == -how
    assert [path.name for path in folder.iterdir() if not path.name.startswith(".")] == []


def test_bad_paths_and_models(ortune, encoder, dense, tmp_path):
    texts = graphs.write_texts(tmp_path / "texts.jsonl", ["a"])
    assert "absent.txt" in ortune.fails("not_found", "embed", encoder, texts, "absent.txt")
    assert "folder" in ortune.fails("not_found", "embed", encoder, texts, "-o", "absent/v.npy")
    assert ".npy" in ortune.fails(
        "invalid_argument", "embed", encoder, texts, "-o", tmp_path / "v.csv"
    )
    assert "also an input" in ortune.fails("invalid_argument", "embed", encoder, texts, "-o", texts)
    assert "input_ids" in ortune.fails("invalid_model", "embed", dense, texts)
    (encoder / "tokenizer.json").write_text('{"model": ')
    assert "tokenizer.json" in ortune.fails("invalid_model", "embed", encoder, texts)
    (encoder / "tokenizer.json").unlink()
    assert "tokenizer.json" in ortune.fails("not_found", "embed", encoder, texts)
