"""Times tuned ortune on convolutional networks, beside ONNX Runtime and OpenVINO.

Run it with `./dev bench convolutions`, on an idle machine. docs/performance.md describes the
method.
"""

import argparse
import dataclasses
import functools
import itertools
import json
import random
import sys
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import cases
import contest
import openvino_peer
import printed
import stock
import tower
import yolo
from cases import Case, kept
from contest import CORES, OPENVINO, STOCK, Result, Setting
from harness import check, folder_from, read_corpus, say, use_own_store
from measure import turn

TOWER_TARGET, LATENCY_TARGET, RESNET18_TARGET, OTHER_TARGET, INT8_TARGET = 1.7, 1.2, 1.3, 1.1, 1.0
EXACT_BUDGET, INT8_BUDGET, TURN_SECONDS = 40, 150, 0.5
TOWERS = {"maia": (6, 64, 8), "tower": (15, 192, 32)}
RESNETS = {"resnet18": "timm/resnet18.a1_in1k", "resnet50": "timm/resnet50.a1_in1k"}
RESNET_SIZES, PAGES, LINES, CLASSES = (1, 2, 4, 8), 16, 64, 1000
NNCF = "OpenVINO with NNCF"
NO_PHOTOS = """skipping INT8, which needs real photographs. To get them:
  git clone --depth 1 https://github.com/EliSchwartz/imagenet-sample-images
Then pass that folder as --photos."""


def one_at_a_time(run: stock.Run) -> stock.Run:
    return stock.careful(stock.Pipeline(run), streams=1, size=1)


def for_one_caller(case: Case, load: stock.Load) -> Iterable[Setting]:
    for threads in sorted({1, CORES}):
        yield f"threads {threads}", one_at_a_time(case.pipeline(threads, load=load).answer)


def timed(
    case: Case, peers: dict[str, list[Setting]], ours: dict[str, stock.Run], rounds: int
) -> Result:
    """A turn is a whole number of batches for every stream, in each of the peers' settings."""
    least = CORES * max(case.careful_sizes)
    few = case.take(least, 0)[0]
    for _, run in itertools.chain(*peers.values()):
        run(few)
    shortest = min(turn(settings[-1][1], few)[0] for settings in peers.values())
    count = least * max(1, round(TURN_SECONDS / shortest))
    sample = case.take(count, 0)[0]
    chosen = {who: contest.at_its_best(settings, sample) for who, settings in peers.items()}
    for run in ours.values():
        turn(run, sample)
    take = functools.partial(case.take, count)
    return contest.decide(chosen, ours, take, rounds, keep=False)


def largest_error(found: Any, expected: Any) -> float:
    """The relative L2 error of the worst row."""
    pairs = zip(found, expected, strict=True)
    return float(np.max([np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in pairs]))


def exact(name: str, case: Case, target: float, args: argparse.Namespace) -> list[bool]:
    alone = case.options.get("goal") == "latency"
    calls = {stock.session_of(case.model, 1).get_inputs()[0].name: np.load(case.inputs)}
    tune = {"calls": calls, "accuracy": "exact", "budget": EXACT_BUDGET}
    # A plan is for one model, and a chess network may be generated or given.
    plans = contest.tuned_plans(
        f"{name}-{zlib.crc32(case.model.read_bytes()):08x}", case, tune, args
    )
    ours = case.load(plans["exact"])[0]
    loads: dict[str, stock.Load] = {
        STOCK: stock.session_of,
        OPENVINO: functools.partial(openvino_peer.FixedShapes, alone=alone),
    }
    settings = for_one_caller if alone else contest.peer_settings
    peers = {who: list(settings(case, load)) for who, load in loads.items()}
    result = timed(case, peers, {"exact": one_at_a_time(ours) if alone else ours}, args.rounds)

    rows = case.take(max(PAGES, CORES * max(case.careful_sizes)), 0)[0]
    answers = {who: run(rows) for who, run in result.runs.items()}
    errors = {who: f"{largest_error(each, answers[STOCK]):.1e}" for who, each in answers.items()}
    result.show(name, {"Largest relative error": errors})
    return [result.meets(name, "exact", target)]


