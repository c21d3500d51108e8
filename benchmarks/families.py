"""Times tuned ortune on today's transformers, beside ONNX Runtime and OpenVINO in FP32.

Run it with `./dev bench families`, on an idle machine. docs/performance.md describes the method.
"""

import argparse
import dataclasses
import functools
import json
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import cases
import chess_transformer
import contest
import openvino_peer
import stock
import tower
from cases import LEAST_COSINE, MEAN_COSINE, Case, cosines
from contest import CORES, OPENVINO, STOCK, at_its_best, peer_settings, race, tuned_plans
from harness import ORTUNE, check, kind_of_kernels, read_corpus, use_own_store
from measure import Command, speedup, turn, whole_process

PEERS: dict[str, stock.Load] = {STOCK: stock.session_of, OPENVINO: openvino_peer.Session}
EXACT_TARGET = 1.1
TEXT_TARGETS = {"avx2": 2.4, "avx512": 1.5, "vnni": 3.2}
PICTURE_TARGETS = {"avx2": 1.8, "avx512": 1.4, "vnni": 2.4}
MODERNBERT, SMOLLM = "answerdotai/ModernBERT-base", "HuggingFaceTB/SmolLM2-135M-Instruct"
MAX_TOKENS, LONG_TOKENS, LONG_BYTES = 256, 8192, 1.2e9


def by_class_token(reference: list[dict[str, Any]], candidate: list[dict[str, Any]]) -> str | None:
    """The limits of `close` for embeddings."""
    found = cosines(
        *(
            np.concatenate([each["last_hidden_state"] for each in side])
            for side in (reference, candidate)
        )
    )
    if found.mean() >= MEAN_COSINE and found.min() >= LEAST_COSINE:
        return None
    return f"the class token has cosine {found.mean():.4f}, and at worst {found.min():.4f}"


@dataclasses.dataclass(frozen=True)
class Family:
    case: Case
    tune: dict[str, Any]  # The inputs, and any other options.
    work: dict[str, Callable[[float], Any]]  # A Take with its number of units given.
    targets: dict[str, float] | None = None  # At `close`.


def text_family(name: str) -> Family:
    case = cases.text_case("embed", name, MAX_TOKENS, pooling="mean")
    case = dataclasses.replace(case, options={**case.options, "max_tokens": MAX_TOKENS})
    tokenizer = stock.tokenizer_of(case.model, MAX_TOKENS)
    takes = {
        kind: cases.by_length(read_corpus(cases.corpus(kind)), tokenizer)
        for kind in ("short", "code")
    }
    short, code = (read_corpus(cases.corpus(kind, others=True)) for kind in takes)
    work = {kind: functools.partial(take, 2048) for kind, take in takes.items()}
    return Family(case, {"texts": short[:320] + code[:64]}, dict(work), TEXT_TARGETS)


def dinov2() -> Family:
    case = cases.dinov2()
    options = {"calls": {"pixel_values": np.load(case.inputs)}, "measure": by_class_token}
    return Family(case, options, {"pictures": functools.partial(case.take, 24)}, PICTURE_TARGETS)


def chess(given: Path | None) -> Family:
    case = cases.tensor_case(
        "chess",
        given or cases.kept("chess-transformer.onnx", chess_transformer.write),
        lambda seen: tower.positions(1024, seed=int(seen)),
        careful_sizes=(4, 8, 16, 32),
    )
    options = {"calls": {tower.INPUT: np.load(case.inputs)}, "accuracy": "exact"}
    return Family(case, options, {"positions": functools.partial(case.take, 128)})


