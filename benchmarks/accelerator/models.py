"""Makes a folder for each workload, from the real model or from a pack.

A folder has `model/` for ortune and ONNX Runtime, `checkpoint/` for PyTorch, the inputs, and
`about.json`. The inputs are in two pools: `seen` for every choice of settings, `unseen` for races.
"""

import functools
import json
import shutil
import tarfile
import tempfile
import wave
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import corpora
import tower
from accelerator import skeletons
from harness import MINILM, ORTUNE, STORE, folder_from, say
from measure import run_json

FOLDER = STORE.parent / "bench-gpu"
POOLS = ("seen", "unseen")
PACKED_CLIPS = 5  # In each pool.
SEEDED_TOKENS = 32  # Too few for ortune to stop a clip early as a loop.
POSITION_SPREAD = 1.5  # With the real one, a seeded decoder says the same token at every step.


def read_json(path: Path) -> Any:
    return json.loads(path.read_text())


def link(folder: Path, name: str, source: Path | str) -> None:
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).symlink_to(Path(source).resolve())


def link_hub_files(folder: Path, repository: str, *names: str) -> None:
    from huggingface_hub import hf_hub_download

    for name in names:
        link(folder, name, hf_hub_download(repository, name))


def make_embed(folder: Path, _quick: bool) -> dict[str, Any]:
    source = "sentence-transformers/all-MiniLM-L6-v2"
    graph = Path(run_json([ORTUNE, "inspect", MINILM, "--json"])["model"]["path"])
    (folder / "model/onnx").mkdir(parents=True)
    shutil.copyfile(graph, folder / "model/onnx/model.onnx")  # The store may not last.
    tokenizer = "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"
    settings = "config.json", "modules.json", "sentence_bert_config.json", "1_Pooling/config.json"
    link_hub_files(folder / "model", source, *tokenizer, *settings)
    link_hub_files(folder / "checkpoint", source, "config.json", "model.safetensors")
    texts = {pool: corpora.build(others=pool == "seen")["short"] for pool in POOLS}
    (folder / "texts.json").write_text(json.dumps(texts))
    return {"name": "all-MiniLM-L6-v2", "seeded": False}


def make_chess(folder: Path, quick: bool) -> dict[str, Any]:
    blocks, filters, squeezed = (2, 32, 8) if quick else (15, 192, 32)
    (folder / "model").mkdir()
    tower.write(folder / "model/model.onnx", blocks, filters, squeezed)
    return {"name": f"Chess tower, {blocks}x{filters} SE", "seeded": True}


def samples_of(path: Path) -> Any:
    with wave.open(str(path)) as clip:
        return np.frombuffer(clip.readframes(clip.getnframes()), "<i2")


def make_whisper(folder: Path, quick: bool) -> dict[str, Any]:
    from transformers import WhisperFeatureExtractor

    name = "whisper-tiny" if quick else "whisper-base"
    task = "automatic-speech-recognition-with-past"
    exported = folder_from("export_models.py", task, f"openai/{name}")
    for path in exported.iterdir():
        if path.name not in ("vocab.json", "merges.txt", "normalizer.json"):
            link(folder / "model", path.name, path)
    link(folder / "checkpoint", "config.json", exported / "config.json")
    link_hub_files(folder / "checkpoint", f"openai/{name}", "model.safetensors")
    filters = WhisperFeatureExtractor.from_pretrained(exported).mel_filters
    np.save(folder / "filters.npy", filters.T.astype(np.float32))
    for pool, clips in zip(POOLS, ("tuning", "unseen"), strict=True):
        paths = sorted(folder_from("speech_clips.py", clips).glob("*.wav"))
        np.savez(folder / f"{pool}.npz", *map(samples_of, paths))
    return {"name": name, "seeded": False}


MAKERS = {"embed": make_embed, "chess": make_chess, "whisper": make_whisper}


def kept(name: str, make: Callable[[Path], dict[str, Any]]) -> Path:
    """A folder that is made once, and appears only when it is complete."""
    if not (FOLDER / name).exists():
        say(f"making {FOLDER / name}")
        FOLDER.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
            (folder := Path(scratch) / name).mkdir()
            about = make(folder)
            (folder / "about.json").write_text(json.dumps(about))
            folder.rename(FOLDER / name)
    return FOLDER / name


def unpack(folder: Path, archive: Path) -> dict[str, Any]:
    with tarfile.open(archive) as tar:
        tar.extractall(folder, filter="data")
    skeletons.fill(folder)
    return {**read_json(folder / "about.json"), "seeded": True}


def folder_of(workload: str, quick: bool, packs: Path | None = None) -> Path:
    if packs is None or workload == "chess":
        name = f"{workload}-quick" if quick and workload != "embed" else workload
        return kept(name, lambda folder: MAKERS[workload](folder, quick))
    archive = packs / f"{workload}.tar.xz"
    name = f"{workload}-{zlib.crc32(archive.read_bytes()):08x}"
    return kept(name, functools.partial(unpack, archive=archive))


def fit_whisper_to_seeds(folder: Path) -> None:
    """Seeded weights only babble, so a few clips will do, and each gets as many tokens."""
    for pool in POOLS:
        with np.load(folder / f"{pool}.npz") as clips:
            shortest = sorted(clips.values(), key=len)[:PACKED_CLIPS]
        np.savez(folder / f"{pool}.npz", *shortest)
    index = read_json(folder / skeletons.INDEX)
    index["weights"][index["checkpoint"]["model.decoder.embed_positions.weight"]][2] = (
        POSITION_SPREAD
    )
    (folder / skeletons.INDEX).write_text(json.dumps(index))
    path = folder / "model/generation_config.json"
    config = read_json(path)
    special = range(
        config["eos_token_id"] + 1, read_json(path.with_name("config.json"))["vocab_size"]
    )
    config["suppress_tokens"] = sorted({*config["suppress_tokens"], *special})
    config["min_new_tokens"] = config["max_new_tokens"] = SEEDED_TOKENS
    path.write_text(json.dumps(config))


def pack(workload: str, quick: bool, packs: Path) -> Path:
    """Writes all that `folder_of` needs on a machine with no network."""
    source, archive = folder_of(workload, quick), packs / f"{workload}.tar.xz"
    packs.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        heavy = shutil.ignore_patterns("*.onnx", "*.safetensors", "converted")
        folder = Path(shutil.copytree(source, Path(scratch) / workload, ignore=heavy))
        skeletons.strip(source, folder)
        if workload == "whisper":
            fit_whisper_to_seeds(folder)
        with tarfile.open(archive, "w:xz") as tar:
            tar.add(folder, ".", filter=lambda member: member.replace(mtime=0, deep=False))
    return archive
