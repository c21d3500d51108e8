"""Tunes ResNet-18 on random samples of a folder's pictures, and checks each plan on the rest.

Run it with `./dev bench gate FOLDER`. github.com/EliSchwartz/imagenet-sample-images has 1,000
pictures. A plan's limit holds at 95% confidence, so at most one in ten may miss it here.
"""

import argparse
import math
import random
import shutil
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from harness import ORTUNE, STORE, check, folder_from, say, use_own_store
from measure import Command, run_json

MODEL = "timm/resnet18.a1_in1k"


def classes_of(model: Path, pictures: list[Path], plan: Path | str) -> dict[Path, int]:
    results = run_json([ORTUNE, "classify", model, *pictures, "--plan", plan, "--json"])["results"]
    return {Path(each["file"]): each["classes"][0]["index"] for each in results}


def tune(model: Path, sample: list[Path], options: Command) -> Any:
    shutil.rmtree(STORE / "plans", ignore_errors=True)
    with tempfile.TemporaryDirectory() as folder:
        for picture in sample:
            shutil.copy(picture, folder)
        return run_json([ORTUNE, "tune", model, "--inputs", folder, *options, "--json"])


def misses(model: Path, saved: list[Any], files: Path, rest: dict[Path, int]) -> bool:
    """Prints a row for each plan that lowers precision, or one for the exact plan."""
    missed = False
    for plan in [each for each in saved if each["accuracy"] != "exact"] or saved:
        level, measured = plan["accuracy"], plan["measured"]
        (file,) = files.glob(f"classify-*-{level}-*.json")
        given = classes_of(model, list(rest), file)
        kept = statistics.fmean(given[picture] == rest[picture] for picture in rest)
        claim = "| | |"
        if level != "exact":
            seen, bound = measured["quality"]["top1"], measured["bounds"]["top1"]
            claim = f"{measured['held_out']} | {seen:.1%} | {bound:.1%} |"
            missed |= kept < plan["gate"]["min_top1"]
        print(f"| `{level}` | {claim} {kept:.1%} of {len(rest)} |", flush=True)
    return missed


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench gate", description=__doc__)
    parser.add_argument("folder", type=Path, help="of JPEG or PNG files")
    parser.add_argument("--size", type=int, default=130, help="of a sample (default: %(default)s)")
    parser.add_argument("--samples", type=int, default=10, help="(default: %(default)s)")
    parser.add_argument("--accuracy", choices=("close", "fast"), default="close")
    parser.add_argument("--budget", type=float, default=60, help="for tune (default: %(default)s)")
    args = parser.parse_args()
    kinds = (".jpg", ".jpeg", ".png")
    pictures = sorted(each for each in args.folder.glob("*") if each.suffix.lower() in kinds)
    if not 0 < args.size < len(pictures):
        parser.error(f"a sample must leave some of the {len(pictures)} pictures over")

    use_own_store()
    model = folder_from("export_models.py", "image-classification", MODEL)
    reference = classes_of(model, pictures, "none")
    print("| Plan | Held out | Same top-1 | Its bound | On the rest |\n|---|---|---|---|---|")
    missed = 0
    for seed in range(args.samples):
        sample = random.Random(seed).sample(pictures, args.size)
        report = tune(model, sample, ["--accuracy", args.accuracy, "--budget", str(args.budget)])
        say(f"sample {seed + 1}: " + " ".join(report["notes"]))
        for trial in report["trials"]:
            if trial["quality"]:
                say(f"  {trial['name']}: {trial['verdict']}; {trial['detail'] or trial['quality']}")
        rest = {picture: best for picture, best in reference.items() if picture not in sample}
        saved = [*report["stricter_plans"], report["plan"]]
        missed += misses(model, saved, Path(report["saved_to"]).parent, rest)
    print()
    allowed = math.ceil(args.samples / 10)
    claim = f"{missed} of {args.samples} samples gave a plan that misses its limit; {allowed} may"
    return 0 if check(missed <= allowed, claim) else 3


if __name__ == "__main__":
    sys.exit(main())
