"""Times ortune and its peers on all-MiniLM-L6-v2: throughput, one query, start-up and memory.

Run it with `./dev bench`, on an idle machine. docs/performance.md describes the method.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

import chart
import corpora
import one_query
from harness import (
    HERE,
    MINILM,
    ORTUNE,
    check,
    kind_of_kernels,
    saved_plans,
    say,
    use_own_store,
    write_corpus,
)
from measure import Command, Peer, Ratio, run_json, speedup
from peers import Vectors

PLAIN, FASTEMBED = "plain ONNX Runtime", "fastembed"
DEFAULTS, EXACT, CLOSE = "ortune, no plan", "ortune, exact", "ortune, close"
INT8_PEERS = {
    "sentence-transformers, ONNX INT8": "onnx",
    "sentence-transformers, OpenVINO INT8": "openvino",
    "CTranslate2, INT8": "ctranslate2",
    "ONNX Runtime's optimiser and INT8, sorted": "ort",
}
EXACT_OVER_PLAIN = {"short": 4.0, "code": 2.7}
EXACT_OVER_FASTEMBED = 1.1
SHARE_WITHOUT_PLAN = 0.9
CLOSE_OVER_FASTEMBED = {"avx2": 2.8, "avx512": 2.3, "vnni": 4.2}
CLOSE_OVER_INT8 = {"avx2": 1.65, "avx512": 1.3, "vnni": 1.8}
# Of the weights' products for a token, and of attention's for a pair of tokens.
LINEAR_PRODUCTS, ATTENTION_PRODUCTS = 6 * 12 * 384 * 384, 6 * 2 * 384


def peers_folder(scratch: Path) -> tuple[Path, int]:
    """A copy of the model that declares its length limit where fastembed looks, and that limit."""
    probe = run_json([ORTUNE, "embed", MINILM, "--text", "x", "--json", "--plan", "none"])
    copy = shutil.copytree(Path(probe["model"]["path"]).parents[1], scratch / "model")
    settings = copy / "tokenizer_config.json"
    limited = json.loads(settings.read_text()) | {"model_max_length": probe["max_tokens"]}
    settings.write_text(json.dumps(limited))
    return copy, probe["max_tokens"]


def race(
    contenders: dict[str, Callable[[], Any]], output: Path, rounds: int
) -> tuple[dict[str, list[float]], dict[str, Vectors]]:
    """Each writes its vectors to `output`. Returns their seconds by round, and the vectors."""
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    vectors = {}
    for number in range(rounds):
        for name in reversed(contenders) if number % 2 else contenders:
            seconds[name].append(contenders[name]()["seconds"])
            vectors[name] = np.load(output)
        say(f"round {number + 1}: " + ", ".join(f"{k} {v[-1]:.2f} s" for k, v in seconds.items()))
    return seconds, vectors


def neighbours_kept(reference: Vectors, vectors: Vectors) -> float:
    before, after = (np.argsort(-each @ each.T)[:, 1:11] for each in (reference, vectors))
    return statistics.fmean(len(set(a) & set(b)) / 10 for a, b in zip(before, after, strict=True))


def show(seconds: dict[str, list[float]], vectors: dict[str, Vectors]) -> None:
    print("| | texts/s | against fastembed | mean cosine | worst | top-10 kept |")
    print("|---|---|---|---|---|---|")
    for who, times in seconds.items():
        ratio = "" if who == FASTEMBED else speedup(seconds[FASTEMBED], times)
        cosines = (vectors[who] * vectors[PLAIN]).sum(axis=1)
        print(
            f"| {who} | {len(cosines) / statistics.fmean(times):.1f} | {ratio} "
            f"| {cosines.mean():.4f} | {cosines.min():.4f} "
            f"| {neighbours_kept(vectors[PLAIN], vectors[who]):.0%} |"
        )


def check_speed(seconds: dict[str, list[float]], who: str, peer: str, target: float) -> bool:
    ratio = speedup(seconds[peer], seconds[who])
    return check(ratio.value >= target, f"{who} is {ratio} {peer}; the target is {target:.2f}x")


def check_close(
    seconds: dict[str, list[float]], vectors: dict[str, Vectors], kind: str
) -> list[bool]:
    cosines = {who: (each * vectors[PLAIN]).sum(axis=1) for who, each in vectors.items()}
    mean, worst = cosines[CLOSE].mean(), cosines[CLOSE].min()
    rival = min(INT8_PEERS, key=lambda who: statistics.fmean(seconds[who]))
    return [
        check(mean >= 0.997 and worst >= 0.99, f"{CLOSE} has cosine {mean:.4f}, worst {worst:.4f}"),
        check_speed(seconds, CLOSE, FASTEMBED, CLOSE_OVER_FASTEMBED[kind]),
        check_speed(seconds, CLOSE, rival, CLOSE_OVER_INT8[kind]),
        check(mean > cosines[rival].mean(), "its error is lower than that peer's"),
    ]


def check_exact(
    name: str, seconds: dict[str, list[float]], vectors: dict[str, Vectors]
) -> list[bool]:
    errors = [
        np.linalg.norm(vectors[who] - vectors[PLAIN], axis=1).max() for who in (DEFAULTS, EXACT)
    ]
    return [
        check(max(errors) <= 1e-4, f"the exact vectors are within {max(errors):.0e} of plain's"),
        *(
            check_speed(seconds, who, peer, target * share)
            for who, share in ((EXACT, 1.0), (DEFAULTS, SHARE_WITHOUT_PLAN))
            for peer, target in ((PLAIN, EXACT_OVER_PLAIN[name]), (FASTEMBED, EXACT_OVER_FASTEMBED))
        ),
    ]


def share_of_peak(folder: Path, limit: int, texts: list[str], seconds: float, cores: int) -> str:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.enable_truncation(limit)
    tokenizer.no_padding()
    lengths = np.array([len(each.ids) for each in tokenizer.encode_batch(texts)])
    peak = run_json([ORTUNE.with_name("ortune-peak"), str(cores)])
    least = (lengths.sum() * LINEAR_PRODUCTS) / peak["int8"]
    least += (lengths**2).sum() * ATTENTION_PRODUCTS / peak["float32"]
    return (
        f"{CLOSE} reaches {least / seconds:.0%} of the arithmetic peak ({peak['int8'] / 1e9:.0f} "
        f"INT8 and {peak['float32'] / 1e9:.0f} FP32 billion products a second, {peak['kernels']})."
    )


def tune(texts: list[str], scratch: Path, budget: float) -> tuple[Any, dict[str, Path]]:
    """Returns the report, and a copy of each level's plan."""
    use_own_store()
    samples = write_corpus(scratch / "others.jsonl", texts)
    report = run_json(
        [ORTUNE, "tune", MINILM, "--json", "--inputs", samples, "--budget", str(budget)]
    )
    plans = {level: Path(shutil.copy(at, scratch)) for level, at in saved_plans(report).items()}
    return report, {"close": plans["exact"]} | plans


