"""Each task from end to end on Python's `onnxruntime`, with nothing of ortune's."""

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from PIL import Image
from tokenizers import Tokenizer

from peers import confined_threads, mean_pooled, sorted_batches
from speech_peer import PROMPT, spectrogram

# Takes a list of inputs, or an array of rows, and gives an answer for each.
Run = Callable[[Any], Any]
# Gives something like an InferenceSession, from a file and the threads of each stream.
Load = Callable[[Path, int], Any]
PLAIN_BATCH = 32


@dataclass(frozen=True)
class Pipeline:
    answer: Run  # For one batch of what `encode` gives.
    encode: Run = lambda items: items
    length: Callable[[Any], int] | None = None  # What care sorts by.
    counts_tokens: bool = False  # A batch's size is its rows times its greatest length.


def session_of(path: Path, threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(str(path), options)


def tokenizer_of(folder: Path, max_tokens: int) -> Any:
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.enable_truncation(max_tokens)
    tokenizer.no_padding()
    return tokenizer


def texts(folder: Path, threads: int, max_tokens: int, load: Load = session_of) -> Pipeline:
    """Mean-pooled vectors, or a classifier's best classes."""
    tokenizer, session = tokenizer_of(folder, max_tokens), load(folder / "model.onnx", threads)
    names, output = [each.name for each in session.get_inputs()], session.get_outputs()[0].name

    def answer(rows: list[list[int]]) -> Any:
        lengths = np.array([len(row) for row in rows])
        filled = np.arange(lengths.max()) < lengths[:, None]
        ids, mask = np.zeros(filled.shape, np.int64), filled.astype(np.int64)
        ids[filled] = np.concatenate(rows)
        feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        feed["position_ids"] = np.tile(np.arange(lengths.max()), (len(ids), 1))
        (result,) = session.run([output], {name: feed[name] for name in names})
        return result.argmax(axis=1) if result.ndim == 2 else mean_pooled(result, mask)

    def encode(items: list[str]) -> list[list[int]]:
        return [each.ids for each in tokenizer.encode_batch_fast(items)]

    return Pipeline(answer, encode, len, counts_tokens=True)


def normalised(picture: Any, mean: Any, deviation: Any) -> Any:
    """Channels first, from bytes with channels last."""
    planes = picture.transpose(2, 0, 1).astype(np.float32, order="C")
    planes -= 255 * np.array(mean, np.float32)[:, None, None]
    planes /= 255 * np.array(deviation, np.float32)[:, None, None]
    return planes


def pixels(
    picture: Image.Image,
    side: int,
    crop: float,
    mean: Any,
    deviation: Any,
    whole: Callable[[float], int] = round,
) -> Any:
    """A bicubic resize of the shorter side, the square in the centre, and channels first.

    `whole` places the square. timm rounds, and transformers rounds down.
    """
    shorter = int(side / crop)
    width, height = (each * shorter // min(picture.size) for each in picture.size)
    left, top = whole((width - side) / 2), whole((height - side) / 2)
    resized = picture.resize((width, height), Image.Resampling.BICUBIC)
    return normalised(np.asarray(resized)[top : top + side, left : left + side], mean, deviation)


def recipe_of(folder: Path) -> tuple[Any, ...]:
    """What `pixels` takes after the picture, for a timm model."""
    config = json.loads((folder / "config.json").read_text())["pretrained_cfg"]
    return config["input_size"][-1], config["crop_pct"], config["mean"], config["std"]


def pictures(folder: Path, threads: int) -> Pipeline:
    """The best classes of a timm model, from decoded pixels."""
    recipe = recipe_of(folder)
    session = session_of(folder / "model.onnx", threads)
    name = session.get_inputs()[0].name

    def answer(items: list[Any]) -> Any:
        batch = np.stack([pixels(Image.fromarray(each), *recipe) for each in items])
        return session.run(None, {name: batch})[0].argmax(axis=1)

    return Pipeline(answer)


def tensors(path: Path, threads: int, load: Load = session_of) -> Pipeline:
    """It computes every output, and answers with the first."""
    session = load(path, threads)
    name = session.get_inputs()[0].name
    return Pipeline(lambda rows: session.run(None, {name: rows})[0])


def speech(folder: Path, threads: int, filters: Any) -> Pipeline:
    """Greedy decoding with the key-value cache. A clip leaves its batch when it ends."""
    encoder, first, later = (
        session_of(folder / f"{name}_model.onnx", threads)
        for name in ("encoder", "decoder", "decoder_with_past")
    )
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    config = json.loads((folder / "generation_config.json").read_text())
    prompt = [tokenizer.token_to_id(token) for token in PROMPT]
    suppressed = np.array(config["suppress_tokens"])
    wanted = [each.name for each in later.get_inputs()]

    def step(session: Any, feed: dict[str, Any], cache: dict[str, Any]) -> Any:
        logits, *present = session.run(None, feed)
        for output, values in zip(session.get_outputs()[1:], present, strict=True):
            cache[output.name.replace("present", "past_key_values")] = values
        logits[:, -1, suppressed] = -np.inf
        return logits[:, -1]

    def answer(clips: list[Path]) -> list[str]:
        features = np.stack([spectrogram(clip, filters) for clip in clips])
        states = encoder.run(None, {"input_features": features})[0]
        cache: dict[str, Any] = {}
        feed = {"input_ids": np.array([prompt] * len(clips)), "encoder_hidden_states": states}
        logits = step(first, feed, cache)
        logits[:, config["begin_suppress_tokens"]] = -np.inf
        active = np.arange(len(clips))
        tokens: list[list[int]] = [[] for _ in clips]
        for position in range(len(prompt), config["max_length"]):
            best = logits.argmax(axis=1)
            going = best != config["eos_token_id"]
            if not going.any():
                break
            if not going.all():
                active, best = active[going], best[going]
                cache = {name: values[going] for name, values in cache.items()}
            for row, token in zip(active, best, strict=True):
                tokens[row].append(int(token))
            feed = cache | {"input_ids": best[:, None], "cache_position": np.array([position])}
            logits = step(later, {name: feed[name] for name in wanted}, cache)
        return [tokenizer.decode(each).strip() for each in tokens]

    return Pipeline(answer, length=lambda clip: int(clip.stat().st_size))


def in_order(pipeline: Pipeline, rows: Any, size: int, each: Any = map) -> list[Any]:
    batches = [rows[first : first + size] for first in range(0, len(rows), size)]
    return [answer for batch in each(pipeline.answer, batches) for answer in batch]


def plain(load: Callable[[int], Pipeline]) -> Run:
    """Every option at its default, and batches in the given order."""
    pipeline = load(confined_threads() or 0)
    return lambda items: in_order(pipeline, pipeline.encode(items), PLAIN_BATCH)


def careful(pipeline: Pipeline, streams: int, size: int) -> Run:
    """Sorted or fixed batches. The streams are Python threads that share the sessions."""
    each: Any = ThreadPoolExecutor(streams).map if streams > 1 else map

    def run(items: Any) -> list[Any]:
        rows = pipeline.encode(items)
        if pipeline.length is None:
            return in_order(pipeline, rows, size, each)
        lengths = [pipeline.length(row) for row in rows]
        batches = list(sorted_batches(lengths, size, pipeline.counts_tokens))
        results = each(pipeline.answer, [[rows[index] for index in batch] for batch in batches])
        answers: dict[int, Any] = {}
        for batch, result in zip(batches, results, strict=True):
            answers.update(zip(batch, result, strict=True))
        return [answers[index] for index in range(len(rows))]

    return run
