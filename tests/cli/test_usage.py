import os
import pty
import re
import subprocess

import pytest

from support.cli import BUILD, ROOT, require

# Commands that take any model share the flags of each task.
ALSO = dict.fromkeys(["tune", "explain", "export", "bench", "serve"], ("images", "speech"))
ALSO["serve"] += ("operating",)
PAGES = {
    "commands": [
        "tune",
        "embed",
        "rerank",
        "run",
        "inspect",
        "explain",
        "export",
        "providers",
        "cache prune",
        "plan list",
        "plan remove",
    ],
    "bench": ["bench"],
    "doctor": ["doctor"],
    "shipping": ["bundle"],
    "images": ["classify"],
    "serving": ["serve"],
    "speech": ["transcribe"],
    "runtimes": [
        f"runtime {name}" for name in ("list", "install", "verify", "update", "remove", "path")
    ],
}


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ([], "unknown flag `--json`"),
        (["embd", "m"], "did you mean `embed`?"),
        (["embed", "m", "--treads", "2"], "did you mean `--threads`?"),
        (["embed", "--nonsense=1"], "unknown flag `--nonsense`"),
        (["inspect"], "MODEL is required"),
        (["inspect", "m", "extra"], "unexpected argument `extra`"),
        (["inspect", "hf:no-owner"], "hf:owner/name"),
        (["inspect", "hf:a/../b"], "hf:owner/name"),
        (["run", "m", "--threads", "0"], "--threads"),
        (["run", "m", "--threads", "many"], "--threads"),
        (["tune", "m", "--goal", "speed"], "throughput, latency"),
        (["tune", "m", "--budget", "soon"], "`60s`"),
        (["tune", "m", "--budget", "0"], "`60s`"),
        (["tune", "m", "--shapes", "x:1x"], "`1x3x224x224`"),
        (["run", "m", "--dim", "batch"], "NAME=MIN:OPT:MAX"),
        (["runtime", "instal"], "did you mean `install`?"),
        (["cache"], "unknown flag `--json`"),
        (["tune", "m", "--max-relative-error", "y=big"], "OUTPUT="),
    ],
)
def test_wrong_usage_exits_with_2(ortune, words, expected):
    assert expected in ortune.fails("invalid_argument", *words)
    assert ortune(*words, status=2).stdout == ""


def test_an_error_has_a_cause_and_a_hint(ortune):
    assert ortune("inspect", "absent.onnx", status=1).stderr == (
        "error: cannot find the model `absent.onnx`\n"
        "  cause: there is no such file or folder\n\n"
        "hint: pass an .onnx file, a folder that has one, or `hf:owner/name`\n"
    )


def test_a_flag_beats_a_variable(ortune, encoder):
    command = ["embed", encoder, "--text", "a"]
    ortune.env |= {"ORTUNE_THREADS": "3", "ORTUNE_PROVIDER": "cuda"}
    assert "`cuda`" in ortune.fails("provider", *command)
    command += ["--provider", "cpu"]
    assert ortune.json(*command)["settings"]["threads"] == 3
    assert ortune.json(*command, "--threads", 5)["settings"]["threads"] == 5
    ortune.env["ORTUNE_THREADS"] = "lots"
    assert "ORTUNE_THREADS" in ortune.fails("invalid_argument", *command)


@pytest.mark.parametrize("no_color", ["", "1"])
def test_bars_and_colour_are_for_terminals(ortune, encoder, no_color):
    assert "\x1b" not in ortune("embed", encoder, "--text", "a").stderr
    ortune.env |= {"NO_COLOR": no_color, "TERM": "xterm"}
    screen, terminal = pty.openpty()
    ortune.start(
        "embed", encoder, "--text", "a b c", "--max-tokens", 3, stderr=terminal
    ).communicate()
    shown = os.read(screen, 4096).decode()
    os.close(screen)
    os.close(terminal)
    assert "\rembedding" in shown
    assert ("\x1b[1;33mwarning:" in shown) == (not no_color)


@pytest.mark.parametrize(
    ("page", "command"), [(page, each) for page, all in PAGES.items() for each in all]
)
def test_the_manual_has_every_flag(ortune, page, command):
    manual = "".join(
        (ROOT / f"docs/{name}.md").read_text()
        for name in {page, "commands", "options", *ALSO.get(command, ())}
    )
    flags = set(re.findall(r"--(?!no-|help)[a-z-]+", ortune(*command.split(), "--help").stdout))
    assert "--json" in flags
    assert {flag for flag in flags if not re.search(f"[`[ ]{flag}", manual)} == set()


def test_the_tasks_are_completed(ortune):
    script = ortune("manual", "bash").stdout + "_ortune_offers '' tune --task"
    offers = subprocess.check_output([require("bash"), "-c", script], text=True).split()
    assert {"embed", "classify_text", "tensors"} <= set(offers)


def test_the_reference_of_options_is_current(ortune):
    assert (ROOT / "docs/options.md").read_text() == ortune("manual", "options").stdout, (
        "run ./dev run manual options > docs/options.md"
    )


def test_the_core_library_loads_no_network_or_archive_code():
    needed = subprocess.check_output([require("ldd"), BUILD / "lib/libortune.so"], text=True)
    assert "libprotobuf" in needed
    assert not re.search("curl|archive|jpeg|png|ssl|crypto|onnxruntime", needed)


def test_the_command_starts_without_the_codecs():
    needed = subprocess.check_output([require("ldd"), BUILD / "bin/ortune"], text=True)
    assert "libortune_io" in needed
    assert not re.search("libav|swresample|webp|tiff|gif|heif", needed)
