"""What is raced: the rows of the table, their inputs, and how answers are compared with FP32."""

import functools
import math
import random
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import tower
from accelerator.models import read_json
from transcripts import changed_words, words_of

MAX_TOKENS = 256
POSITIONS = 1024  # In each pool.
# Turns are numbered. The races have 0 and up, and these two take their inputs from the seen pool.
WARM_UP, TRIAL = -2, -1


@dataclass(frozen=True)
class Row:
    workload: str
    title: str
    size: int  # The inputs in a call.
    calls: int  # In a turn. Each waits for the last one's answers.
    checked: int  # The inputs of each turn whose answers are compared with FP32.
    joined: tuple[int, int] = (1, 1)  # How many short texts make one.


UNITS = {"embed": "texts", "chess": "positions", "whisper": "clips"}
ROWS = [
    Row("embed", "short texts", 16_384, 1, 48),
    Row("embed", "passages", 4096, 1, 24, joined=(4, 12)),
    Row("chess", "batches of 16", 16, 96, 16),
    Row("chess", "batches of 64", 64, 64, 16),
    Row("chess", "batches of 256", 256, 32, 16),
    Row("whisper", "64 clips at once", 64, 1, 4),
    Row("whisper", "one clip at a time", 1, 3, 3),
]
QUICK_ROWS = [
    Row("embed", "short texts", 8, 1, 8),
    Row("embed", "passages", 2, 1, 2, joined=(3, 5)),
    Row("chess", "batches of 16", 16, 2, 16),
    Row("whisper", "one clip at a time", 1, 1, 1),
]


@functools.cache
def pool_of(workload: str, folder: Path, seen: bool) -> Any:
    name = "seen" if seen else "unseen"
    if workload == "embed":
        return read_json(folder / "texts.json")[name]
    if workload == "chess":
        return tower.positions(POSITIONS, seed=int(seen))
    with np.load(folder / f"{name}.npz") as clips:
        return [each.astype(np.float32) / 32768 for each in clips.values()]


def calls_of(row: Row, folder: Path, turn: int) -> list[Any]:
    """Every process draws the same inputs for a turn."""
    pool, draw = pool_of(row.workload, folder, turn < 0), random.Random(turn)

    def call() -> Any:
        if row.workload == "chess":
            first = draw.randrange(len(pool) - row.size)
            return pool[first : first + row.size]
        if row.workload == "whisper":
            return draw.choices(pool, k=row.size)
        return [" ".join(draw.choices(pool, k=draw.randint(*row.joined))) for _ in range(row.size)]

    return [call() for _ in range(row.calls)]


def checked_places(row: Row) -> list[tuple[int, int]]:
    """The call of each input that is checked, and its place there."""
    spread = np.linspace(0, row.calls * row.size - 1, row.checked)
    return [divmod(round(each), row.size) for each in spread]


def answer_at(workload: str, result: Any, place: int) -> Any:
    """One input's part of a call's result, for JSON: a text, or a vector for each output."""
    if workload == "whisper":
        return result[place]
    return [each[place].tolist() for each in (result if workload == "chess" else [result])]


@dataclass(frozen=True)
class Error:
    text: str
    close: bool  # It is within the limit of ortune's `close`, as far as that can be told.
    broken: bool  # More than rounding is at work, so the setting may not be chosen.


def error_of(workload: str, seeded: bool, answers: list[Any], reference: list[Any]) -> Error:
    if workload == "whisper":
        changed, words = changed_words(reference, answers), len(words_of(" ".join(reference)))
        # Seeded weights have many near ties, and one changed token changes all that follow.
        allowed = math.ceil(words * (0.5 if seeded else 0.02))
        return Error(f"{changed} of {words} words", changed <= allowed, changed > 0.75 * words)
    pairs = [
        (np.array(ours), np.array(right))
        for answer, expected in zip(answers, reference, strict=True)
        for ours, right in zip(answer, expected, strict=True)
    ]
    cosines = np.array([a @ b / np.linalg.norm(a) / np.linalg.norm(b) for a, b in pairs])
    mean, worst = (0.997, 0.99) if workload == "embed" else (0.999, 0.999)
    close = bool(cosines.mean() >= mean and cosines.min() >= worst)
    relative = np.max([np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in pairs])
    return Error(f"{relative:.1e}", close, not close)
