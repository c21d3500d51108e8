"""`convert` without PyTorch: what it refuses, which files and Python it takes, and what it leaves.

tests/real_models/test_converted.py has the real exports.
"""

import json
import os
import re
import signal
import sys
import venv
import zipfile
from pathlib import Path

import pytest

from support import graphs
from support.cli import ROOT

BERT = {"model_type": "bert", "architectures": ["BertModel"]}
TRANSFORMER = {"type": "sentence_transformers.models.Transformer", "path": ""}
POOLING = {"type": "sentence_transformers.models.Pooling", "path": "1_Pooling"}
PINS = (ROOT / "src/convert/python/requirements.txt").read_text()
# For a pin that depends on the Python, the last is for the newest.
VERSIONS = dict(re.findall(r"^([\w-]+)==([\w.]+)", PINS, re.MULTILINE))
TELLS_ITS_PLACE = "raise RuntimeError(f'imported {__file__}')"

# The real Python does the survey. The export is a folder that the test has made, with a list of
# the files that the exporter was shown.
STAND_IN = """#!{python}
import json, os, pathlib, shutil, sys
work = pathlib.Path(sys.argv[2]).parents[1]
if sys.argv[3] == "survey":
    os.execv({surveyor!r}, [{surveyor!r}, *sys.argv[1:]])
shutil.copytree({export!r}, work / "output")
source = work / "source"
seen = sorted(str(p.relative_to(source)) for p in source.rglob("*") if p.is_file())
(work / "output/seen.json").write_text(json.dumps(seen))
checks = [dict(inputs=dict(input_ids=[1, 7]), relative_error=2e-7)]
answer = dict(task="feature-extraction", runs_as=["embed"], checks=checks)
answer.update(warnings=[], packages={{}})
(work / "answer.json").write_text(json.dumps(answer))
"""


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return folder


def metadata(name, version):
    text = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    return f"{name.replace('-', '_')}-{version}.dist-info", text


def python_with(folder, versions, transformers=TELLS_ITS_PLACE):
    """A real Python whose packages are only names, but for the first that the exporter imports."""
    venv.create(folder, symlinks=True)
    (site,) = folder.glob("lib/*/site-packages")
    for info, text in map(metadata, versions, versions.values()):
        write(site, {f"{info}/METADATA": text})
    write(site, {"transformers.py": transformers})
    return folder / "bin/python3"


@pytest.fixture
def source(ortune, tmp_path, monkeypatch):
    """The current folder has the model, and nothing else. `ortune` finds no Python by itself."""
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        ortune.env.pop(name, None)
    ortune.env["PATH"] = str(tmp_path / "nothing")
    write(tmp_path / "work/source", {"config.json": BERT, "model.safetensors": "weights"})
    monkeypatch.chdir(tmp_path / "work")
    return Path("source")


@pytest.fixture
def stand_in(ortune, source, tmp_path):
    """Puts it on PATH, and returns the folder that it gives as the export."""
    export = graphs.encoder(tmp_path / "export")
    surveyor = str(python_with(tmp_path / "full", VERSIONS))
    script = STAND_IN.format(python=sys.executable, surveyor=surveyor, export=str(export))
    (write(tmp_path / "bin", {"python3": script}) / "python3").chmod(0o755)
    ortune.env["PATH"] = str(tmp_path / "bin")
    return export


def left():
    return sorted(path.name for path in Path().iterdir())


def seen(folder="out"):
    return json.loads(Path(folder, "seen.json").read_text())


def test_the_folder_appears_and_its_command_works(ortune, source, stand_in):
    printed = ortune("convert", source, "-o", "my model/").stdout
    assert "input_ids [1, 7]: within 2e-07 of PyTorch" in printed
    assert "ortune embed 'my model/'" in printed
    assert left() == ["my model", "source"]
    assert ortune.json("embed", "my model", "--text", "a")["texts"] == 1

    document = ortune.json("convert", source, "-o", "new/out")
    assert document["checks"] == [{"inputs": {"input_ids": [1, 7]}, "relative_error": 2e-7}]
    assert (document["command"], document["pinned"], document["commit"]) == ("embed", False, None)
    assert document["bytes"] == sum(Path("new/out", f).stat().st_size for f in document["files"])


def test_nothing_is_replaced(ortune, source, stand_in):
    Path("empty").mkdir()
    Path("link").symlink_to("nowhere")
    for taken in (source, source / "config.json", "empty", "link", "."):
        assert "there already" in ortune.fails("io", "convert", source, "-o", taken)
    assert "-o DIR" in ortune.fails("invalid_argument", "convert", source)
    assert left() == ["empty", "link", "source"]


def test_a_setting_that_cannot_be_followed_stops_it(ortune, source, stand_in):
    write(stand_in, {"sentence_bert_config.json": {"novelty": 1}})
    error = ortune.fails("unsupported", "convert", source, "-o", "new/out")
    assert "novelty" in error
    assert "--task feature-extraction" in error
    assert left() == ["source"]
    (warning,) = ortune.json("convert", source, "-o", "out", "--task", "embed")["warnings"]
    assert "novelty" in warning


