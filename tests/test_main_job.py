"""The real all-MiniLM-L6-v2, against `tokenizers` and Python ONNX Runtime."""

import subprocess

import numpy as np

from support import graphs
from support.cli import BUILD, MINILM, SENTENCES

HARD_TEXTS = [
    "",
    " \t ",
    "word " * 254,
    "word " * 255,
    "A long report goes on, and on; it never gets to the point. " * 400,
    "x" * 5000,
    "机器学习模型在不同的硬件上运行速度不同。" * 30,
    "Съешь ещё этих мягких французских булок",
    "مرحبا بالعالم",
    "नमस्ते दुनिया",
    "한국어 문장입니다",
    "Ångström naïve café İstanbul ΟΔΟΣ",
    "👩‍👩‍👧 emoji 🙂 and a [SEP] in the middle",
    "def f(x):\n\treturn x ** 2  # square\r\n",
    "zero\x00byte, soft\u00adhyphen, \ufffd",
]


def assert_same(vectors, expected):
    assert vectors.dtype == np.float32
    assert vectors.shape == expected.shape
    assert np.sum(vectors * expected, axis=1).min() >= 0.9999
    assert np.linalg.norm(vectors - expected, axis=1).max() <= 1e-4


def test_vectors_match_the_reference(ortune, minilm, tmp_path):
    texts = HARD_TEXTS + SENTENCES.read_text().splitlines()
    corpus = graphs.write_texts(tmp_path / "texts.jsonl", texts)
    result = ortune("embed", MINILM, corpus, "-o", tmp_path / "vectors.npy")
    # 256 tokens and mean pooling are declared only by the source model.
    assert_same(np.load(tmp_path / "vectors.npy"), graphs.embed_reference(minilm, texts, 256))
    assert f"3 of {len(texts)} texts were truncated to 256 tokens" in result.stderr
    assert "assuming" not in result.stderr
    assert result.stdout == ""


def test_tune_then_embed_on_the_plan(ortune, minilm, tmp_path):
    page = tmp_path / "report.html"
    # Beside other tests the machine is noisy, and `tune` would allow itself ten minutes.
    report = ortune.json("tune", MINILM, "--inputs", SENTENCES, "--report", page, "--budget=2m")
    assert "batches of 32 in file order" in report["baseline"]
    trials = {trial["name"]: trial for trial in report["trials"]}
    assert trials["int8"]["verdict"] != "inaccurate"
    assert trials["int8"]["quality"]["mean_cosine"] >= 0.997
    if report["plan"]["accuracy"] == "close":
        measured = report["plan"]["measured"]
        assert measured["quality"]["mean_cosine"] > measured["bounds"]["mean_cosine"] >= 0.997
        assert f"{measured['held_out']} others were kept aside" in " ".join(report["notes"])
        assert "at least 0.99" in page.read_text()
    # It is assessed only if it is not plainly slower than a candidate that has passed.
    shipped = trials["shipped model_quantized"]
    if shipped["verdict"] != "slower":
        assert shipped["verdict"] == "inaccurate"
        assert "mean cosine 0.9" in shipped["detail"]
        assert "alone and batched" in shipped["detail"]

    texts = HARD_TEXTS + SENTENCES.read_text().splitlines()
    corpus, output = graphs.write_texts(tmp_path / "texts.jsonl", texts), tmp_path / "vectors.npy"
    expected = graphs.embed_reference(minilm, texts, 256)
    result = ortune("embed", MINILM, corpus, "-o", output, "--offline")
    assert f"using the {report['plan']['accuracy']} plan tuned for throughput" in result.stderr
    cosines = np.sum(np.load(output) * expected, axis=1)
    assert cosines.mean() >= 0.997
    assert cosines.min() >= 0.99
    ortune("embed", MINILM, corpus, "-o", output, "--accuracy", "exact")
    assert_same(np.load(output), expected)


def test_the_quantized_file_runs_one_text_at_a_time(ortune, minilm, tmp_path):
    texts, file = SENTENCES.read_text().splitlines(), "model_quantized.onnx"
    result = ortune("embed", MINILM, "--file", file, SENTENCES, "-o", tmp_path / "vectors.npy")
    assert "one at a time" in result.stderr
    expected = graphs.embed_reference(minilm, texts, 256, file=file)
    assert_same(np.load(tmp_path / "vectors.npy"), expected)
    assert ortune.json("inspect", MINILM, "--file", file)["precision"] == "int8"


def test_the_example_finds_the_nearest_line(ortune, minilm):
    command = [BUILD / "bin/example-nearest", MINILM, SENTENCES, "I forgot my password"]
    lines = subprocess.check_output(command, env=ortune.env, text=True).splitlines()
    assert lines[0].endswith("How do I reset my password?")
