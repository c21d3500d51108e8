"""Tiny models of pictures, with the signatures and side files of the real ones.

Each sees the mean colours of a picture's parts, so its answers depend on the picture.
"""

import numpy as np
import onnx
from onnx.helper import make_node as node
from PIL import Image

from support import graphs
from support.graphs import INT64, WIDTH, normal, value

SIDE = 32
YOLO_SIDE = 64
TEXT_LENGTH = 64
CLASSES = ["person", "cat", "traffic light"]
MEAN, DEVIATION = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
LOGIT_SCALE, LOGIT_BIAS = 12.0, -1.5
PIXELS = value("pixel_values", ["batch", 3, "height", "width"])


def describe(folder, model_type, processor, size, config=None, **steps):
    graphs.write_json(folder / "config.json", {"model_type": model_type} | (config or {}))
    usual = {"image_processor_type": f"{processor}ImageProcessor", "size": size, "resample": 3}
    usual |= {"image_mean": MEAN, "image_std": DEVIATION}
    graphs.write_json(folder / "preprocessor_config.json", usual | steps)
    return folder


def pixel_values(image, size=(SIDE, SIDE)):
    """What a model with `describe`'s files takes, if they resize `image` to `size`."""
    resized = np.array(image.resize(size, Image.Resampling.BICUBIC)) / 255
    return np.float32((resized - MEAN) / DEVIATION).transpose(2, 0, 1)[None]


def patches(output):
    """Nodes and weights that make a map of WIDTH channels from `pixel_values`."""
    nodes = [
        node("Conv", ["pixel_values", "filters"], ["filtered"], strides=[8, 8]),
        node("Tanh", ["filtered"], [output]),
    ]
    return nodes, {"filters": normal(WIDTH, 3, 8, 8) / 16}


def backbone(folder, output="last_hidden_state", model_type="dinov2"):
    """`output` may also be `pooler_output`, which comes beside the first, or `feature_map`."""
    nodes, weights = patches("feature_map")
    outputs = [value("feature_map", ["batch", WIDTH, "rows", "columns"])]
    if output != "feature_map":
        nodes += [
            node("Reshape", ["feature_map", "flat"], ["columns"]),
            node("Transpose", ["columns"], ["patches"], perm=[0, 2, 1]),
            node("ReduceMean", ["patches", "second"], ["summary"]),
            node("MatMul", ["summary", "mix"], ["class_token"]),
            node("Concat", ["class_token", "patches"], ["last_hidden_state"], axis=1),
        ]
        weights |= {"flat": np.array([0, WIDTH, -1]), "second": np.array([1])}
        weights["mix"] = normal(WIDTH, WIDTH, seed=1)
        outputs = [value("last_hidden_state", ["batch", "tokens", WIDTH])]
    if output == "pooler_output":
        nodes += [
            node("Squeeze", ["class_token", "second"], ["first"]),
            node("Tanh", ["first"], ["pooler_output"]),
        ]
        outputs.append(value("pooler_output", ["batch", WIDTH]))
    graphs.save(folder / "model.onnx", nodes, [PIXELS], outputs, weights)
    size = {"height": SIDE, "width": SIDE}
    return describe(folder, model_type, "ViT", size, {"hidden_size": WIDTH})


def picture_tower(output):
    nodes, weights = patches("map")
    nodes += [
        node("ReduceMean", ["map", "places"], ["seen"], keepdims=0),
        node("MatMul", ["seen", "projection"], [output]),
    ]
    return nodes, weights | {"places": np.array([2, 3]), "projection": normal(WIDTH, WIDTH, seed=1)}


def text_tower(output, masked):
    """Unless `masked`, it sees its padding, as SigLIP's does."""
    nodes = [node("Gather", ["table", "input_ids"], ["tokens" if masked else "kept"])]
    weights = {"table": normal(56, WIDTH, seed=2), "second": np.array([1])}
    if masked:
        nodes += [
            node("Cast", ["attention_mask"], ["mask"], to=graphs.FLOAT),
            node("Unsqueeze", ["mask", "last"], ["weights"]),
            node("Mul", ["tokens", "weights"], ["kept"]),
        ]
        weights["last"] = np.array([2])
    nodes.append(node("ReduceSum", ["kept", "second"], [output], keepdims=0))
    names = ["input_ids", "attention_mask"][: 1 + masked]
    return nodes, weights, [value(name, ["texts", "length"], INT64) for name in names]