def test_the_exporter_sees_no_code_data_or_needless_weights(ortune, source, stand_in):
    kept = {"modules.json": [TRANSFORMER, POOLING], "1_Pooling/config.json": {}, "LICENSE": "x"}
    kept |= {"README.md": "<p>", "vocab.txt": "<pad>", "spiece.model": "x"}
    others = ["modeling.py", "1_Pooling/a.py", "pytorch_model.bin", "train.json", "old/config.json"]
    write(source, kept | dict.fromkeys(others, "x"))
    ortune("convert", source, "-o", "out")
    assert seen() == sorted([*kept, "config.json", "model.safetensors"])
    ortune("convert", source, "-o", "trusted", "--trust-remote-code")
    assert set(seen("trusted")) - set(seen()) == {"modeling.py", "1_Pooling/a.py"}


def test_shards_and_missing_weights(ortune, source, stand_in):
    write(source, {"model.safetensors": "version https://git-lfs.github.com/spec/v1"})
    assert "git lfs pull" in ortune.fails("invalid_model", "convert", source, "-o", "out")
    (source / "model.safetensors").unlink()
    assert "neither" in ortune.fails("not_found", "convert", source, "-o", "out")
    index = "model.safetensors.index.json"
    write(source, {"1.bin": "x", "2.bin": "x"})
    for shard in ("absent.safetensors", "../source/1.bin", "config.json", 3):
        write(source, {index: {"weight_map": {"a": shard}}})
        assert index in ortune.fails("invalid_model", "convert", source, "-o", "out")
    write(source, {index: {"weight_map": {"a": "1.bin", "b": "1.bin"}}})
    ortune("convert", source, "-o", "out")
    assert seen() == ["1.bin", "config.json", index]


def test_a_model_on_the_hub(ortune, hub, source, stand_in):
    write(source, {"pytorch_model.bin": "x", "modeling.py": "x"})
    hub.token = ortune.env["HF_TOKEN"] = "secret"
    commit = hub.publish("acme/torch", source, "v2")
    document = ortune.json("convert", "acme/torch@v2", "-o", "out")
    assert (document["source"], document["commit"]) == ("hf:acme/torch@v2", commit)
    assert not hub.asked_for(".bin") + hub.asked_for(".py")
    assert "HTTP 404" in ortune.fails("not_found", "convert", "hf:acme/torch", "-o", "main")
    ortune("convert", "hf:acme/torch@v2", "-o", "again", "--offline")
    assert seen("again") == seen() == ["config.json", "model.safetensors"]

    # A folder of that name comes first, and a refusal comes before the weights.
    write(Path("acme/torch@v2"), {"config.json": BERT, "pytorch_model.bin": "x"})
    assert ortune.json("convert", "acme/torch@v2", "-o", "local")["commit"] is None
    hub.publish("acme/code", write(source, {"config.json": BERT | {"auto_map": {"a": "b.C"}}}))
    hub.requests.clear()
    ortune.fails("invalid_argument", "convert", "acme/code", "-o", "code")
    assert not hub.asked_for(".safetensors")


@pytest.mark.parametrize(
    ("files", "code", "said"),
    [
        ({"config.json": BERT | {"auto_map": {"a": "b.C"}}}, "invalid_argument", "--trust-remote"),
        ({"tokenizer_config.json": {"auto_map": ["a.B"]}}, "invalid_argument", "--trust-remote"),
        ({"modules.json": [TRANSFORMER, {"type": "os.system"}]}, "invalid_argument", "os.system"),
        (
            {
                "modules.json": [
                    TRANSFORMER,
                    {"type": "sentence_transformers.Dense", "path": "2_Dense"},
                ],
                "2_Dense/config.json": {"activation_function": "os.abort"},
            },
            "invalid_argument",
            "os.abort",
        ),
        ({"modules.json": [{"type": "own.Transformer"}]}, "unsupported", "first module"),
        ({"modules.json": [TRANSFORMER | {"path": "../.."}]}, "invalid_model", "outside"),
        ({"modules.json": [7]}, "invalid_model", "modules.json"),
        ({"config.json": "{"}, "invalid_model", "config.json"),
        ({"config.json": {}}, "invalid_model", "model_type"),
        ({"config.json": BERT | {"quantization_config": {"bits": 4}}}, "unsupported", "quantised"),
        ({"config.json": BERT | {"architectures": ["ForFun"]}}, "invalid_argument", "--task"),
        ({"adapter_config.json": {}}, "unsupported", "merge"),
    ],
)
def test_what_the_settings_rule_out(ortune, source, files, code, said):
    write(source, files)
    assert said in ortune.fails(code, "convert", source, "-o", "out", "--python", sys.executable)
    assert left() == ["source"]


