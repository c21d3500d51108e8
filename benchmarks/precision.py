"""Shows what lower precision gains on other embedding models and on ResNets, as `tune` measures it.

Run it with `./dev bench precision`, on an idle machine. docs/performance.md describes the method.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import corpora
import crops
from harness import ORTUNE, check, folder_from, say, use_own_store, write_corpus
from measure import Command, run_json

TEXT, IMAGES = "feature-extraction", "image-classification"
MODELS = {
    "e5": ("intfloat/e5-small-v2", TEXT),
    "mpnet": ("sentence-transformers/all-mpnet-base-v2", TEXT),
    "resnet18": ("timm/resnet18.a1_in1k", IMAGES),
    "resnet50": ("microsoft/resnet-50", IMAGES),
}
IMAGE_TARGET = 1.4


def tune(name: str, scratch: Path, budget: float) -> Any:
    model, task = MODELS[name]
    if task == TEXT:
        inputs = write_corpus(scratch / "texts.jsonl", corpora.build()["short"])
    else:
        inputs = crops.write(scratch / "crops")[0].parent
    say(f"tuning {model}")
    level = "close" if task == TEXT else "fast"
    options: Command = ["--accuracy", level, "--budget", str(budget), "--plan", "none", "--json"]
    folder = folder_from("export_models.py", task, model)
    return run_json([ORTUNE, "tune", folder, "--inputs", inputs, *options])


def show(name: str, report: Any) -> bool:
    def speed(plan: Any) -> float:
        return float(plan["measured"]["speedup"]["value"])

    plans = [*report["stricter_plans"], report["plan"]]
    print(
        f"\n## {MODELS[name][0]}\n\n| Candidate | Verdict | Speed over exact | Quality | Bounds |"
    )
    print("|---|---|---|---|---|")
    for trial in report["trials"]:
        if trial["quality"] or trial["verdict"] in ("failed", "crashed"):
            ratio = (
                f"{trial['speedup']['value'] / speed(plans[0]):.2f}x" if trial["speedup"] else ""
            )
            quality, bounds = (
                json.dumps({key: round(each, 4) for key, each in trial[kind].items()})
                for kind in ("quality", "bounds")
            )
            verdict = ": ".join(filter(None, (trial["verdict"], trial["detail"])))
            print(f"| {trial['name']} | {verdict} | {ratio} | {quality} | {bounds} |")
    print("", *report["notes"], sep="\n")
    gain, level = speed(plans[-1]) / speed(plans[0]), plans[-1]["accuracy"]
    if MODELS[name][1] == TEXT:
        return check(level == "close", f"the plan is `{level}`, at {gain:.2f}x the exact one")
    claim = f"the `{level}` plan is {gain:.2f}x the exact one; the target is {IMAGE_TARGET:.2f}x"
    return check(gain >= IMAGE_TARGET, claim)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench precision", description=__doc__)
    parser.add_argument("--only", choices=MODELS, action="append", help="run just this model")
    parser.add_argument("--budget", type=float, default=120, help="for tune (default: %(default)s)")
    args = parser.parse_args()
    use_own_store()
    with tempfile.TemporaryDirectory() as folder:
        results = [
            show(each, tune(each, Path(folder), args.budget)) for each in args.only or MODELS
        ]
    return 0 if all(results) else 3


if __name__ == "__main__":
    sys.exit(main())
