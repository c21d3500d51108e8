"""Times `ortune serve` on all-MiniLM-L6-v2 over loopback, against the library in the same run.

Run it with `./dev bench serve`, on an idle Linux machine. docs/performance.md describes the method.
With `--memory`, it watches the server's memory instead, and the machine need not be idle.
"""

import argparse
import asyncio
import base64
import collections
import itertools
import json
import random
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import corpora
import serve_memory
from harness import MINILM, ORTUNE, check, say, use_own_store, write_corpus
from measure import Command, run_json
from serving import serving, usage_of

ROUNDS = 7

Stream = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class Clients:
    """Light ones, since they share the cores with the server. They check every vector."""

    def __init__(self, port: int, texts: list[str], vectors: Path) -> None:
        self.port, self.texts, self.vectors = port, texts, np.load(vectors)
        self.idle: list[Stream] = []
        self.order = itertools.cycle(range(len(texts)))
        self.outcomes: collections.Counter[str] = collections.Counter()

    def rewind(self) -> None:
        self.order = itertools.cycle(range(len(self.texts)))

    async def ask(self, since: float) -> float:
        """Returns the latency."""
        index = next(self.order)
        reader, writer = (
            self.idle.pop() if self.idle else await asyncio.open_connection("127.0.0.1", self.port)
        )
        body = json.dumps({"input": self.texts[index], "encoding_format": "base64"}).encode()
        writer.write(
            b"POST /v1/embeddings HTTP/1.1\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
        )
        head = await reader.readuntil(b"\r\n\r\n")
        answer = await reader.readexactly(int(head.split(b"Content-Length: ")[1].split()[0]))
        latency, outcome = time.perf_counter() - since, head.split()[1].decode()
        self.idle.append((reader, writer))
        if outcome == "200":
            vector = np.frombuffer(
                base64.b64decode(json.loads(answer)["data"][0]["embedding"]), np.float32
            )
            outcome = "right" if vector @ self.vectors[index] > 0.9999 else "wrong"
        self.outcomes[outcome] += 1
        return latency

    async def in_turn(self, count: int) -> list[float]:
        return [await self.ask(time.perf_counter()) for _ in range(count)]

    async def at_rate(self, rate: float, seconds: float) -> list[float]:
        """Arrivals are random, and a request's time counts from when it was due."""
        start, due, latencies = time.perf_counter(), 0.0, []
        async with asyncio.TaskGroup() as group:
            while (due := due + random.expovariate(rate)) < seconds:
                await asyncio.sleep(max(0, start + due - time.perf_counter()))
                task = group.create_task(self.ask(start + due))
                task.add_done_callback(lambda done: latencies.append(done.result()))
        return latencies


async def compare(clients: Clients, pid: int, bench: Command, overload: float) -> bool:
    count, extra, shares, rates = len(clients.texts), [], [], []
    for _ in range(ROUNDS):
        one = run_json([*bench, "--batch", "1", "--iterations", "500"])["rows"][0]
        clients.rewind()  # To the texts that the library has just had.
        served = float(np.percentile(await clients.in_turn(500), 95))
        extra.append([1000 * served, 1000 * one["latency_seconds"]["p95"]])
        offline = run_json([*bench, "--batch", str(count), "--iterations", "1"])["rows"][0]
        before, start = usage_of(pid)[0], time.perf_counter()
        await asyncio.gather(*(clients.in_turn(count // 32) for _ in range(32)))
        rates.append(count // 32 * 32 / (time.perf_counter() - start))
        shares.append(
            offline["cpu_seconds"] / count * (count // 32 * 32) / (usage_of(pid)[0] - before)
        )
        say(f"p95 {extra[-1][0]:.2f} ms against {extra[-1][1]:.2f}; share {shares[-1]:.0%}")
    # Medians, since a busy host stretches the tail of a whole round.
    ours, library = np.median(extra, axis=0)
    share, capacity = np.median(shares), float(np.median(rates))

    held = 0.0
    for rate in capacity * np.arange(0.1, 1, 0.1):
        if np.percentile(await clients.at_rate(rate, 5), 95) > 0.02:
            break
        held = rate
    print(f"It serves {capacity:.0f} requests a second, and {held:.0f} with p95 under 20 ms.")

    clients.outcomes.clear()
    flood, memory = asyncio.create_task(clients.at_rate(5 * capacity, overload)), []
    for _ in range(6):
        await asyncio.sleep(overload / 6)
        memory.append(round(usage_of(pid)[1]))
    await flood
    results = [
        check(
            ours - library <= 1,
            f"one client sees a p95 of {ours:.2f} ms, and the library {library:.2f}",
        ),
        check(share >= 0.8, f"32 clients get {share:.0%} of offline throughput a CPU second"),
        check(
            set(clients.outcomes) <= {"right", "429"},
            f"at five times that: {dict(clients.outcomes)}",
        ),
        check(memory[-1] <= 1.05 * memory[1], f"its memory meanwhile, in MB: {memory}"),
    ]
    return all(results)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench serve", description=__doc__)
    parser.add_argument("--plan", help="default: one that is tuned first")
    parser.add_argument("--overload", type=float, default=60, help="seconds (default: %(default)s)")
    parser.add_argument(
        "--memory", type=int, metavar="MINUTES", help="of mixed lengths; then reloads"
    )
    args = parser.parse_args()
    use_own_store()
    if args.memory:
        return 0 if serve_memory.watch(args.memory) else 3
    texts = corpora.build()["short"]
    with tempfile.TemporaryDirectory() as folder:
        plan, vectors = args.plan or f"{folder}/plan.json", Path(folder) / "vectors.npy"
        if not args.plan:
            others = write_corpus(
                Path(folder) / "others.jsonl", corpora.build(others=True)["short"]
            )
            run_json([ORTUNE, "tune", MINILM, "--inputs", others, "-o", plan, "--json"])
        corpus = write_corpus(Path(folder) / "texts.jsonl", texts)
        model = [MINILM, "--plan", plan, "--json"]
        run_json([ORTUNE, "embed", *model, corpus, "-o", vectors])
        bench: Command = [ORTUNE, "bench", *model, "--inputs", corpus]
        with serving(MINILM, "--plan", plan, "--max-queue", "512") as (pid, port):
            met = asyncio.run(compare(Clients(port, texts, vectors), pid, bench, args.overload))
    return 0 if met else 3


if __name__ == "__main__":
    sys.exit(main())
