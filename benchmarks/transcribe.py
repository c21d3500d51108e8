"""Times Parakeet against sherpa-onnx, and whisper-tiny against CTranslate2.

Run it with `./dev bench transcribe`, on an idle machine. docs/performance.md describes the method.
"""

import argparse
import json
import sys
from pathlib import Path

import numpy as np

import dictation
from harness import HERE, ORTUNE, STORE, check, folder_from, say, use_own_store
from measure import Command, run_json
from transcripts import fastest_setting, race, tuned_plans

MODEL = "openai/whisper-tiny"
PRECISIONS = {"CTranslate2, FP32": "float32", "CTranslate2, INT8": "int8"}
UNTUNED = "ortune, no plan"
TARGETS = {"exact": 1.2, "fast": 1.6}
WORD_ERRORS = {"exact": 0.0, "fast": 0.02}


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


def compare_whisper(exact_only: bool, rounds: int, budget: float | None) -> bool:
    levels = ["exact"] if exact_only else [*TARGETS]
    model = folder_from("export_models.py", "automatic-speech-recognition-with-past", MODEL)
    clips = folder_from("speech_clips.py", "unseen")
    plans = tuned_plans(model, levels[-1], budget, "--language", "en")
    ortune: Command = [ORTUNE, "transcribe", model, clips, "--language", "en", "--json", "--plan"]
    first = run_json([*ortune, "none"])
    cores = first["settings"]["threads"]

    peer: Command = [sys.executable, HERE / "speech_peer.py", converted(), clips]
    commands = {
        name: fastest_setting([*peer, each], cores, (1, 4, 8)) for name, each in PRECISIONS.items()
    }
    commands[UNTUNED] = [*ortune, "none"]
    for level in levels:
        stricter = plans["exact"] if level == "exact" else plans.get("close", plans["exact"])
        commands[f"ortune, {level}"] = [*ortune, plans.get(level, stricter)]
    times = race(commands, rounds)

    best = min(PRECISIONS, key=times.mean)
    audio, words = first["audio_seconds"], times.words(UNTUNED)
    errors = {name: times.changed(name, UNTUNED) / words for name in commands}
    print(f"\n## Whisper: {first['files']} clips, {audio:.0f} s, {words} words; {cores} cores\n")
    print(f"| | s of audio a second | against {best} | word error |\n|---|---|---|---|")
    for name in commands:
        speed = audio / times.mean(name)
        print(f"| {name} | {speed:.1f} | {times.ratio(name, best)} | {errors[name]:.1%} |")
    print()
    for name in PRECISIONS:
        print(f"{name}: workers, threads and batch {' '.join(map(str, commands[name][-3:]))}")
    results = []
    for level in levels:
        name = f"ortune, {level}"
        last = times.results[name]
        print(f"{name}: {last['rewrites']} {json.dumps(last['settings'])}")
        gain = times.gain(name, best)
        claim = f"{name} is {gain:.2f}x {best}; the target is {TARGETS[level]:.2f}x"
        results.append(check(gain >= TARGETS[level], claim))
        claim = f"its word error is {errors[name]:.1%}; the limit is {WORD_ERRORS[level]:.0%}"
        results.append(check(errors[name] <= WORD_ERRORS[level], claim))
    return all(results)


def main() -> int:
    models = {"parakeet": dictation.compare, "whisper": compare_whisper}
    parser = argparse.ArgumentParser(prog="./dev bench transcribe", description=__doc__)
    parser.add_argument("--model", choices=[*models], help="only this one")
    parser.add_argument("--exact", action="store_true", help="leave out INT8")
    parser.add_argument("--rounds", type=int, choices=range(2, 100), default=5, metavar="N")
    parser.add_argument("--budget", type=float, help="seconds for tune (default: its own choice)")
    args = parser.parse_args()
    use_own_store()
    chosen = [compare for name, compare in models.items() if args.model in (None, name)]
    results = [compare(args.exact, args.rounds, args.budget) for compare in chosen]
    return 0 if all(results) else 3


if __name__ == "__main__":
    sys.exit(main())
