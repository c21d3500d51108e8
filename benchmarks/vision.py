"""Times picture vectors and detection from JPEG file to answer, beside Python on ONNX Runtime.

Run it with `./dev bench vision`, on an idle machine. docs/performance.md describes the method.
"""

import argparse
import functools
import random
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import cases
import contest
import stock
import vision_peer
from cases import Case
from contest import CORES, STOCK, Result, Setting
from harness import check, folder_from, use_own_store

TARGETS = {"embed_image": ("close", 1.4), "detect": ("exact", 1.15)}
PIXELS, SAME_OBJECTS = 2, 0.99


@dataclass(frozen=True)
class Row:
    task: str
    model: Callable[[], Path]
    pipeline: Callable[..., stock.Pipeline]
    budget: float
    tuned: int  # The pictures that `tune` gets.
    count: int  # The pictures for each core in a round.
    sizes: tuple[int, ...] = (1,)
    by_shape: bool = False  # Whether a picture's time depends on its proportions.


def exported(task: str, name: str) -> Callable[[], Path]:
    return functools.partial(folder_from, "export_models.py", task, name)


def yolo() -> Path:
    """Its weights are random, and it has five classes."""
    return folder_from("vision_models.py", "yolov8n-640") / "yolov8n.onnx"


DINOV2 = exported("feature-extraction", "facebook/dinov2-small")
DETR = exported("object-detection", "facebook/detr-resnet-50")
ROWS = {
    "dinov2": Row(
        "embed_image", DINOV2, vision_peer.dinov2, budget=120, tuned=256, count=16, sizes=(1, 2, 4)
    ),
    "detr": Row("detect", DETR, vision_peer.detr, budget=90, tuned=8, count=4, by_shape=True),
    "yolo": Row("detect", yolo, vision_peer.yolo, budget=30, tuned=64, count=32),
}


def proportions(path: Path) -> float:
    with Image.open(path) as picture:
        return max(picture.size) / min(picture.size)


def peer_settings(case: Case) -> Iterator[Setting]:
    """In each, a thread decodes while a call runs."""
    ways = {
        "one call on all cores": (case.pipeline(CORES, load=vision_peer.OneCallAtATime), 2),
        "a call on each core": (case.pipeline(1), CORES),
    }
    for size in case.careful_sizes:
        for way, (pipeline, streams) in ways.items():
            yield f"{way}, batch {size}", stock.careful(pipeline, streams, size)


def matched(ours: Any, theirs: Any) -> int:
    """The objects of a picture that the other side has too, with the same class and box."""
    near = np.abs(ours[:, None, 1:] - theirs[:, 1:]).max(axis=2) <= PIXELS
    pairs = near & (ours[:, None, 0] == theirs[:, 0])
    return int(min(pairs.any(axis=0).sum(), pairs.any(axis=1).sum()))


def show_objects(title: str, result: Result) -> bool:
    answers = result.answers
    found = {who: sum(map(len, each)) for who, each in answers.items()}
    same = {who: sum(map(matched, each, answers[STOCK])) for who, each in answers.items()}
    columns = {"Objects": found, f"Within {PIXELS} pixels": same}
    result.show(
        title, {head: {who: str(n) for who, n in cells.items()} for head, cells in columns.items()}
    )
    most = max(found.values())
    return check(
        most > 0 and same["exact"] >= SAME_OBJECTS * most,
        f"{same['exact']} of {most} objects agree",
    )


def show_vectors(title: str, result: Result) -> bool:
    found = {
        who: cases.cosines(each, result.answers[STOCK]) for who, each in result.answers.items()
    }
    result.show(title, contest.cosine_columns(found))
    results = [contest.same_vectors(who, each) for who, each in found.items() if who != STOCK]
    return all(results)


def compare(name: str, pictures: list[Path], args: argparse.Namespace) -> list[bool]:
    """The even pictures are for `tune` and the peer's choice, and the odd ones for measuring."""
    row = ROWS[name]
    model, (level, target) = row.model(), TARGETS[row.task]
    seen, unseen = pictures[::2][: row.tuned], pictures[1::2]
    count = args.count or row.count * CORES
    least = CORES * max(row.sizes)
    sample = cases.in_turn(seen)(min(count, least * max(1, count // least // 4)), 0)[0]
    if row.by_shape:  # In a short turn, a long picture would leave the other streams idle.
        unseen.sort(key=proportions)
        sample = cases.in_turn(sorted(seen, key=proportions))(len(sample), 0.5)[0]
    pipeline = functools.partial(row.pipeline, model)
    case = Case(row.task, model, seen[0].parent, cases.in_turn(unseen), pipeline, row.sizes)

    tune = {"images": seen, "accuracy": level, "budget": row.budget}
    plans = contest.tuned_plans(
        contest.named_for(name, map(Path.read_bytes, seen)), case, tune, args
    )
    ours = {each: case.load(plan)[0] for each, plan in plans.items()}
    settings = list(peer_settings(case))
    # Of three settings or fewer, each gets two turns anyway, and the first warms it up.
    cold = [run for _, run in settings[-2:]] if len(settings) > 3 else []
    for run in (*ours.values(), *cold):
        run(sample)
    chosen = {STOCK: contest.at_its_best(settings, sample)}
    result = contest.decide(chosen, ours, functools.partial(case.take, count), args.rounds)

    show = show_objects if row.task == "detect" else show_vectors
    return [
        show(f"{name}, on {count * args.rounds} pictures", result),
        result.meets(name, level, target),
    ]


def main() -> int:
    budgets = ", ".join(f"{row.budget} for {name}" for name, row in ROWS.items())
    counts = ", ".join(f"{row.count * CORES} for {name}" for name, row in ROWS.items())
    parser = contest.parser_for("vision", __doc__, ", ".join(ROWS), budgets, rounds=3)
    parser.add_argument(
        "--count",
        type=int,
        choices=range(1, 1000),
        metavar="N",
        help=f"the pictures in a round (default: {counts})",
    )
    parser.add_argument(
        "--pictures", type=Path, metavar="FOLDER", help="JPEG files, instead of generated crops"
    )
    args = parser.parse_args()
    if unknown := set(args.names) - set(ROWS):
        parser.error(f"there is no model {unknown.pop()}")
    files = args.pictures.rglob("*") if args.pictures else cases.crop_files(seen=True)
    pictures = sorted(path for path in files if path.suffix.lower() in (".jpg", ".jpeg"))
    if len(pictures) < 2:
        parser.error(f"{args.pictures} should have at least 2 JPEG files")
    random.Random(0).shuffle(pictures)
    use_own_store()
    results = [each for name in args.names or ROWS for each in compare(name, pictures, args)]
    return 0 if all(results) else 3


if __name__ == "__main__":
    sys.exit(main())
