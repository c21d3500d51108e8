"""Parakeet against sherpa-onnx, for `./dev bench transcribe`.

Run as a program, it times ortune on a folder's clips one after another, as dictation sends them.
"""

import json
import logging
import shutil
import sys
import time
from pathlib import Path

from harness import HERE, ORTUNE, STORE, check, folder_from, kind_of_kernels, say
from measure import Command, run_json, whole_process
from transcripts import Race, changed_words, fastest_setting, race, texts_of, tuned_plans

FP32, INT8 = "sherpa-onnx, FP32", "sherpa-onnx, INT8"
EXACT, CLOSE = "ortune, exact", "ortune, close"
CLOSE_TARGETS = {"avx2": 2.0, "avx512": 1.4, "vnni": 2.6}
MOST_MEMORY = 1.2e9


def stock_int8(model: Path) -> Path:
    """Quantised as sherpa-onnx's own files are. It lies apart, so that `tune` does not race it."""
    folder = STORE.parent / "sherpa-int8"
    if not (folder / "tokens.txt").exists():
        from onnxruntime.quantization import QuantType, quantize_dynamic

        say("quantising the model for sherpa-onnx")
        logging.disable(logging.WARNING)  # It warns of each integer tensor.
        folder.mkdir(parents=True, exist_ok=True)
        for name in ("encoder", "decoder", "joiner"):
            kind = QuantType.QUInt8 if name == "encoder" else QuantType.QInt8
            quantize_dynamic(model / f"{name}.onnx", folder / f"{name}.int8.onnx", weight_type=kind)
        shutil.copy(model / "tokens.txt", folder)
    return folder


def print_table(speed: Race, waits: Race, changed: dict[str, int]) -> None:
    first = speed.results[EXACT]
    audio, count = first["audio_seconds"], len(waits.results[EXACT]["results"])
    words = speed.words(EXACT) + waits.words(EXACT)
    print(f"\n## Parakeet: {first['files']} clips, {audio:.0f} s; {count} of 3 s; {words} words\n")
    print(f"| | s of audio a second | against {FP32} | wait | against it | changed words |")
    print("|---|---|---|---|---|---|")
    for name in speed.seconds:
        print(
            f"| {name} | {audio / speed.mean(name):.1f} | {speed.ratio(name, FP32)} "
            f"| {1000 * waits.mean(name) / count:.0f} ms | {waits.ratio(name, FP32)} "
            f"| {changed[name]} |"
        )
    print()


def compare(exact_only: bool, rounds: int, budget: float | None) -> bool:
    model = folder_from("parakeet.py")
    clips, short = (folder_from("speech_clips.py", kind) for kind in ("unseen", "short"))
    plans = tuned_plans(model, "exact" if exact_only else "close", budget)
    if not exact_only and not check("close" in plans, "`tune` found a `close` plan"):
        return False
    ortune: Command = [ORTUNE, "transcribe", model, "--json", "--plan"]
    untuned = [run_json([*ortune, "none", each]) for each in (clips, short)]
    cores = untuned[0]["settings"]["threads"]

    many: dict[str, Command] = {}
    single: dict[str, Command] = {}
    peers = {FP32: (model, ".onnx")}
    if not exact_only:
        peers[INT8] = (stock_int8(model), ".int8.onnx")
    for name, (folder, suffix) in peers.items():
        peer: Command = [sys.executable, HERE / "sherpa_peer.py", folder]
        many[name] = fastest_setting([*peer, clips, suffix], cores, (1, 4))
        single[name] = [*peer, short, suffix, "1", str(cores), "1"]
    for level, plan in sorted(plans.items(), reverse=True):
        many[f"ortune, {level}"] = [*ortune, plan, clips]
        single[f"ortune, {level}"] = [sys.executable, __file__, model, plan, short]
    speed, waits = race(many, rounds), race(single, rounds)

    # The two programs make their features differently, so each is compared with its own FP32.
    texts = {name: texts_of(speed.results[name]) + texts_of(waits.results[name]) for name in many}
    own = texts_of(untuned[0]) + texts_of(untuned[1])
    changed = {
        name: changed_words(texts[FP32] if name in peers else own, texts[name]) for name in many
    }
    print_table(speed, waits, changed)
    for name in many:
        result = speed.results[name]
        how = many[name][-3:] if name in peers else [result["rewrites"], result["settings"]]
        print(f"{name}: {json.dumps(how, default=str)}")

    results = [check(changed[EXACT] == 0, f"{EXACT} changes {changed[EXACT]} words")]
    targets = {EXACT: 1.1} if exact_only else {EXACT: 1.1, CLOSE: CLOSE_TARGETS[kind_of_kernels()]}
    for name, target in targets.items():
        for what, times in (("throughput", speed), ("the wait", waits)):
            gain = times.gain(name, FP32)
            claim = f"{name} is {gain:.2f}x {FP32} in {what}; the target is {target}x"
            results.append(check(gain >= target, claim))
    if exact_only:
        return all(results)
    gain = min(speed.gain(CLOSE, INT8), waits.gain(CLOSE, INT8))
    results.append(check(gain > 1, f"{CLOSE} is at least {gain:.2f}x {INT8}"))
    claim = f"it changes {changed[CLOSE]} words, and {INT8} {changed[INT8]}"
    results.append(check(changed[CLOSE] < changed[INT8], claim))
    peak = whole_process(many[CLOSE])[1]
    claim = f"its peak memory is {peak / 1e9:.2f} GB; the limit is {MOST_MEMORY / 1e9} GB"
    results.append(check(peak < MOST_MEMORY, claim))
    return all(results)


def time_waits(model: str, plan: str, folder: str) -> None:
    import ortune

    transcriber = ortune.Transcriber(model, plan=plan)
    clips = sorted(Path(folder).glob("*.wav"))
    transcriber.transcribe(clips[0])
    start = time.perf_counter()
    results = [{"text": transcriber.transcribe(clip).text} for clip in clips]
    print(json.dumps({"seconds": time.perf_counter() - start, "results": results}))


if __name__ == "__main__":
    time_waits(*sys.argv[1:])
