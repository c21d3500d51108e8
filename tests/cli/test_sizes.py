"""The limits that the manual states. Those of lines and of `.npy` are tested with their readers."""

import os

import onnx
import pytest

from support import graphs


@pytest.mark.parametrize(
    ("flag", "code", "limit"),
    [("--config", "invalid_input", "4 MB"), ("--plan", "invalid_plan", "256 MB")],
)
def test_a_huge_file_is_refused_unread(ortune, encoder, tmp_path, flag, code, limit):
    huge = tmp_path / "huge"
    huge.touch()
    os.truncate(huge, 1 << 40)  # Sparse, and far more than any memory.
    assert limit in ortune.fails(code, "embed", encoder, "--text", "a", flag, huge)


@pytest.mark.parametrize(
    "flags",
    [
        ["--threads", 1025],
        ["--streams", 1025],
        ["--batch", (1 << 20) + 1],
        ["--batch-tokens", (1 << 20) + 1],
        ["--buckets", ",".join(map(str, range(1, 66)))],
    ],
    ids=lambda flags: flags[0],
)
def test_settings(ortune, encoder, flags):
    error = ortune.fails("invalid_argument", "embed", encoder, "--text", "a", *flags)
    assert any(limit in error for limit in ("1024", "1048576", "64"))


def test_a_generated_input(ortune, dense):
    assert "`x`" in ortune.fails("invalid_input", "explain", dense, "--dim", f"batch={1 << 25}")


def test_a_weight(ortune, dense):
    model = onnx.load(dense)
    model.graph.initializer[0].dims[:] = [1 << 30, 1 << 30]
    onnx.save(model, dense)
    ortune.fails("invalid_model", "inspect", dense)


@pytest.mark.parametrize(
    "content",
    ["KEY = 1", '"#".KEY = 1', 'a = {b = """\n#""", KEY = 1}', "a = " + "[" * 100_000],
    ids=["plain", "quoted hash", "hash in a string", "lists"],
)
def test_nested_toml(ortune, dense, tmp_path, content):
    (tmp_path / "deep.toml").write_text(content.replace("KEY", "a." * 100_000 + "a"))
    error = ortune.fails("invalid_config", "run", dense, "--config", tmp_path / "deep.toml")
    assert "nested" in error


def test_nested_graphs(ortune, tmp_path):
    def field(number, content):
        size, length = len(content), b""
        while size > 127:
            size, length = size >> 7, length + bytes([size & 127 | 128])
        return bytes([number << 3 | 2]) + length + bytes([size]) + content

    graph = b""
    for _ in range(2000):  # A node, its attribute, and that attribute's graph.
        graph = field(1, field(5, field(6, graph)))
    model = graphs.unary(tmp_path / "deep.onnx", "Relu")
    model.write_bytes(model.read_bytes() + field(7, graph))
    ortune.fails("invalid_model", "inspect", model)
