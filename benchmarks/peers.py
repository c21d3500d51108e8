"""Times one peer on one corpus, in a process of its own, and prints the seconds it took.

The clock covers tokenising, inference and pooling. Loading and a warm-up come before it.
"""

import argparse
import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import numpy.typing as npt

Vectors = npt.NDArray[np.float32]
Embed = Callable[[list[str]], Vectors]


def confined_threads() -> int | None:
    """Under `taskset`, ONNX Runtime must be told a count, or it pins threads to the other cores."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None
    return allowed if allowed != os.cpu_count() else None


def plain_ort(folder: Path, max_tokens: int) -> Embed:
    """What a first script does: default options, and batches of 32 in file order."""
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
        sums = np.einsum("btd,bt->bd", session.run(None, feed)[0], mask.astype(np.float32))
        return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True))

    return lambda texts: np.concatenate(
        [embed_batch(texts[first : first + 32]) for first in range(0, len(texts), 32)]
    )


def fastembed(folder: Path, max_tokens: int) -> Embed:
    """fastembed with its defaults, on the same FP32 file."""
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    name = "benchmark/model"
    config = json.loads((folder / "config.json").read_text())
    TextEmbedding.add_custom_model(
        name, PoolingType.MEAN, True, ModelSource(hf=name), dim=config["hidden_size"]
    )
    # It takes its length limit from this file only, so it gets a copy of the model.
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(folder, Path(scratch) / "model")
        settings = copy / "tokenizer_config.json"
        limited = json.loads(settings.read_text()) | {"model_max_length": max_tokens}
        settings.write_text(json.dumps(limited))
        model = TextEmbedding(
            name, specific_model_path=str(copy), cache_dir=scratch, threads=confined_threads()
        )
        list(model.embed(["load it now"]))
    return lambda texts: np.stack(list(model.embed(texts)))


PEERS = {"plain": plain_ort, "fastembed": fastembed}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("max_tokens", type=int)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("output", type=Path)
    args = parser.parse_args()

    texts = [json.loads(line) for line in args.corpus.read_text().splitlines()]
    embed = PEERS[args.peer](args.folder, args.max_tokens)
    embed(texts[:8])
    start = time.perf_counter()
    vectors = embed(texts)
    seconds = time.perf_counter() - start
    np.save(args.output, vectors)
    print(json.dumps({"seconds": seconds}))


if __name__ == "__main__":
    main()
