"""`ortune.toml`, and models of several modules."""

import json
from pathlib import Path

import numpy as np
import pytest

from support import graphs, text_classifier


@pytest.fixture
def pair(ortune, tmp_path, monkeypatch):
    """A folder with an encoder and a decoder, and inputs for each in the working folder."""
    graphs.dense(tmp_path / "pair/encoder_model.onnx")
    graphs.unary(tmp_path / "pair/decoder_model.onnx", "Tanh", ("steps", 4))
    np.save(tmp_path / "audio.npy", graphs.normal(2, 64))
    np.save(tmp_path / "state.npy", graphs.normal(2, 4))
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)
    ortune.env.pop("ORTUNE_CONFIG", None)
    return tmp_path / "pair"


ENCODER = ["run", "pair", "--module", "encoder", "--inputs", "audio.npy"]
DECODER = ["run", "pair", "--module", "decoder", "--inputs", "state.npy"]


def test_a_module_overrides_what_is_set_for_all(ortune, pair):
    (pair / "ortune.toml").write_text(
        "threads = 3\narena = false\n[dims]\nsteps = [1, 2, 8]\n"
        '[modules.encoder]\nthreads = 1\nprovider = { name = "cpu", disable_prepacking = true }\n'
    )
    encoder, decoder = ortune.json(*ENCODER), ortune.json(*DECODER)
    assert encoder["providers"] == ["cpu:disable_prepacking=true"]
    assert [each["settings"]["threads"] for each in (encoder, decoder)] == [1, 3]
    assert [each["settings"]["arena"] for each in (encoder, decoder)] == [False, False]


SAMPLE = Path(__file__).with_name("config-format-1.toml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_format_1_is_read_however_it_was_saved(ortune, pair, encoding, newline):
    text = SAMPLE.read_text().rstrip()
    (pair / "ortune.toml").write_text(text, encoding=encoding, newline=newline)
    encoder, decoder = ortune.json(*ENCODER), ortune.json(*DECODER)
    assert encoder["providers"] == ["cpu:disable_prepacking=true"]
    assert (encoder["settings"]["threads"], encoder["settings"]["buckets"]) == (2, [1, 4])
    expected = {"threads": 3, "batch": 4, "optimization": "extended", "arena": False}
    assert decoder["settings"].items() >= expected.items()


def test_a_newer_format_is_told_before_its_unknown_keys(ortune, pair):
    (pair / "ortune.toml").write_text("colour = 1\nortune_config = 2\n")
    assert "ortune.toml:2: it is for a newer release" in ortune.fails("invalid_config", *ENCODER)


def test_precedence(ortune, pair):
    def threads(*flags):
        return ortune.json(*ENCODER, *flags)["settings"]["threads"]

    (pair / "ortune.toml").write_text("threads = 3")
    assert threads() == 3
    (pair.parent / "ortune.toml").write_text("threads = 4")
    assert threads() == 4
    assert threads("--config", pair / "ortune.toml") == 3
    ortune.env["ORTUNE_THREADS"] = "5"
    assert (threads(), threads("--threads", 6)) == (5, 6)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("treads = 2", "did you mean `threads`?"),
        ('threads = "two"', "whole number"),
        ("threads = = 2", "ortune.toml:3"),
        ('provider = "cuda:devise_id=1"', "did you mean `device_id`?"),
        ('provider = ["cpu", "cuda"]', "put `cpu` last"),
        ('provider = { name = "cuda", use_tf32 = 7 }', "true or false"),
        ('optimization = "most"', "none, basic"),
        ('dims.batch = "9:1"', "MIN:OPT:MAX"),
        ("dims.bacth = 2", "did you mean `batch`?"),
        ("[modules.encodr]", "did you mean `encoder`?"),
        ("modules.encoder.dims.steps = 2", "no dimension or input `steps`"),
        ('runtime = "./libevil.so"', "`--config`"),
        ('plan = "evil.json"', "`--config`"),
        ("modules.encoder.shapes.x = [4, 65]", "[batch, 64]"),
        ("streams = 4\nthreads = 1", "more streams"),
        ('provider = "plugin:library=./libevil.so"', "`--config`"),
        ('decoder_provider = "plugin:library=./libevil.so"', "`--config`"),
        ('models.".".runtime = "./libevil.so"', "`--config`"),
        ('polling = "cls"', "did you mean `pooling`?"),
        ('pooling = "sum"', "mean, cls"),
        ("max_tokens = 0", "from 1 up"),
        ("crop = nan", "a number"),
        ("language = 2024-01-01", "a text"),
        ('task = "embd"', "did you mean `embed`?"),
        ("models.other.treads = 1", "did you mean `threads`?"),
    ],
)
def test_a_mistake_is_reported_with_its_line(ortune, pair, text, expected):
    (pair / "ortune.toml").write_text(f"# Settings\n\n{text}\n")
    error = ortune.fails("invalid_config", *ENCODER)
    assert expected in error
    assert "ortune.toml:3" in error


