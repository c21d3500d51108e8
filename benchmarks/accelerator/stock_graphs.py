"""The FP16 graphs that ONNX Runtime's own tools make. They are kept beside the model."""

import logging
import multiprocessing
import os
from collections.abc import Iterable
from concurrent.futures import Future, ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from accelerator.models import read_json

PLAIN, OPTIMIZED, PACKED = "FP16", "optimizer, FP16", "optimizer, FP16, packed"


def add_pooling(model: onnx.ModelProto) -> None:
    """Makes the sum of each text's token vectors the only output."""
    graph, node = model.graph, helper.make_node
    one = numpy_helper.from_array(np.array([1]), "pool/one")
    if next(each.version for each in model.opset_import if not each.domain) < 13:
        graph.node.append(node("Unsqueeze", ["attention_mask"], ["pool/row"], axes=[1]))
    else:
        graph.initializer.append(one)
        graph.node.append(node("Unsqueeze", ["attention_mask", one.name], ["pool/row"]))
    graph.node.extend(
        [
            node("Cast", ["pool/row"], ["pool/mask"], to=onnx.TensorProto.FLOAT),
            node("MatMul", ["pool/mask", graph.output[0].name], ["pool/sums"]),
            node("Flatten", ["pool/sums"], ["sums"]),
        ]
    )
    del graph.output[:]
    graph.output.append(helper.make_tensor_value_info("sums", onnx.TensorProto.FLOAT, [None, None]))


def fused(source: Path, config: dict[str, Any]) -> Any:
    from onnxruntime.transformers.fusion_options import FusionOptions
    from onnxruntime.transformers.optimizer import optimize_model

    if config["model_type"] == "bert":
        sizes = config["num_attention_heads"], config["hidden_size"]
        return optimize_model(str(source), "bert", *sizes, opt_level=0)
    options = FusionOptions("bart")  # As ONNX Runtime's own script for Whisper has them.
    options.use_multi_head_attention = True
    sizes = config["encoder_attention_heads"], config["d_model"]
    # Its attention is recognised only once the constants are folded.
    return optimize_model(str(source), "bart", *sizes, options, opt_level=1)


def convert(folder: Path, file: str, form: str, pooled: bool) -> Path:
    name = "-".join([Path(file).stem, *form.split(", "), *(["pooled"] if pooled else [])])
    target = folder / "converted" / str(onnxruntime.__version__) / f"{name}.onnx"
    if target.exists():
        return target
    from onnxruntime.transformers.onnx_model import OnnxModel

    logging.disable(logging.WARNING)
    source = folder / "model" / file
    if form == PLAIN:
        model = OnnxModel(onnx.load(source))
    else:
        model = fused(source, read_json(folder / "model/config.json"))
    # What passes from one of Whisper's graphs to another stays in FP16.
    ends = [each.name for each in (*model.model.graph.input, *model.model.graph.output)]
    if "input_features" in ends or "logits" in ends:
        ends = ["input_features", "logits"]
    model.convert_float_to_float16(keep_io_types=ends)
    if form == PACKED:
        model.convert_to_packing_mode()
    if pooled:
        add_pooling(model.model)
    model.topological_sort()
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_suffix(f".{os.getpid()}")
    partial.write_bytes(model.model.SerializeToString())
    return partial.replace(target)


def convert_all(
    folder: Path, files: Iterable[str], forms: Iterable[str], pooled: bool = False
) -> dict[tuple[str, str], Future[Path]]:
    """By file and form. All have ended, and one that failed raises when it is asked for."""
    wanted = [(file, form) for file in files for form in forms]
    workers = max(1, min(len(wanted), (os.cpu_count() or 1) // 2))
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        return {each: pool.submit(convert, folder, *each, pooled) for each in wanted}
