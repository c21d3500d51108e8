"""Runs the commands that the README and the manual show, on small models of the same kinds."""

import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

from support import graphs, nemo, pictures, search, text_classifier, vision, whisper
from support.cli import MINILM, ROOT, SENTENCES
from support.serving import Server

GUIDES = ROOT / "docs/guides.md"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(?:sh|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PYTHON = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"(?:^|^\$ |\| )(?:ortune|\./dev run) (.*)", re.MULTILINE)
# These need a GPU or PyTorch, or fetch runtimes as other tests do. Only their flags are checked.
NOT_RUN = re.compile(r"cuda|tensorrt|--fix|^convert |^runtime (install|update)")
STAND_INS = {MINILM: "minilm-source", "MODEL": "minilm-source", "hf:Xenova/whisper-tiny": "whisper"}
STAND_INS["hf:csukuangfj/sherpa-onnx-nemo-parakeet-tdt-0.6b-v3"] = "parakeet"
SHORT = {"tune": ["--budget", "10s"], "bench": ["--duration", "200ms"]}
# These guides run one by one, on `search_and_vision`, and their Python runs too.
# Each has a pattern for something that it must print.
SEARCH_AND_VISION = {
    "Code search": r"^src/\S+:\d+-\d+$",
    "Search with ColBERT": r"^\[ *\d+ +\d+ +\d+\]$",
    "Sparse search with SPLADE": r'"indices":\[\d',
    "Reranking with a causal model": r'"logit":',
    "Picture search and zero-shot labels": r'"label":"(cat|dog)"',
    "Object detection": r'"label":"person"',
    "A model with no task": r"\d+ real texts",
}


def commands_in(text):
    return [line for block in BLOCK.findall(text) for line in COMMAND.findall(block)]


def guides():
    return {each.partition("\n")[0]: each for each in GUIDES.read_text().split("\n## ")}


def commands_of(page):
    if page != GUIDES:
        return commands_in(page.read_text())
    others = (text for title, text in guides().items() if title not in SEARCH_AND_VISION)
    return commands_in("\n".join(others))


def write_tree(folder):
    (folder / "lock").mkdir(parents=True)
    for name in ("main.py", "lock/file.py"):
        (folder / name).write_text("\n\n".join(SENTENCES.read_text().splitlines()[:24]))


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
    segmenter = vision.depth(tmp_path / "segmenter")
    (segmenter / "model.onnx").rename(segmenter / "vision_encoder.onnx")
    for name in ("model", "net", "segmenter/prompt_encoder_mask_decoder"):
        graphs.dense(tmp_path / f"{name}.onnx")
    (segmenter / "ortune.toml").write_text(GUIDES.read_text().split("```toml")[1].split("```")[0])
    pictures.picture(48, 32).save("street.jpg")
    write_tree(tmp_path / "src")
    for name in ("in", "positions", "clicks"):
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


@pytest.fixture
def search_and_vision(files, tmp_path):
    search.colbert(tmp_path / "colbert")
    search.splade(tmp_path / "splade", declared=False)
    search.causal_reranker(tmp_path / "qwen3-reranker", template=None)
    search.tagger(tmp_path / "ner")
    vision.backbone(tmp_path / "dinov2")
    vision.towers(tmp_path / "clip")
    vision.detr(tmp_path / "detr")
    vision.depth(tmp_path / "depth")
    (vision.yolo(tmp_path / "yolo") / "model.onnx").rename("yolo11n.onnx")
    (tmp_path / "labels.txt").write_text("cat\ndog\n")
    texts = SENTENCES.read_text().splitlines()[:8]
    records = (json.dumps({"id": f"p{i}", "text": text}) for i, text in enumerate(texts))
    (tmp_path / "passages.jsonl").write_text("\n".join(records))


def run(ortune, line, short=SHORT):
    """Returns what a command printed, if it was run to its end."""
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
            process = ortune.start(*words, *short.get(words[0], []), stdin=audio)
            printed, said = process.communicate(timeout=300)
        # A busy machine may miss a limit on time.
        assert process.returncode in ((0, 3) if "--max-p95" in words else (0,)), f"{line}\n{said}"
        return printed
    return ""


@pytest.mark.parametrize("page", filter(commands_of, PAGES), ids=lambda page: page.name)
def test_the_commands_work_in_order(ortune, files, page):
    for line in commands_of(page):
        if "-o minilm" in line:  # A bundle is of the CPU runtime here, and later lines use it.
            line = line.replace(" --runtime cuda12", "")
        run(ortune, line)


@pytest.mark.parametrize(("title", "expected"), SEARCH_AND_VISION.items(), ids=SEARCH_AND_VISION)
def test_a_guide_to_search_or_vision(ortune, search_and_vision, capsys, title, expected):
    guide = guides()[title]
    printed = [run(ortune, line, {"tune": ["--budget", "3s"]}) for line in commands_in(guide)]
    for code in PYTHON.findall(guide):
        exec(code, {})
    assert re.search(expected, "".join(printed) + capsys.readouterr().out, re.MULTILINE)


def test_the_example_of_a_pair_template(ortune, tmp_path):
    template = (ROOT / "docs/search.md").read_text().split("```jinja\n")[1].split("```")[0]
    model = search.causal_reranker(tmp_path / "model", template=None)
    pair = ["--query", "a", "--text", "b", f"--pair-template={template}"]
    prompt = "Does the document answer the query?\nQuery: a\nDocument: b\nAnswer yes or no:"
    ids = search.tokenizer().encode(prompt, add_special_tokens=False).ids
    yes, no = search.run(model, ids)[-1, [search.IDS["yes"], search.IDS["no"]]]
    (result,) = ortune.json("rerank", model, *pair)["results"]
    assert result["logit"] == pytest.approx(yes - no, abs=1e-4)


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