def chess(name: str, args: argparse.Namespace, alone: bool) -> Case:
    blocks, filters, squeezed = TOWERS[name]
    write = functools.partial(tower.write, blocks=blocks, filters=filters, squeezed=squeezed)
    model = getattr(args, name) or kept(f"tower-{blocks}x{filters}.onnx", write)
    if args.positions:
        (positions,) = np.load(args.positions).values()
    else:
        positions = tower.positions(2048, seed=0)
    halves = np.array_split(positions, 2)
    return cases.tensor_case(
        f"positions-{zlib.crc32(positions.tobytes()):08x}",
        model,
        lambda seen: halves[int(seen)],
        careful_sizes=(4, 8, 16, 32, 64) if name == "maia" and not alone else (2, 4, 8, 16, 32),
        options={"goal": "latency"} if alone else {},
    )


def resnet_folder(name: str) -> Path:
    return folder_from("export_models.py", "image-classification", RESNETS[name])


def resnet(name: str) -> Case:
    folder = resnet_folder(name)
    rows = functools.partial(cases.picture_rows, recipe=stock.recipe_of(folder))
    return cases.tensor_case(name, folder / "model.onnx", rows, careful_sizes=RESNET_SIZES)


def planes(pictures: Iterable[Image.Image], lowest: int) -> Any:
    """Channels first, with values from `lowest` to 1."""
    values = np.stack([np.asarray(each, np.float32).transpose(2, 0, 1) for each in pictures])
    return np.ascontiguousarray(values * ((1 - lowest) / 255) + lowest)


def texts(seen: bool) -> list[str]:
    return read_corpus(cases.corpus("short", others=seen))


def on_pages(name: str, model: Path, lowest: int) -> Case:
    def rows(seen: bool) -> Any:
        return planes(printed.pages(cases.crop_files(seen)[:PAGES], texts(seen)), lowest)

    return cases.tensor_case(name, model, rows, careful_sizes=(1, 2))


def recogniser() -> Case:
    return cases.tensor_case(
        "recogniser",
        kept("ocr-recogniser.onnx", functools.partial(cases.fetch_ocr, part="rec")),
        lambda seen: planes(printed.lines(texts(seen)[:LINES]), lowest=-1),
        careful_sizes=(1, 2, 4, 8),
    )


def as_tensors(plan: Path) -> Path:
    """A Session refuses a classifier's plan. This copy has the same recipe and settings."""
    copy = plan.with_suffix(".tensors")
    content = json.loads(plan.read_text()) | {"task": "tensors", "task_options": {}}
    copy.write_text(json.dumps(content))
    return copy


def photographs(folder: Path) -> list[Path]:
    """In the order of their classes."""
    return sorted(folder.glob("n*.JPEG"))


def int8(name: str, args: argparse.Namespace) -> list[bool]:
    """The even classes are for `tune` and NNCF, and the odd ones for measuring."""
    folder, photos = resnet_folder(name), photographs(args.photos)
    model, recipe, seen = folder / "model.onnx", stock.recipe_of(folder), photos[::2]

    def tensors(paths: list[Path]) -> Any:
        return np.stack([stock.pixels(Image.open(at).convert("RGB"), *recipe) for at in paths])

    def quantise(path: Path) -> None:
        # NNCF takes the first 300, which would otherwise be mostly animals.
        openvino_peer.quantise(model, tensors(random.Random(0).sample(seen, len(seen))), path)

    def top_classes(run: stock.Run) -> Any:
        return np.argmax(run(unseen), axis=1)

    def save_top_classes(path: Path) -> None:
        np.save(path, top_classes(stock.careful(stock.tensors(model, 1), CORES, 1)))

    unseen = np.load(kept(f"{name}-photos.npy", lambda path: np.save(path, tensors(photos[1::2]))))
    expected = np.load(kept(f"{name}-photos-fp32.npy", save_top_classes))
    quantised = kept(f"{name}-nncf", quantise) / openvino_peer.QUANTISED
    pipeline = functools.partial(stock.tensors, quantised)
    case = Case("tensors", model, args.photos, cases.in_turn(unseen), pipeline, RESNET_SIZES)

    classifier = dataclasses.replace(case, task="classify", model=folder)
    tune = {"images": seen, "accuracy": "fast", "budget": INT8_BUDGET}
    plans = contest.tuned_plans(f"{name}-int8", classifier, tune, args)
    # The first of these is what `accuracy="fast"` runs.
    levels: list[str] = [level for level in ("fast", "close") if level in plans] or ["exact"]
    ours = {level: case.load(as_tensors(plans[level]))[0] for level in levels}
    peers = {NNCF: list(contest.peer_settings(case, openvino_peer.FixedShapes))}
    result = timed(case, peers, ours, args.rounds)

    labels = np.arange(CLASSES)[1::2]
    found = {who: top_classes(run) for who, run in result.runs.items()}
    same = {who: np.mean(each == expected) for who, each in found.items()}
    columns = {
        "Same top class as FP32": {who: f"{share:.1%}" for who, share in same.items()},
        "Accuracy": {who: f"{np.mean(each == labels):.1%}" for who, each in found.items()},
    }
    result.show(f"{name}-int8, on {len(unseen)} photographs", columns)
    print(f"The accuracy of FP32 is {np.mean(expected == labels):.1%}.\n")
    best = levels[0]
    return [
        result.meets(f"{name}-int8", best, INT8_TARGET),
        check(
            best != "exact" and same[best] > same[NNCF],
            "no lower precision has a plan"
            if best == "exact"
            else f"it keeps {same[best]:.1%} of the top classes, and NNCF {same[NNCF]:.1%}",
        ),
    ]


