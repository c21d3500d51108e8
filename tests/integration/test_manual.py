"""Runs the commands that the README and the manual show, on small models of the same kinds."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

from support import graphs, nemo, pictures, text_classifier, whisper
from support.cli import MINILM, ROOT, SENTENCES
from support.serving import Server

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(?:sh|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"(?:^|^\$ |\| )(?:ortune|\./dev run) (.*)", re.MULTILINE)
# These need a GPU, or fetch runtimes as other tests do. Only their flags are checked.
NOT_RUN = re.compile(r"cuda|tensorrt|--fix|^runtime (install|update)")
STAND_INS = {MINILM: "minilm-source", "MODEL": "minilm-source", "hf:Xenova/whisper-tiny": "whisper"}
STAND_INS["hf:csukuangfj/sherpa-onnx-nemo-parakeet-tdt-0.6b-v3"] = "parakeet"
SHORT = {"tune": ["--budget", "10s"], "bench": ["--duration", "200ms"]}


def commands_of(page):
    return [line for block in BLOCK.findall(page.read_text()) for line in COMMAND.findall(block)]


@pytest.fixture
def files(ortune, tmp_path, monkeypatch):
    """Everything that the commands name."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".git").mkdir()
    del ortune.env["ORTUNE_CONFIG"]
    graphs.encoder(tmp_path / "minilm-source")
    graphs.cross_encoder(tmp_path / "ms-marco")
    text_classifier.build(tmp_path / "sst2")
    whisper.write(tmp_path / "whisper")
    nemo.write(tmp_path / "parakeet")
    processor = {"image_processor_type": "ConvNextImageProcessor", "size": 8}
    pictures.mirror(tmp_path / "resnet-50", ("batch", 3, 8, 8), preprocessor_config=processor)
    classes = {"id2label": {index: f"class {index}" for index in range(3 * 8 * 8)}}
    graphs.write_json(tmp_path / "resnet-50/config.json", classes)
    (tmp_path / "labelled").mkdir()
    pictures.save_all(tmp_path / "labelled/class_0", [pictures.picture(16, 16)])
    graphs.write_json(tmp_path / "labelled.jsonl", {"text": "A lovely film.", "label": "calm"})
    modules = ("segmenter/vision_encoder", "segmenter/prompt_encoder_mask_decoder")
    for name in ("model", "net", *modules):
        graphs.dense(tmp_path / f"{name}.onnx")
    guides = (ROOT / "docs/guides.md").read_text()
    (tmp_path / "segmenter/ortune.toml").write_text(guides.split("```toml")[1].split("```")[0])
    for name in ("in", "positions", "pictures", "clicks"):
        np.savez(f"{name}.npz", x=graphs.normal(64, 64))
    shutil.copytree(SENTENCES.parent, "examples/data")
    texts = SENTENCES.read_text().splitlines()[:64]
    for name in ("texts.txt", "queries.txt"):
        (tmp_path / name).write_text("\n".join(texts))
    for name in ("code.jsonl", "candidates.jsonl"):
        graphs.write_texts(tmp_path / name, texts)
    pictures.save_all(tmp_path / "photos", [pictures.picture(16, 16)])
    for name in ("talk.mp3", "calls/a.wav", "clips/a.wav"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        whisper.write_clip(tmp_path / name, whisper.babble(1.5))
    (whisper.babble(1.5) * 32767).astype("<i2").tofile("microphone")


def run(ortune, line):
    words = [STAND_INS.get(word, word) for word in shlex.split(line, comments=True)]
    if NOT_RUN.search(line.partition("#")[0]):
        usage = ortune(*words[: 2 if words[0] == "runtime" else 1], "--help").stdout
        flags = re.compile(r"--[\w-]+")
        assert set(filter(flags.fullmatch, words)) <= set(flags.findall(usage))
    elif words[0] == "serve":
        with Server(ortune, *words[1:]) as server:
            assert server.ask("/v2/health/ready").status == 200
    else:
        if "--budget" in words:
            at = words.index("--budget")
            del words[at : at + 2]
        with Path("microphone").open("rb") as audio:
            process = ortune.start(*words, *SHORT.get(words[0], []), stdin=audio)
            said = process.communicate(timeout=300)[1]
        # A busy machine may miss a limit on time.
        assert process.returncode in ((0, 3) if "--max-p95" in words else (0,)), f"{line}\n{said}"


@pytest.mark.parametrize("page", filter(commands_of, PAGES), ids=lambda page: page.name)
def test_the_commands_work_in_order(ortune, files, page):
    for line in commands_of(page):
        if "-o minilm" in line:  # A bundle is of the CPU runtime here, and later lines use it.
            line = line.replace(" --runtime cuda12", "")
        run(ortune, line)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = "".join(page.read_text().split("```")[::2])
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            plain = (re.sub(r"[^\w -]", "", each).lower() for each in headings)
            assert anchor in [each.replace(" ", "-") for each in plain]


def test_the_messages_of_troubleshooting_are_the_programs():
    files = [*(ROOT / "src").rglob("*.cpp"), *(ROOT / "src").rglob("*.h")]
    source = "".join(file.read_text() for file in files)
    page = (ROOT / "docs/troubleshooting.md").read_text().partition("## Limits")[0]
    messages = re.findall(r"^\| (?!Message)(.*?) \|", page, re.MULTILINE)
    assert messages
    for message in messages:
        words = message.removesuffix(" IR version").split("…")
        assert re.search("`{}`".join(map(re.escape, words)), source), message