def compare(name: str, family: Family, args: argparse.Namespace) -> list[bool]:
    plans = tuned_plans(name, family.case, family.tune, args)
    ours = {level: family.case.load(path)[0] for level, path in plans.items()}
    settings = {who: list(peer_settings(family.case, load)) for who, load in PEERS.items()}
    results = []
    for kind, take in family.work.items():
        sample = take(0.5)[0]
        for run in (*ours.values(), *(each[at][1] for each in settings.values() for at in (0, -1))):
            run(sample[: len(sample) // 4])
        chosen = {who: at_its_best(each, sample) for who, each in settings.items()}
        seconds, answers = race(
            {who: run for who, (_, run) in chosen.items()} | ours, take, args.rounds
        )
        peer = min(PEERS, key=lambda who: sum(seconds[who]))
        found = {who: cosines(each, answers[STOCK]) for who, each in answers.items()}
        print(f"\n## {name}, {kind}\n\n| | inputs/s | Over {peer} | Mean cosine | Worst |")
        print("|---|---|---|---|---|")
        ratios = {who: speedup(seconds[peer], times) for who, times in seconds.items()}
        for who, times in seconds.items():
            label = f"{who}, {chosen[who][0]}" if who in PEERS else f"ortune, {who}"
            print(
                f"| {label} | {len(answers[who]) / sum(times):.1f} | {ratios[who]} "
                f"| {found[who].mean():.5f} | {found[who].min():.5f} |"
            )
        print()
        targets = {"exact": EXACT_TARGET}
        if family.targets:
            targets["close"] = family.targets[kind_of_kernels()]
        for level, target in targets.items():
            met = level in ratios and ratios[level].value >= target
            ratio = ratios.get(level, "has no plan")
            results.append(
                check(met, f"{name}, {kind}, at `{level}`: {ratio}; the target is {target}x")
            )
        if "close" in found:
            accurate = found["close"].mean() >= MEAN_COSINE and found["close"].min() >= LEAST_COSINE
            results.append(check(accurate, "the unseen inputs keep the limits of `close`"))
    return results


def long_text() -> list[bool]:
    """One text in FP32. Memory is that of the whole process, with the rewritten graph cached."""
    folder = cases.text_case("embed", MODERNBERT, LONG_TOKENS).model
    text = "\n".join(read_corpus(cases.corpus("code")))
    recipe = ["--pooling", "mean", "--plan", "none", "--rewrite", "fuse", "--rewrite", "kernels"]
    peaks = {}
    with tempfile.TemporaryDirectory() as scratch:
        corpus, vectors = Path(scratch) / "text.jsonl", Path(scratch) / "vector.npy"
        corpus.write_text(json.dumps(text) + "\n")
        command: Command = [ORTUNE, "embed", folder, corpus, "-o", vectors, *recipe, "--max-tokens"]
        whole_process([*command, "16"])
        for tokens in (LONG_TOKENS // 4, LONG_TOKENS // 2, LONG_TOKENS):
            seconds, peaks[tokens] = whole_process([*command, str(tokens)])
        peer = stock.texts(folder, CORES, LONG_TOKENS)
        theirs, expected = turn(peer.answer, peer.encode([text]))
        seconds = statistics.fmean([seconds, whole_process([*command, str(LONG_TOKENS)])[0]])
        cosine = cosines(np.load(vectors), expected)[0]
    print(f"\n## One text of {LONG_TOKENS} tokens\n")
    print("Peak memory: " + ", ".join(f"{peak / 1e6:.0f} MB at {at}" for at, peak in peaks.items()))
    quarter, half, whole = peaks.values()
    return [
        check(theirs >= 2 * seconds, f"it takes {seconds:.1f} s, and ONNX Runtime {theirs:.1f} s"),
        check(whole < LONG_BYTES, f"its memory is under {LONG_BYTES / 1e9} GB"),
        check(
            whole - half < 2.5 * (half - quarter), "its memory grows in proportion to the length"
        ),
        check(cosine > 0.99999, f"the cosine of the two vectors is {cosine:.6f}"),
    ]


def main() -> int:
    names = "modernbert, smollm, dinov2, chess or long"
    parser = contest.parser_for("families", __doc__, names, budget="none")
    parser.add_argument("--chess", type=Path, help="a network from lc0, instead of a generated one")
    args = parser.parse_args()
    families: dict[str, Callable[[], Family]] = {
        "modernbert": lambda: text_family(MODERNBERT),
        "smollm": lambda: text_family(SMOLLM),
        "dinov2": dinov2,
        "chess": lambda: chess(args.chess),
    }
    if unknown := set(args.names) - {*families, "long"}:
        parser.error(f"there is no model {unknown.pop()}")
    use_own_store()
    results = []
    for name in args.names or [*families, "long"]:
        results += long_text() if name == "long" else compare(name, families[name](), args)
    return 0 if all(results) else 3


if __name__ == "__main__":
    sys.exit(main())