def test_a_projects_file_may_be_about_another_model(ortune, pair, dense):
    (pair.parent / "ortune.toml").write_text("threads = 3\n[modules.encoder]\nthreads = 1")
    other = graphs.dense(pair.parent / "other/net.onnx")
    assert ortune.json("run", other, "--inputs", "audio.npy")["settings"]["threads"] == 3


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ('dims.batch = "1:8:64"', ["--shapes", "x:2x64"]),
        ("shapes.x = [4, 64]", ["--dim", "batch=1:8"]),
    ],
)
def test_a_flag_overrules_the_other_way_of_giving_shapes(ortune, pair, text, flags):
    (pair / "ortune.toml").write_text(f"[modules.encoder]\n{text}")
    assert ortune.json(*ENCODER, *flags)["outputs"][0]["shape"] == [2, 256]


def test_several_graphs_need_a_choice(ortune, pair):
    assert "--module" in ortune.fails("invalid_argument", "run", "pair", "--inputs", "audio.npy")
    assert ortune.json("inspect", "pair", "--module", "encoder")["modules"] == [
        "decoder",
        "encoder",
    ]


def test_tune_feeds_each_module_its_inputs(ortune, pair):
    (pair.parent / "plans").mkdir()
    inputs = ["--inputs", "encoder=audio.npy", "--inputs", "decoder=x=state.npy"]
    report = ortune.json("tune", "pair", *inputs, "--budget", "5s", "-o", "plans")
    assert [each["model"]["module"] for each in report["modules"]] == ["decoder", "encoder"]
    assert not any(
        "generated" in note or "random" in note
        for each in report["modules"]
        for note in each["notes"]
    )
    for command, name in ((ENCODER, "encoder"), (DECODER, "decoder")):
        assert ortune.json(*command)["plan"] == json.loads(
            (pair.parent / f"plans/{name}.json").read_text()
        )


@pytest.fixture
def two_models(ortune, tmp_path, monkeypatch):
    """An embedder and a text classifier in a project, whose file is returned."""
    graphs.encoder(tmp_path / "vectors")
    text_classifier.build(tmp_path / "classes")
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)
    ortune.env.pop("ORTUNE_CONFIG", None)
    return tmp_path / "ortune.toml"


def test_each_model_gets_its_own_task_options(ortune, two_models):
    two_models.write_text(
        'max_tokens = 9\npooling = "max"\n'
        "[models.vectors]\ndimensions = 4\nthreads = 3\n"
        '[models."classes/model.onnx"]\nmax_tokens = 5\ntop = 1\nlabels = ["x", "y", "z"]\n'
        '[models."hf:some/other"]\nmax_tokens = 3\n'
    )
    vectors = ortune.json("embed", "vectors", "--text", "a")
    assert (vectors["max_tokens"], vectors["pooling"], vectors["dimensions"]) == (9, "max", 4)
    assert vectors["settings"]["threads"] == 3
    classes = ortune.json("classify", "classes", "--text", "a")
    assert (classes["max_tokens"], classes["labels"]) == (5, ["x", "y", "z"])
    assert len(classes["results"][0]["classes"]) == 1


def test_a_flag_beats_a_task_option_even_with_its_default(ortune, two_models):
    (two_models.parent / "vectors/ortune.toml").write_text(
        'max_tokens = 4\ntruncate = false\nkind = "query"\nprompts.query = "q "\n'
    )
    command = ["embed", "vectors", "--text", "a b c d e"]
    ortune.fails("invalid_input", *command)
    report = ortune.json(*command, "--truncate")
    assert (report["truncated"], report["prompt"]) == (1, "q ")
    assert ortune.json(*command, "--truncate", "--prompt", "p ")["prompt"] == "p "
    assert ortune.json(*command, "--truncate", "--as", "plain")["prompt"] is None


def test_tune_takes_the_task_its_options_and_the_accuracy(ortune, two_models):
    two_models.write_text('[models.vectors]\ndimensions = 4\naccuracy = "exact"\n')
    (two_models.parent / "texts.txt").write_text("a b\nc\n" * 4)
    tune = ["tune", "vectors", "--budget", "5s"]
    report = ortune.json(*tune, "--inputs", "texts.txt")
    assert report["plan"]["task_options"]["dimensions"] == "4"
    assert not any("int8" in (each["rewrites"] or "") for each in report["trials"])
    assert ortune.json("embed", "vectors", "--text", "a")["plan"] is not None
    two_models.write_text('[models.vectors]\ntask = "tensors"\n')
    assert ortune.json("bench", "vectors", "--iterations", 1)["task"] == "tensors"
