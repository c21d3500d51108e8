"""Times ortune and CTranslate2 on whisper-tiny.

Run it with `./dev bench transcribe`, on an idle machine. docs/performance.md describes the method.
"""

import argparse
import json
import re
import statistics
import sys
from pathlib import Path

import numpy as np

from harness import HERE, ORTUNE, STORE, check, folder_from, saved_plans, say, use_own_store
from measure import Command, run_json, speedup

MODEL = "openai/whisper-tiny"
PRECISIONS = {"CTranslate2, FP32": "float32", "CTranslate2, INT8": "int8"}
UNTUNED = "ortune, no plan"
TARGETS = {"exact": 1.2, "fast": 1.6}
WORD_ERRORS = {"exact": 0.0, "fast": 0.02}
# So few clips can bound word error only loosely. What the plan makes of them is checked here.
TUNED_LIMIT = "50%"


def converted() -> Path:
    """CTranslate2's copy of the model, in full precision."""
    folder = STORE.parent / "ctranslate2" / MODEL
    if not (folder / "filters.npy").exists():
        from ctranslate2.converters import TransformersConverter
        from transformers import WhisperFeatureExtractor

        say("converting the model for CTranslate2")
        TransformersConverter(MODEL, copy_files=["tokenizer.json"]).convert(str(folder), force=True)
        filters = WhisperFeatureExtractor.from_pretrained(MODEL).mel_filters
        np.save(folder / "filters.npy", filters.T.astype(np.float32))
    return folder


def fastest_peer(clips: Path, precision: str, cores: int) -> Command:
    """Tries a worker for each core and one for all, each with three batch sizes."""
    start: Command = [sys.executable, HERE / "speech_peer.py", converted(), clips, precision]
    seconds = {}
    for workers in {cores, 1}:
        for batch in (1, 4, 8):
            setting = (str(workers), str(cores // workers), str(batch))
            seconds[setting] = run_json([*start, *setting])["seconds"]
            say(f"{precision}; workers, threads and batch {setting}: {seconds[setting]:.2f} s")
    return [*start, *min(seconds, key=lambda setting: seconds[setting])]


def word_error(reference: list[str], texts: list[str]) -> float:
    """Words changed, added or lost, as a share of the reference's. Case and marks do not count."""
    errors = total = 0
    for pair in zip(reference, texts, strict=True):
        right, given = (re.findall(r"[\w']+", text.lower()) for text in pair)
        row = list(range(len(given) + 1))
        for word in right:
            above, row = row, [row[0] + 1]
            for at, other in enumerate(given):
                row.append(min(above[at] + (word != other), above[at + 1] + 1, row[at] + 1))
        errors += row[-1]
        total += len(right)
    return errors / total


def compare(levels: list[str], rounds: int, budget: float) -> bool:
    model = folder_from("export_models.py", "automatic-speech-recognition-with-past", MODEL)
    clips = folder_from("speech_clips.py")
    speech: Command = ["--language", "en", "--json", "--plan"]
    ortune: Command = [ORTUNE, "transcribe", model, clips, *speech]
    first = run_json([*ortune, "none"])
    reference = [each["text"] for each in first["results"]]
    cores = first["settings"]["threads"]

    commands = {name: fastest_peer(clips, each, cores) for name, each in PRECISIONS.items()}
    commands[UNTUNED] = [*ortune, "none"]
    say("tuning")
    options: Command = ["--accuracy", levels[-1], "--budget", str(budget)]
    options = [*options, "--max-word-error", TUNED_LIMIT]
    report = run_json([ORTUNE, "tune", model, "--inputs", clips, *options, *speech, "none"])
    plans = saved_plans(report)
    for level in levels:
        commands[f"ortune, {level}"] = [*ortune, plans.get(level, plans["exact"])]

    seconds: dict[str, list[float]] = {name: [] for name in commands}
    errors, last = {}, {}
    for number in range(rounds):
        for name in reversed(commands) if number % 2 else commands:
            last[name] = run_json(commands[name])
            seconds[name].append(last[name]["seconds"])
            errors[name] = word_error(reference, [each["text"] for each in last[name]["results"]])
        say(f"round {number + 1}: " + ", ".join(f"{k} {v[-1]:.2f} s" for k, v in seconds.items()))

    best = min(PRECISIONS, key=lambda name: statistics.fmean(seconds[name]))
    audio, words = first["audio_seconds"], len(" ".join(reference).split())
    print(f"\n## {len(reference)} clips, {audio:.0f} s, {words} words; {cores} cores\n")
    print(f"| | s of audio a second | against {best} | word error |\n|---|---|---|---|")
    for name, times in seconds.items():
        ratio = "" if name == best else speedup(seconds[best], times)
        print(f"| {name} | {audio / statistics.fmean(times):.1f} | {ratio} | {errors[name]:.1%} |")
    print()
    for name in PRECISIONS:
        print(f"{name}: workers, threads and batch {' '.join(map(str, commands[name][-3:]))}")
    results = []
    for level in levels:
        name = f"ortune, {level}"
        print(f"{name}: {last[name]['rewrites']} {json.dumps(last[name]['settings'])}")
        gain = speedup(seconds[best], seconds[name]).value
        claim = f"{name} is {gain:.2f}x {best}; the target is {TARGETS[level]:.2f}x"
        results.append(check(gain >= TARGETS[level], claim))
        claim = f"its word error is {errors[name]:.1%}; the limit is {WORD_ERRORS[level]:.0%}"
        results.append(check(errors[name] <= WORD_ERRORS[level], claim))
    return all(results)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench transcribe", description=__doc__)
    parser.add_argument("--exact", action="store_true", help="leave out INT8")
    parser.add_argument("--rounds", type=int, choices=range(2, 100), default=5, metavar="N")
    parser.add_argument("--budget", type=float, default=180, help="for tune (default: %(default)s)")
    args = parser.parse_args()
    use_own_store()
    return 0 if compare(["exact"] if args.exact else [*TARGETS], args.rounds, args.budget) else 3


if __name__ == "__main__":
    sys.exit(main())