# What makes each case from the arguments, and its target.
EXACT: dict[str, tuple[Callable[[argparse.Namespace], Case], float]] = {
    "maia": (lambda args: chess("maia", args, alone=False), TOWER_TARGET),
    "tower": (lambda args: chess("tower", args, alone=False), TOWER_TARGET),
    "maia-latency": (lambda args: chess("maia", args, alone=True), LATENCY_TARGET),
    "tower-latency": (lambda args: chess("tower", args, alone=True), LATENCY_TARGET),
    "resnet18": (lambda _: resnet("resnet18"), RESNET18_TARGET),
    "resnet50": (lambda _: resnet("resnet50"), OTHER_TARGET),
    "detector": (
        lambda _: on_pages("detector", kept("ocr.onnx", cases.fetch_ocr), lowest=-1),
        OTHER_TARGET,
    ),
    "recogniser": (lambda _: recogniser(), OTHER_TARGET),
    "yolo": (lambda _: on_pages("yolo", kept("yolo.onnx", yolo.write), lowest=0), OTHER_TARGET),
}
INT8 = {f"{name}-int8": name for name in RESNETS}


def main() -> int:
    names, budgets = [*EXACT, *INT8], f"{EXACT_BUDGET}, or {INT8_BUDGET} for INT8"
    parser = contest.parser_for("convolutions", __doc__, ", ".join(names), budgets)
    for name, (blocks, filters, _) in TOWERS.items():
        real = f"a {blocks}x{filters} network from lc0, instead of a generated one"
        parser.add_argument(f"--{name}", type=Path, metavar="FILE", help=real)
    parser.add_argument(
        "--positions", type=Path, metavar="FILE", help="an .npz with one array of lc0's planes"
    )
    parser.add_argument(
        "--photos", type=Path, metavar="FOLDER", help="EliSchwartz/imagenet-sample-images, for INT8"
    )
    args = parser.parse_args()
    if unknown := set(args.names) - set(names):
        parser.error(f"there is no row {unknown.pop()}")
    for path in (args.maia, args.tower, args.positions):
        if path and not path.is_file():
            parser.error(f"there is no file {path}")
    if args.photos and (count := len(photographs(args.photos))) != CLASSES:
        parser.error(f"{args.photos} has {count} photographs, and should have {CLASSES}")
    use_own_store()
    results = []
    for name in args.names or names:
        if name in EXACT:
            make, target = EXACT[name]
            results += exact(name, make(args), target, args)
        elif args.photos:
            results += int8(INT8[name], args)
    if not args.photos and set(args.names or names) & set(INT8):
        say(NO_PHOTOS)
    return 0 if all(results) else 3


if __name__ == "__main__":
    sys.exit(main())