def compare(
    name: str, peers: dict[str, Peer], model: tuple[Path, int], args: Any
) -> tuple[bool, Path, dict[str, float]]:
    """Also returns the fastest plan, and everyone's texts a second."""
    scratch, texts = model[0].parent, corpora.build()[name]
    say(f"tuning on other texts like {name}")
    report, plans = tune(corpora.build(others=True)[name], scratch, args.budget)
    corpus, output = write_corpus(scratch / f"{name}.jsonl", texts), scratch / "vectors.npy"
    ortune: Command = [ORTUNE, "embed", MINILM, corpus, "-o", output, "--json", "--plan"]
    contenders = {
        who: peer.asker(corpus=str(corpus), output=str(output)) for who, peer in peers.items()
    }
    for who, plan in ((DEFAULTS, "none"), (EXACT, plans["exact"]), (CLOSE, plans["close"])):
        contenders[who] = lambda plan=plan: run_json([*ortune, str(plan)])  # type: ignore[misc]
    seconds, vectors = race(contenders, output, args.rounds)

    machine = report["plan"]["machine"]
    print(f"\n## {name}: {len(texts)} texts; {machine['cores']} cores of {machine['cpu']}\n")
    show(seconds, vectors)
    (row,) = (trial for trial in report["trials"] if trial["verdict"] == "chosen")
    print(f"\nPlan: {row['rewrites']} {json.dumps(row['settings'])}")
    print(share_of_peak(*model, texts, statistics.fmean(seconds[CLOSE]), machine["cores"]), "\n")

    run_json([*ortune, plans["close"], "--batch", "1"])
    alone = (vectors[CLOSE] * np.load(output)).sum(axis=1).min()
    claimed = Ratio(**report["plan"]["measured"]["speedup"])
    again = speedup(seconds[PLAIN], seconds[CLOSE])
    results = [
        *check_close(seconds, vectors, kind_of_kernels()),
        check(alone >= 0.9999, f"its texts alone and batched agree to cosine {alone:.6f}"),
        *check_exact(name, seconds, vectors),
        check(
            claimed.low <= again.high and again.low <= claimed.high,
            f"tune claimed {claimed}; measured again, {again}",
        ),
        check(report["seconds"] <= args.budget * 1.1, f"tune took {report['seconds']:.0f} s"),
    ]
    rates = {who: len(texts) / statistics.fmean(times) for who, times in seconds.items()}
    return all(results), plans["close"], rates


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--only", choices=corpora.SIZES, action="append", help="just this corpus")
    parser.add_argument("--rounds", type=int, choices=range(2, 100), default=5, metavar="N")
    parser.add_argument("--budget", type=float, default=120, help="for tune (default: %(default)s)")
    parser.add_argument("--chart", type=Path, metavar="SVG", help="also draw the speeds")
    args = parser.parse_args()

    use_own_store()
    results, speeds = [], {}
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        model = peers_folder(Path(folder))

        def command(peer: str) -> Command:
            return [sys.executable, HERE / "peers.py", peer, model[0], str(model[1])]

        peers = {}
        for who, peer in ({PLAIN: "plain", FASTEMBED: "fastembed"} | INT8_PEERS).items():
            say(f"loading {who}")
            process = subprocess.Popen(
                command(peer), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
            )
            peers[who] = Peer(stack.enter_context(process))
            peers[who].asker(corpus=str(write_corpus(Path(folder) / "none", [])), output=None)()
        for name in args.only or corpora.SIZES:
            holds, plan, speeds[name] = compare(name, peers, model, args)
            results.append(holds)
            if name == "short":
                results += one_query.compare(plan, peers[PLAIN], command("fastembed"), args.rounds)
    if args.chart:
        chart.write(args.chart, speeds)
    return 0 if all(results) else 3


if __name__ == "__main__":
    sys.exit(main())
