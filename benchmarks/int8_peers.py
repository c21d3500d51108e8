"""The INT8 peers. Each makes its own model from all-MiniLM-L6-v2 once, as its manual says."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import corpora
from harness import STORE
from peers import Embed, Vectors, confined_threads, mean_pooled

# OpenVINO and NNCF send no telemetry from a CI job.
os.environ.update(CI="true", NNCF_CI="1")

SOURCE = "sentence-transformers/all-MiniLM-L6-v2"
MADE = STORE.parent / "peers"
CORES = confined_threads() or os.cpu_count() or 1
TEXTS_A_BATCH = (4, 8, 16, 32)
TOKENS_A_BATCH = (256, 512, 1024)


def has_vnni() -> bool:
    info = Path("/proc/cpuinfo")
    return info.exists() and "vnni" in info.read_text()


def quantise_onnx(model: Any, folder: Path) -> None:
    from sentence_transformers import export_dynamic_quantized_onnx_model

    kind: Any = "avx512_vnni" if has_vnni() else "avx2"
    export_dynamic_quantized_onnx_model(model, kind, str(folder), file_suffix="int8")


def quantise_openvino(model: Any, folder: Path) -> None:
    """Static INT8, as sentence-transformers makes it, but calibrated on the benchmark's domain."""
    import nncf
    import openvino

    others = corpora.build(others=True)
    samples = [
        dict(model.tokenizer(text, truncation=True, return_tensors="np"))
        for text in others["short"][:240] + others["code"][:60]
    ]
    # OpenVINO cannot trace this PyTorch, so it starts from the ONNX export.
    graph = openvino.convert_model(folder / "onnx/model.onnx")
    quantised = nncf.quantize(graph, nncf.Dataset(samples), model_type=nncf.ModelType.TRANSFORMER)
    openvino.save_model(quantised, folder / "openvino/openvino_model_int8.xml")


def sentence_transformers(backend: Any) -> Embed:
    import torch
    from sentence_transformers import SentenceTransformer

    torch.set_num_threads(1)  # It only pools, and its idle threads would spin against the model's.
    folder = MADE / backend
    file = "onnx/model_int8.onnx" if backend == "onnx" else "openvino/openvino_model_int8.xml"
    if not (folder / file).exists():
        whole = SentenceTransformer(SOURCE, backend="onnx", model_kwargs={"export": True})
        whole.save_pretrained(str(folder))
        (quantise_onnx if backend == "onnx" else quantise_openvino)(whole, folder)
    options = {"file_name": file} | (
        {"provider": "CPUExecutionProvider"} if backend == "onnx" else {}
    )
    model = SentenceTransformer(str(folder), backend=backend, device="cpu", model_kwargs=options)
    return lambda texts, batch: np.asarray(model.encode(texts, batch_size=batch))


def by_length(folder: Path, max_tokens: int, run: Callable[[list[list[int]]], Vectors]) -> Embed:
    """Sorted batches under a budget of tokens, on a thread for each core."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.enable_truncation(max_tokens)
    tokenizer.no_padding()

    def embed(texts: list[str], budget: int) -> Vectors:
        ids = [each.ids for each in tokenizer.encode_batch(texts)]
        order = sorted(range(len(ids)), key=lambda i: -len(ids[i]))
        batches: list[list[list[int]]] = []
        for i in order:
            if not batches or (len(batches[-1]) + 1) * len(batches[-1][0]) > budget:
                batches.append([])
            batches[-1].append(ids[i])
        with ThreadPoolExecutor(CORES) as pool:
            return np.concatenate(list(pool.map(run, batches)))[np.argsort(order)]

    return embed


def mask_of(ids: list[list[int]]) -> Any:
    return (np.arange(len(ids[0])) < np.array([len(row) for row in ids])[:, None]).astype(np.int64)


def ctranslate2(folder: Path, max_tokens: int) -> Embed:
    import ctranslate2

    made = MADE / "ctranslate2"
    if not (made / "model.bin").exists():
        ctranslate2.converters.TransformersConverter(SOURCE).convert(str(made), force=True)
    model = ctranslate2.Encoder(
        str(made), compute_type="int8", inter_threads=CORES, intra_threads=1
    )

    def run(ids: list[list[int]]) -> Vectors:
        return mean_pooled(np.array(model.forward_batch(ids).last_hidden_state), mask_of(ids))

    return by_length(folder, max_tokens, run)


def optimised_ort(folder: Path, max_tokens: int) -> Embed:
    import onnxruntime
    from onnxruntime import quantization
    from onnxruntime.transformers import optimizer

    made = MADE / "ort/int8.onnx"
    if not made.exists():
        made.parent.mkdir(parents=True, exist_ok=True)
        fused = optimizer.optimize_model(
            str(MADE / "onnx/onnx/model.onnx"), "bert", 12, 384, opt_level=0
        )
        fused.save_model_to_file(str(made.with_name("fused.onnx")))
        options = {
            "per_channel": True,
            "reduce_range": not has_vnni(),
            "extra_options": {"DefaultTensorType": 1},
        }
        quantization.quantize_dynamic(made.with_name("fused.onnx"), made, **options)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(str(made), settings)
    types = {
        each.name: np.int32 if "32" in each.type else np.int64 for each in session.get_inputs()
    }

    def run(ids: list[list[int]]) -> Vectors:
        mask = mask_of(ids)
        padded = np.zeros_like(mask)
        padded[mask == 1] = np.concatenate(ids)
        feed = {"input_ids": padded, "attention_mask": mask, "token_type_ids": 0 * mask}
        return mean_pooled(
            session.run(None, {k: feed[k].astype(t) for k, t in types.items()})[0], mask
        )

    return by_length(folder, max_tokens, run)


def load(peer: str, folder: Path, max_tokens: int) -> tuple[Embed, tuple[int, ...]]:
    """`ort` starts from the export that `onnx` makes."""
    if peer in ("onnx", "openvino"):
        return sentence_transformers(peer), TEXTS_A_BATCH
    return {"ctranslate2": ctranslate2, "ort": optimised_ort}[peer](
        folder, max_tokens
    ), TOKENS_A_BATCH
