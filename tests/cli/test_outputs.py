"""No output replaces or extends a file that the command reads."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from support import graphs, pictures, whisper
from support.cli import ROOT


@pytest.fixture
def files(ortune, tmp_path, monkeypatch):
    """Fills the working folder, and returns a function that gives all of its content."""
    folder = tmp_path / "work"
    graphs.dense(folder / "m/model.onnx", external=True)
    graphs.dense(folder / "m/model_fp16.onnx")
    monkeypatch.chdir(folder)
    graphs.declare(graphs.encoder(folder / "text"))
    graphs.dense(folder / "x.data")
    np.save("x.npy", graphs.normal(2, 64))
    Path("texts").mkdir()
    graphs.write_texts(folder / "texts/a.jsonl", ["a"])
    pictures.save_all(folder / "photos", [pictures.picture(8, 8)])
    shutil.copy(ROOT / "tests/plan/plan-format-1.json", "plan.json")
    Path("ortune.toml").write_text("ortune_config = 1\n")
    Path("ortune.lock").write_text("ortune_lock = 1\n")
    Path("other.txt").write_text("other\n")
    Path("soft").symlink_to("m/weights.bin")
    Path("hard").hardlink_to("m/weights.bin")
    del ortune.env["ORTUNE_CONFIG"], ortune.env["ORTUNE_LOCK"]
    return lambda: {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        "explain m --report m/model.onnx",
        "bench m --report soft",
        "tune m --report hard",
        "tune m/model.onnx --report m/model_fp16.onnx",
        "tune text --report text/1_Pooling/config.json",
        "tune text --inputs texts --report texts/a.jsonl",
        "tune m --inputs photos --report photos/000.png",
        "tune m --plan plan.json -o plan.json",
        "explain m --report ortune.toml",
        "explain m --report ortune.lock",
        "explain m --config other.txt --report other.txt",
        "bench m --baseline other.txt --report other.txt",
        "bench m --vs model=text --report text/tokenizer.json",
        "run m --inputs x=x.npy -o ./x.npy",
        "export text -o text/tokenizer.json",
        "export x.data -o x --external-data",
    ],
)
def test_by_a_flag(ortune, files, command):
    before = files()
    assert "also an input" in ortune.fails("invalid_argument", *command.split())
    assert files() == before


@pytest.mark.parametrize("streams", [["stdout"], ["stderr"], ["stdout", "stderr"]], ids=" ".join)
@pytest.mark.parametrize(
    ("command", "file"),
    [
        ("embed text texts/a.jsonl --json", "texts/a.jsonl"),
        ("inspect m", "hard"),
        ("classify m photos", "photos/000.png"),
        ("classify m photos --labels other.txt", "other.txt"),
        ("serve name=text --port 0", "text/modules.json"),
        ("bundle m -o bundled", "m/model.onnx"),
        ("runtime list", "ortune.lock"),
        ("embed text other.txt --json --no-such-flag", "other.txt"),
    ],
)
def test_by_a_redirection(ortune, files, command, file, streams):
    before = files()
    with Path(file).open("a") as output:
        process = ortune.start(*command.split(), **dict.fromkeys(streams, output))
        said = process.communicate(timeout=60)
    assert process.returncode == 2
    assert any(said) == (len(streams) == 1)
    assert files() == before


def test_standard_input(ortune, files):
    before, texts = files(), Path("texts/a.jsonl")
    with texts.open() as given, texts.open("a") as output:
        for flags, streams in (["-o", texts], {}), ([], {"stdout": output}):
            process = ortune.start("embed", "text", *flags, stdin=given, **streams)
            assert "as standard input" in process.communicate(timeout=60)[1]
    assert files() == before


def test_transcripts_that_are_named_after_their_clips(ortune, tmp_path):
    model = whisper.write(tmp_path / "whisper")
    (tmp_path / "clips").mkdir()
    whisper.write_clip(tmp_path / "clips/config.wav", whisper.babble(0.5))
    before = (model / "config.json").read_bytes()
    command = ["transcribe", model, tmp_path / "clips", "--format", "json", "-o"]
    assert "also an input" in ortune.fails("invalid_argument", *command, model)
    assert (model / "config.json").read_bytes() == before
    for _ in range(2):
        ortune(*command, tmp_path / "clips")


@pytest.mark.parametrize(
    "command", ["embed text texts/a.jsonl -o text/v.npy", "export m -o m/model_fp16.onnx"]
)
def test_an_older_output_beside_the_inputs_is_replaced(ortune, files, command):
    output = Path(command.split()[-1])
    output.write_text("old")
    ortune(*command.split())
    assert output.read_bytes() != b"old"


def test_two_outputs_need_two_names(ortune, files):
    command = ["tune", "m", "-o", "new", "--report", "./new"]
    assert "twice" in ortune.fails("invalid_argument", *command)