def towers(folder, model_type="clip", joined=True, split=False):
    """CLIP or SigLIP, as model.onnx if `joined`, and as a graph for each tower if `split`."""
    is_clip = model_type == "clip"
    if joined:
        seeing, weights = picture_tower("image_vector")
        reading, text_weights, inputs = text_tower("text_vector", is_clip)
        nodes = [
            *seeing,
            *reading,
            node("LpNormalization", ["image_vector"], ["image_embeds"]),
            node("LpNormalization", ["text_vector"], ["text_embeds"]),
            node("Transpose", ["image_embeds"], ["image_columns"]),
            node("MatMul", ["text_embeds", "image_columns"], ["cosines"]),
            node("Exp", ["logit_scale"], ["scale"]),
            node("Mul", ["cosines", "scale"], ["logits_per_text" if is_clip else "scaled"]),
        ]
        weights |= text_weights | {"logit_scale": np.array(np.log(LOGIT_SCALE), np.float32)}
        if not is_clip:
            nodes.append(node("Add", ["scaled", "logit_bias"], ["logits_per_text"]))
            weights["logit_bias"] = np.float32([LOGIT_BIAS])
        nodes.append(node("Transpose", ["logits_per_text"], ["logits_per_image"]))
        outputs = [
            value("logits_per_image", ["batch", "texts"]),
            value("logits_per_text", ["texts", "batch"]),
            value("text_embeds", ["texts", WIDTH]),
            value("image_embeds", ["batch", WIDTH]),
        ]
        graphs.save(folder / "model.onnx", nodes, [*inputs, PIXELS], outputs, weights)
    if split:
        name = "image_embeds" if is_clip else "pooler_output"
        nodes, weights = picture_tower(name)
        outputs = [value(name, ["batch", WIDTH])]
        graphs.save(folder / "vision_model.onnx", nodes, [PIXELS], outputs, weights)
        name = "text_embeds" if is_clip else "pooler_output"
        nodes, weights, inputs = text_tower(name, is_clip)
        outputs = [value(name, ["texts", WIDTH])]
        graphs.save(folder / "text_model.onnx", nodes, inputs, outputs, weights)
    graphs.write_json(folder / "tokenizer.json", graphs.letter_tokenizer())
    settings = {"model_max_length": TEXT_LENGTH, "pad_token": "[PAD]" if is_clip else "[SEP]"}
    graphs.write_json(folder / "tokenizer_config.json", settings)
    config = {"text_config": {"max_position_embeddings": TEXT_LENGTH}}
    return describe(folder, model_type, "Siglip", {"height": SIDE, "width": SIDE}, config)


def tinted(pixels, table, output):
    """Nodes and weights that give `table` for each picture, a few percent off by its colours."""
    nodes = [
        node("GlobalAveragePool", [pixels], [f"{output}_mean"]),
        node("Flatten", [f"{output}_mean"], [f"{output}_colour"]),
        node("MatMul", [f"{output}_colour", f"{output}_slopes"], [f"{output}_flat"]),
        node("Reshape", [f"{output}_flat", f"{output}_shape"], [f"{output}_change"]),
        node("Add", [f"{output}_change", f"{output}_table"], [output]),
    ]
    weights = {
        f"{output}_slopes": np.float32(normal(3, table.size) * table.ravel() / 50),
        f"{output}_shape": np.array([-1, *table.shape]),
        f"{output}_table": np.float32(table),
    }
    return nodes, weights


# A centre and a size as shares of the input, a score and a class.
OBJECTS = [
    (0.30, 0.45, 0.30, 0.25, 0.90, 0),
    (0.31, 0.45, 0.30, 0.25, 0.78, 0),  # The first again.
    (0.30, 0.46, 0.30, 0.25, 0.68, 1),  # At the same place, but of another class.
    (0.70, 0.60, 0.50, 0.70, 0.58, 2),  # It reaches into a letterbox's margins.
    (0.55, 0.40, 0.10, 0.10, 0.12, 1),
]


def candidates(count, classes):
    """Boxes, and scores for each class. Those after OBJECTS score 0.01."""
    boxes, scores = np.full((count, 4), 0.2), np.full((count, classes), 0.01)
    for row, (*box, score, index) in enumerate(OBJECTS):
        boxes[row], scores[row, index % classes] = box, score
    return boxes, scores