def test_what_is_no_model_or_task(ortune, source):
    assert "no such folder" in ortune.fails("not_found", "convert", "absent", "-o", "out")
    weights = source / "model.safetensors"
    assert "single file" in ortune.fails("invalid_argument", "convert", weights, "-o", "out")
    assert "config.json" in ortune.fails("invalid_model", "convert", ".", "-o", "out")
    flags = ["-o", "out", "--task", "embedd", "--python", sys.executable]
    assert "fill-mask" in ortune.fails("invalid_argument", "convert", source, *flags)


def test_the_first_python_with_the_packages_is_taken(ortune, source, tmp_path):
    def outcome(code, *flags):
        return ortune.fails(code, "convert", source, "-o", "out", "--offline", *flags)

    assert "none is on PATH" in outcome("not_found")
    broken = write(tmp_path / "broken", {"python3": "#!/bin/sh\necho no such version; exit 1"})
    (broken / "python3").chmod(0o755)
    ortune.env["PATH"] = str(broken)
    assert "no such version" in outcome("not_found")

    newer = python_with(tmp_path / "newer", VERSIONS | {"transformers": "5.1.0"})
    ortune.env["VIRTUAL_ENV"] = str(tmp_path / "newer")
    assert "lacks transformers>=4.56,<4.58 (it has 5.1.0)" in outcome("network")
    ortune.env["PATH"] = str(python_with(tmp_path / "on-path", VERSIONS).parent)
    assert "/on-path/" in outcome("unsupported")
    ortune.env["_ORTUNE_PYTHON"] = str(python_with(tmp_path / "wheel", VERSIONS))
    assert "/wheel/" in outcome("unsupported")
    assert "offline mode" in outcome("network", "--python", newer)
    assert ortune.json("cache", "list")["entries"] == []


def test_nothing_is_imported_from_here_or_from_the_model(ortune, source, tmp_path):
    names = ("json.py", "sitecustomize.py", "transformers.py", "ortune_convert/__init__.py")
    for folder in (Path(), source):
        write(folder, dict.fromkeys(names, f"open({str(tmp_path / 'ran')!r}, 'w')"))
    ortune.env |= {"PYTHONPATH": f".:{source.resolve()}", "PATH": ".:"}
    flags = ["-o", "out", "--python", python_with(tmp_path / "own", VERSIONS)]
    assert "/own/" in ortune.fails("unsupported", "convert", source, *flags, "--trust-remote-code")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupt_leaves_nothing(ortune, source, tmp_path, number):
    # The pipe reads as ended once the exporter is gone.
    os.mkfifo(pipe := tmp_path / "pipe")
    waits = f"import time; pipe = open({str(pipe)!r}, 'w'); time.sleep(600)"
    python = python_with(tmp_path / "slow", VERSIONS, waits)
    with ortune.start("convert", source, "-o", "out", "--python", python) as process:
        with pipe.open() as exporter:
            assert len(left()) == 2
            process.send_signal(number)
            assert exporter.read() == ""
        assert process.wait() == -number
    assert left() == ["source"]


def write_wheel(folder, name, version, files=None, requires=""):
    info, text = metadata(name, version)
    with zipfile.ZipFile(folder / info.replace(".dist-info", "-py3-none-any.whl"), "w") as wheel:
        wheel.writestr(f"{info}/METADATA", text + requires)
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")
        for file, content in (files or {}).items():
            wheel.writestr(file, content)


def test_the_pinned_packages_are_installed_once_and_can_be_removed(ortune, source, tmp_path):
    """The index has stand-ins, and `torch` can be installed only in its build for the CPU."""
    index = tmp_path / "index"
    index.mkdir()
    ortune.env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(index)}
    command = ["convert", source, "-o", "out", "--python", sys.executable]
    assert "pip could not install" in ortune.fails("network", *command)
    assert not list(ortune.home.glob("cache/*/pa*"))

    for name, version in re.findall(r"^([\w-]+)==([\w.]+)", PINS, re.MULTILINE):
        files = {"transformers.py": TELLS_ITS_PLACE} if name == "transformers" else {}
        write_wheel(index, name, version, files, "Requires-Dist: cuda\n" * (name == "torch"))
        if name == "torch":
            write_wheel(index, name, f"{version}+cpu")
    both = [ortune.start(*command) for _ in range(2)]
    said = [process.communicate()[1] for process in both]
    assert sum("GB on disk" in each for each in said) == 1
    (entry,) = ortune.json("cache", "list")["entries"]
    assert all(f"imported {entry['path']}/packages/" in each for each in said)
    assert entry["bytes"] > len(TELLS_ITS_PLACE)
    assert entry["path"] in ortune.fails("unsupported", *command, "--offline")

    assert ortune.json("cache", "clear")["freed"] == entry["bytes"]
    assert "offline mode" in ortune.fails("network", *command, "--offline")
    assert left() == ["source"]
