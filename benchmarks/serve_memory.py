"""The memory of `ortune serve` under texts of mixed lengths, and then over reloads."""

import collections
import http.client
import json
import os
import random
import signal
import statistics
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import corpora
from harness import MINILM, check, say
from serving import serving, usage_of

CLIENTS = 32
RELOADS = 10
MEAN_PAUSE = 4  # Seconds between a client's requests.
SLACK = 1.05


class Client:
    def __init__(self, seed: int, words: list[str]) -> None:
        self.rng, self.words, self.asking = random.Random(seed), words, threading.Lock()

    def texts(self) -> list[str]:
        """1 to 16 of them, with 1 to 512 words. Mostly they are few and short."""
        rng = self.rng
        lengths = [round(512 ** rng.random()) for _ in range(round(16 ** rng.random() ** 2))]
        return [" ".join(rng.choices(self.words, k=length)) for length in lengths]

    def keep_asking(self, port: int, stop: threading.Event) -> list[int]:
        """Returns the statuses."""
        statuses = []
        connection = http.client.HTTPConnection("127.0.0.1", port)
        while not stop.wait(self.rng.expovariate(1 / MEAN_PAUSE)):
            path, field = self.rng.choice([("/embed", "inputs"), ("/v1/embeddings", "input")])
            with self.asking:
                connection.request("POST", path, json.dumps({field: self.texts()}))
                response = connection.getresponse()
                response.read()
            statuses.append(response.status)
        connection.close()
        return statuses


def megabytes(pid: int, seconds: int) -> int:
    """The median of a sample each second."""
    samples = []
    for _ in range(seconds):
        time.sleep(1)
        samples.append(usage_of(pid)[1])
    say(f"{min(samples):.0f} to {max(samples):.0f} MB")
    return round(statistics.median(samples))


def reloads_done(port: int) -> int:
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request("GET", "/metrics")
    text = connection.getresponse().read().decode()
    connection.close()
    return int(text.split('ortune_reloads_total{outcome="done"}')[1].split()[0])


def reload_each(config: Path, pid: int, port: int, clients: list[Client]) -> list[int]:
    """The memory after each reload. Another limit makes each load the model again."""
    after = []
    for turn in range(1, RELOADS + 1):
        config.write_text(f'[serve.minilm]\nmodel = "{MINILM}"\nmax_queue = {4096 + turn}')
        os.kill(pid, signal.SIGHUP)
        deadline = time.monotonic() + 120
        while reloads_done(port) < turn:
            assert time.monotonic() < deadline, "the reload has failed"
            time.sleep(0.2)
        for each in clients:
            with each.asking:  # The old model stays until its last request has been answered.
                pass
        after.append(megabytes(pid, 5))
    return after


def watch(minutes: int) -> bool:
    """Reloads come last, because a new model would hide any growth of the old one."""
    words, stop = " ".join(corpora.build()["short"]).split(), threading.Event()
    clients = [Client(seed, words) for seed in range(CLIENTS)]
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder) / "ortune.toml"
        config.write_text(f'[serve.minilm]\nmodel = "{MINILM}"')
        with serving("--config", str(config)) as (pid, port), ThreadPoolExecutor(CLIENTS) as pool:
            asking = [pool.submit(each.keep_asking, port, stop) for each in clients]
            try:
                steady = [megabytes(pid, 60) for _ in range(minutes)]
                after = reload_each(config, pid, port, clients)
            finally:
                stop.set()
            statuses = collections.Counter(status for each in asking for status in each.result())
    warm = steady[min(1, minutes - 1)]
    results = [
        check(set(statuses) == {200}, f"requests by status: {dict(statuses)}"),
        check(steady[-1] <= SLACK * warm, f"memory in each minute, in MB: {steady}"),
        check(max(after) <= SLACK * warm, f"memory after each reload, in MB: {after}"),
    ]
    return all(results)