def set_metadata(path, **entries):
    model = onnx.load(path)
    onnx.helper.set_model_props(model, {k: v for k, v in entries.items() if v is not None})
    onnx.save(model, path)


def yolo(folder, layout="columns", classes=CLASSES, rows=1, layers=0, **metadata):
    """`layout` is `columns` (YOLOv8), `rows` (YOLOv5) or `final` (end to end).

    `layers` are matrix products in front, for a lower precision to work on. `metadata` replaces
    Ultralytics' entries, and None leaves one out.
    """
    boxes, scores = candidates(20, len(classes))
    boxes *= YOLO_SIDE
    best = scores.max(1, keepdims=True)
    corners = np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2])
    table = {
        "columns": np.hstack([boxes, scores]).T,
        "rows": np.hstack([boxes, best / 0.95, scores / best * 0.95]),
        "final": np.hstack([corners, best, scores.argmax(1)[:, None]]),
    }[layout]
    maps = ["images", *(f"map{i}" for i in range(layers))]
    nodes, weights = tinted(maps[-1], table, "output0")
    nodes[:0] = [node("MatMul", [maps[i], f"w{i}"], [maps[i + 1]]) for i in range(layers)]
    weights |= {f"w{i}": normal(YOLO_SIDE, YOLO_SIDE, seed=i) / 8 for i in range(layers)}
    if layout == "final":
        weights["output0_slopes"][:, 5::6] = 0
    inputs = [value("images", [rows, 3, YOLO_SIDE, YOLO_SIDE])]
    outputs = [value("output0", [rows, *table.shape])]
    path = graphs.save(folder / "model.onnx", nodes, inputs, outputs, weights)
    usual = {"names": str(dict(enumerate(classes))), "stride": "32"}
    if layout != "rows":
        usual |= {"author": "Ultralytics", "task": "detect", "imgsz": str([YOLO_SIDE] * 2)}
    set_metadata(path, **usual | metadata)
    return folder


def detr(folder, model_type="detr", masked=False):
    """`detr` scores by softmax and keeps a picture's proportions. `rt_detr` does neither.

    If `masked`, it takes `pixel_mask`, and finds less for each zero in that.
    """
    boxes, scores = candidates(8, len(CLASSES))
    by_softmax = model_type == "detr"
    logits = np.log(scores / (1 - scores))
    if by_softmax:
        logits = np.log(np.hstack([scores, 1 - scores.sum(1, keepdims=True)]))
    nodes, weights = tinted("pixel_values", boxes, "pred_boxes")
    scoring, more = tinted("pixel_values", logits, "unmasked" if masked else "logits")
    inputs = [PIXELS]
    if masked:
        inputs.append(value("pixel_mask", ["batch", "height", "width"], INT64))
        scoring += [
            node("Cast", ["pixel_mask"], ["mask"], to=graphs.FLOAT),
            node("ReduceMean", ["mask", "places"], ["share"]),
            node("Mul", ["unmasked", "share"], ["logits"]),
        ]
        more["places"] = np.array([1, 2])
    outputs = [value("logits", ["batch", *logits.shape]), value("pred_boxes", ["batch", 8, 4])]
    graphs.save(folder / "model.onnx", nodes + scoring, inputs, outputs, weights | more)
    config = {"id2label": dict(enumerate(CLASSES))}
    if by_softmax:
        size = {"shortest_edge": SIDE, "longest_edge": 4 * SIDE}
        return describe(folder, model_type, "Detr", size, config)
    size = {"height": SIDE, "width": SIDE}
    return describe(folder, model_type, "RTDetr", size, config, do_normalize=True)


def depth(folder):
    """As Depth Anything does, it keeps a picture's proportions, with sides in multiples of 8."""
    nodes = [
        node("Conv", ["pixel_values", "filters"], ["map"], pads=[1] * 4),
        node("Squeeze", ["map", "second"], ["predicted_depth"]),
    ]
    weights = {"filters": normal(1, 3, 3, 3), "second": np.array([1])}
    outputs = [value("predicted_depth", ["batch", "height", "width"])]
    graphs.save(folder / "model.onnx", nodes, [PIXELS], outputs, weights)
    steps = {"keep_aspect_ratio": True, "ensure_multiple_of": 8}
    return describe(folder, "depth_anything", "DPT", {"height": SIDE, "width": SIDE}, **steps)
