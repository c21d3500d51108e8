"""One peer on one corpus, in a process of its own, which stays loaded between rounds.

It answers each line of its input with a line of JSON. The clock covers tokenising, inference and
pooling. Loading, a warm-up and the choice of its batch size come before it.
"""

import argparse
import functools
import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import numpy.typing as npt

Vectors = npt.NDArray[np.float32]
# Takes texts, and the peer's own measure of a batch.
Embed = Callable[[list[str], int], Vectors]


def confined_threads() -> int | None:
    """Under `taskset`, ONNX Runtime must be told a count, or it pins threads to the other cores."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None
    return allowed if allowed != os.cpu_count() else None


def mean_pooled(tokens: Vectors, mask: npt.NDArray[np.int64]) -> Vectors:
    sums = np.einsum("btd,bt->bd", tokens, mask.astype(np.float32))
    return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True))


def sorted_batches(lengths: list[int], size: int, counts_tokens: bool) -> Iterator[list[int]]:
    """Indices, the longest first."""
    order = sorted(range(len(lengths)), key=lambda index: -lengths[index])
    first = 0
    while first < len(order):
        count = max(1, size // lengths[order[first]]) if counts_tokens else size
        yield order[first : first + count]
        first += count


def plain_ort(folder: Path, max_tokens: int) -> Embed:
    """What a first script does: default options, and batches in file order."""
    import onnxruntime
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.enable_truncation(max_tokens)
    tokenizer.enable_padding()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = confined_threads() or 0
    session = onnxruntime.InferenceSession(str(folder / "onnx/model.onnx"), options)

    def embed_batch(texts: list[str]) -> Vectors:
        encodings = tokenizer.encode_batch(texts)
        ids = np.array([encoding.ids for encoding in encodings], dtype=np.int64)
        mask = np.array([encoding.attention_mask for encoding in encodings], dtype=np.int64)
        feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        return mean_pooled(session.run(None, feed)[0], mask)

    return lambda texts, batch: np.concatenate(
        [embed_batch(texts[first : first + batch]) for first in range(0, len(texts), batch)]
    )


def fastembed(folder: Path, _max_tokens: int) -> Embed:
    """On the same FP32 file. It takes its length limit from the folder's tokenizer_config.json."""
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    name = "benchmark/model"
    width = json.loads((folder / "config.json").read_text())["hidden_size"]
    TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, ModelSource(hf=name), dim=width)
    model = TextEmbedding(
        name, specific_model_path=str(folder), cache_dir=str(folder), threads=confined_threads()
    )
    return lambda texts, batch: np.stack(list(model.embed(texts, batch_size=batch)))


def load(peer: str, folder: Path, max_tokens: int) -> tuple[Embed, tuple[int, ...]]:
    """Also gives the batch sizes to try. The FP32 peers keep their usual one."""
    if peer == "plain":
        return plain_ort(folder, max_tokens), (32,)
    if peer == "fastembed":
        return fastembed(folder, max_tokens), (256,)
    import int8_peers

    return int8_peers.load(peer, folder, max_tokens)


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer")
    parser.add_argument("folder", type=Path)
    parser.add_argument("max_tokens", type=int)
    parser.add_argument("--query", help="embed just this, and end")
    args = parser.parse_args()

    answers, sys.stdout = sys.stdout, sys.stderr  # Libraries print.
    embed, batches = load(args.peer, args.folder, args.max_tokens)
    embed([args.query or "a warm-up"], batches[0])
    best: dict[str, int] = {}
    for line in () if args.query else sys.stdin:
        request = json.loads(line)
        texts = [json.loads(each) for each in Path(request["corpus"]).read_text().splitlines()]
        if request["output"] is None:
            times = [seconds_of(functools.partial(embed, [text], 1)) for text in texts]
            print(json.dumps({"latencies": times}), file=answers, flush=True)
            continue
        if request["corpus"] not in best:
            some = texts[: len(texts) // 6 if len(batches) > 1 else 8]
            tried = {size: seconds_of(functools.partial(embed, some, size)) for size in batches}
            best[request["corpus"]] = min(tried, key=tried.__getitem__)
        start = time.perf_counter()
        vectors = embed(texts, best[request["corpus"]])
        seconds = time.perf_counter() - start
        np.save(request["output"], vectors)
        time.sleep(0.2)  # Until its threads stop spinning.
        print(json.dumps({"seconds": seconds}), file=answers, flush=True)


if __name__ == "__main__":
    main()
