"""Makes vision models with their makers' libraries and exporters, and prints each one's folder.

All but timm-backbone are small and have seeded random weights: their files are laid out as the real
ones' are, and their answers mean nothing. A folder's source/ holds what vision_answers.py loads.
The folders lie in the user's cache, outside the tree. One that is there is kept.
"""

import contextlib
import functools
import json
import math
import os
import re
import shutil
import string
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from model_cache import CACHE, whole_folder

CLASSES = ["person", "cat", "traffic light", "coffee cup", "pilot's seat"]
YOLO_SIZE = 320
IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
TINY_TRANSFORMER = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
}
SENTENCES = [
    "this is a photo of a cat asleep on the warm kitchen floor",
    "this is a photo of a dog that isn't allowed on the sofa",
    "a cup of black coffee with a spoon, on a red saucer",
    "an astronaut in an orange suit smiles in front of a flag",
    "the rocket stands on its launch pad at night",
    "a person rides a motorcycle past 2 traffic lights and 10 parked cars",
    "a drawing of a horse, a picture of the moon and a page of text",
    "the quick brown fox jumps over the lazy dog in a café at 3456789",
]


# What all the models need.


def photographs() -> list[Any]:
    import skimage.data
    from PIL import Image

    names = ["astronaut", "chelsea", "coffee", "rocket", "camera", "coins"]
    return [Image.fromarray(getattr(skimage.data, name)()).convert("RGB") for name in names]


def as_module(forward: Callable[..., Any], *parts: Any) -> Any:
    """A function as the module that the exporter wants. `parts` hold its weights."""
    import torch

    module = torch.nn.Module()
    module.parts = torch.nn.ModuleList(parts)
    module.forward = forward
    return module.eval()


def trace(
    module: Any,
    file: Path,
    inputs: dict[str, Any],
    outputs: list[str],
    axes: dict[str, dict[int, str]],
    opset: int = 17,
) -> None:
    import torch

    torch.onnx.export(
        module,
        tuple(inputs.values()),
        file,
        input_names=list(inputs),
        output_names=outputs,
        dynamic_axes=axes,
        opset_version=opset,
        dynamo=False,
    )


def save_source(folder: Path, *parts: Any) -> None:
    for part in parts:
        part.save_pretrained(folder / "source")


def copy_side_files(folder: Path) -> None:
    for file in (folder / "source").iterdir():
        if file.suffix != ".safetensors":
            shutil.copy(file, folder)


def export_with_optimum(folder: Path, task: str) -> None:
    from optimum.exporters.onnx import main_export

    source = str(folder / "source")
    main_export(source, folder, task=task, library_name="transformers", do_validation=False)


# Random weights whose answers depend on the picture.


def randomize(model: Any) -> None:
    """Makes each layer keep its input's scale. The makers' own starts are near zero, or zero."""
    import torch

    for layer in model.modules():
        if isinstance(layer, torch.nn.Linear | torch.nn.Conv2d | torch.nn.ConvTranspose2d):
            layer.weight.data.normal_(std=layer.weight[0].numel() ** -0.5)
        elif isinstance(layer, torch.nn.Embedding):
            layer.weight.data.normal_(std=0.5)


def fit_batch_norms(model: Any, pixels: Any) -> None:
    import torch

    model.eval()
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.train()
            layer.momentum = 1.0
            # Keeps the activations nearly linear. A deep random network is otherwise chaotic, and
            # turns rounding errors into other answers.
            layer.weight.data.fill_(0.5)
            layer.bias.data.fill_(1.0)
    with torch.no_grad():
        model(pixels)
    model.eval()


def fit_layer(model: Any, pixels: Any, layer: Any, mean: Any, spread: Any) -> Any:
    """Gives each channel of a layer's output this mean and spread.

    Returns the outputs that it then has, as [picture, place, channel].
    """
    import torch

    seen: list[Any] = []
    hook = layer.register_forward_hook(lambda _layer, _inputs, output: seen.append(output.clone()))
    with torch.no_grad():
        model(pixels)
    hook.remove()
    values = seen[0].movedim(1, -1) if isinstance(layer, torch.nn.Conv2d) else seen[0]
    values = values.reshape(len(pixels), -1, values.shape[-1])
    gain = spread / values.std((0, 1))
    shift = mean - gain * values.mean((0, 1))
    layer.weight.data.movedim(0, -1).mul_(gain)
    layer.bias.data.mul_(gain).add_(shift)
    return values * gain + shift


def shift_to_pass(logits: Any, count: int, threshold: float) -> float:
    """What to add so that about `count` of a typical picture's logits pass the threshold."""
    ranked = logits.flatten(1).sort(descending=True).values
    edge = ranked[:, count - 1 : count + 1].mean(1).median()
    return math.log(threshold / (1 - threshold)) - float(edge)


# Picture embeddings.


def timm_backbone(folder: Path) -> None:
    import timm
    import torch

    model = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval()
    timm.models.save_for_hf(model, folder / "source", safe_serialization=True)
    copy_side_files(folder)
    axes = {"input": {0: "batch"}, "output": {0: "batch"}}
    trace(model, folder / "model.onnx", {"input": torch.rand(2, 3, 224, 224)}, ["output"], axes)


def clip_tokenizer(scratch: Path) -> Any:
    from tokenizers import pre_tokenizers
    from transformers import CLIPTokenizerFast

    # As in CLIP's own vocabulary: the bytes, the bytes that end a word, merges, and two marks.
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    splitter = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    words = [
        splitter.pre_tokenize_str(word)[0][0] for word in re.findall(r"\w+", " ".join(SENTENCES))
    ]
    merges = learn_merges([[*word[:-1], word[-1] + "</w>"] for word in words], 120)
    tokens = [
        *alphabet,
        *(letter + "</w>" for letter in alphabet),
        *dict.fromkeys(left + right for left, right in merges),
        "<|startoftext|>",
        "<|endoftext|>",
    ]
    (scratch / "vocab.json").write_text(json.dumps({token: i for i, token in enumerate(tokens)}))
    lines = ["#version: 0.2", *(" ".join(pair) for pair in merges)]
    (scratch / "merges.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return CLIPTokenizerFast.from_pretrained(scratch, model_max_length=77)


def learn_merges(words: list[list[str]], count: int) -> list[tuple[str, str]]:
    """Byte-pair training. The tokenizers library's breaks ties differently in each run."""
    merges = []
    for _ in range(count):
        pairs = [(word[i], word[i + 1]) for word in words for i in range(len(word) - 1)]
        best = max(pairs, key=pairs.count)
        merges.append(best)
        for word in words:
            for i in range(len(word)):
                if tuple(word[i : i + 2]) == best:
                    word[i : i + 2] = ["".join(best)]
    return merges


def clip_source(folder: Path) -> Any:
    from transformers import CLIPConfig, CLIPImageProcessor, CLIPModel, CLIPProcessor

    with tempfile.TemporaryDirectory() as scratch:
        tokenizer = clip_tokenizer(Path(scratch))
        save_source(folder, CLIPProcessor(CLIPImageProcessor(), tokenizer))
    # OpenAI's configurations have these ids, which are not their tokenizer's.
    ids = {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
    config = CLIPConfig(
        text_config=TINY_TRANSFORMER | ids | {"vocab_size": len(tokenizer), "projection_dim": 24},
        vision_config=TINY_TRANSFORMER | {"projection_dim": 24},
        projection_dim=24,
    )
    model = CLIPModel(config).eval()
    randomize(model)
    model.logit_scale.data.fill_(math.log(100))  # Where training leaves it, unlike config.json.
    save_source(folder, model)
    return model


def siglip_tokenizer(scratch: Path) -> Any:
    import sentencepiece
    from transformers import SiglipTokenizer

    with (scratch / "spiece.model").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(SENTENCES),
            model_writer=file,
            vocab_size=200,
            hard_vocab_limit=False,
            character_coverage=1.0,
            pad_id=0,
            eos_id=1,
            unk_id=2,
            bos_id=-1,
            num_threads=1,
            minloglevel=2,
        )
    return SiglipTokenizer(str(scratch / "spiece.model"), model_input_names=["input_ids"])


def write_siglip_tokenizer_json(slow: Any, file: Path) -> None:
    """SigLIP's repositories have this file, though transformers cannot write it."""
    from tokenizers import Regex, normalizers, processors
    from transformers.convert_slow_tokenizer import SpmConverter

    converter = SpmConverter(slow)
    fast = converter.converted()
    punctuation = re.sub("[/<>]", "", string.punctuation)  # The real file keeps these three.
    fast.normalizer = normalizers.Sequence(
        [
            normalizers.Lowercase(),
            normalizers.Replace(Regex(f"[{re.escape(punctuation)}]"), ""),
            normalizers.Replace(Regex(r"\s+"), " "),
            normalizers.Strip(),
            normalizers.Precompiled(converter.proto.normalizer_spec.precompiled_charsmap),
            normalizers.Replace(Regex(" {2,}"), " "),
        ]
    )
    fast.post_processor = processors.TemplateProcessing(
        single="$A </s>", pair="$A </s> $B </s>", special_tokens=[("</s>", slow.eos_token_id)]
    )
    fast.save(str(file))


def siglip_source(folder: Path) -> Any:
    from transformers import SiglipConfig, SiglipImageProcessor, SiglipModel, SiglipProcessor

    with tempfile.TemporaryDirectory() as scratch:
        tokenizer = siglip_tokenizer(Path(scratch))
        save_source(folder, SiglipProcessor(SiglipImageProcessor(), tokenizer))
        write_siglip_tokenizer_json(tokenizer, folder / "source/tokenizer.json")
    config = SiglipConfig(
        text_config=TINY_TRANSFORMER | {"vocab_size": len(tokenizer)},
        vision_config=TINY_TRANSFORMER,
    )
    model = SiglipModel(config).eval()
    randomize(model)
    model.logit_scale.data.fill_(math.log(12))
    model.logit_bias.data.fill_(1.5)  # The real one's -13 would make every score here zero.
    save_source(folder, model)
    return model


def joined(make_source: Callable[[Path], Any], folder: Path) -> Any:
    model = make_source(folder)
    export_with_optimum(folder, "zero-shot-image-classification")
    copy_side_files(folder)
    return model


def towers(make_source: Callable[[Path], Any], folder: Path) -> None:
    """The layout of the repositories for Transformers.js."""
    import torch
    import transformers

    model = joined(make_source, folder)
    (folder / "onnx").mkdir()
    (folder / "model.onnx").rename(folder / "onnx/model.onnx")

    def export(kind: Any, file: str, inputs: dict[str, Any], outputs: list[str]) -> None:
        tower = kind.from_pretrained(folder / "source", attn_implementation="eager")
        axes = {name: {0: "batch_size"} for name in [*inputs, *outputs]}
        if "input_ids" in inputs:
            for name in {"input_ids", "last_hidden_state"} & axes.keys():
                axes[name][1] = "sequence_length"
        else:
            axes["pixel_values"] |= {1: "num_channels", 2: "height", 3: "width"}
        module = as_module(lambda x: tuple(tower(x)[name] for name in outputs), tower)
        trace(module, folder / "onnx" / file, inputs, outputs, axes, opset=14)

    text = {"input_ids": torch.randint(3, 20, (2, 16))}
    picture = {"pixel_values": torch.rand(2, 3, 224, 224)}
    if model.config.model_type == "clip":
        export(transformers.CLIPTextModelWithProjection, "text_model.onnx", text, ["text_embeds"])
        kind = transformers.CLIPVisionModelWithProjection
        export(kind, "vision_model.onnx", picture, ["image_embeds"])
    else:
        outputs = ["last_hidden_state", "pooler_output"]
        export(transformers.SiglipTextModel, "text_model.onnx", text, outputs)
        export(transformers.SiglipVisionModel, "vision_model.onnx", picture, outputs)


# RT-DETR and D-FINE.


def detr_source(folder: Path, model_class: Any, backbone: Any) -> Any:
    from transformers import RTDetrImageProcessor

    config = model_class.config_class(
        backbone_config=backbone,
        freeze_backbone_batch_norms=False,
        encoder_in_channels=[16, 24, 32],
        encoder_hidden_dim=32,
        encoder_ffn_dim=64,
        encoder_attention_heads=2,
        d_model=32,
        decoder_in_channels=[32, 32, 32],
        decoder_ffn_dim=64,
        decoder_attention_heads=2,
        decoder_layers=2,
        id2label=dict(enumerate(CLASSES)),
        label2id={name: index for index, name in enumerate(CLASSES)},
    )
    model = model_class(config)
    processor = RTDetrImageProcessor()
    pixels = processor(photographs(), return_tensors="pt").pixel_values
    randomize(model)
    fit_batch_norms(model, pixels)
    if config.model_type == "d_fine":
        for estimator in model.model.decoder.lqe_layers:  # They add to the logits.
            estimator.reg_conf.layers[-1].weight.data *= 0.1
    head = model.class_embed[-1]
    head.bias.data += shift_to_pass(fit_layer(model, pixels, head, 0.0, 1.5), 15, 0.5)
    save_source(folder, model, processor)
    return model


def rtdetr_source(folder: Path) -> Any:
    from transformers import RTDetrForObjectDetection, RTDetrResNetConfig

    backbone = RTDetrResNetConfig(
        embedding_size=8,
        hidden_sizes=[8, 16, 24, 32],
        depths=[1, 1, 1, 1],
        layer_type="basic",
        out_indices=[2, 3, 4],
    )
    return detr_source(folder, RTDetrForObjectDetection, backbone)


def rtdetr(folder: Path) -> None:
    rtdetr_source(folder)
    export_with_optimum(folder, "object-detection")


def dfine(folder: Path) -> None:
    from transformers import DFineForObjectDetection, HGNetV2Config

    backbone = HGNetV2Config(
        hidden_sizes=[8, 16, 24, 32],
        stem_channels=[3, 8, 8],
        stage_in_channels=[8, 8, 16, 24],
        stage_mid_channels=[8, 8, 8, 8],
        stage_out_channels=[8, 16, 24, 32],
        stage_num_blocks=[1, 1, 1, 1],
        stage_numb_of_layers=[2, 2, 2, 2],
        out_indices=[2, 3, 4],
    )
    detr_source(folder, DFineForObjectDetection, backbone)
    export_with_optimum(folder, "object-detection")


def rtdetr_official(folder: Path) -> None:
    """The signature of the RT-DETR and D-FINE repositories' exports. A size is (width, height)."""
    import torch

    model = rtdetr_source(folder)

    def forward(images: Any, sizes: Any) -> Any:
        found = model(images)
        scores, best = found.logits.sigmoid().flatten(1).topk(model.config.num_queries)
        queries = best // len(CLASSES)
        chosen = found.pred_boxes.gather(1, queries[..., None].expand(-1, -1, 4))
        centre, half = chosen[..., :2], chosen[..., 2:] / 2
        corners = [corner * sizes[:, None] for corner in (centre - half, centre + half)]
        return best - queries * len(CLASSES), torch.cat(corners, -1), scores

    inputs = {"images": torch.rand(1, 3, 640, 640), "orig_target_sizes": torch.tensor([[640, 640]])}
    axes = {name: {0: "N"} for name in inputs}
    outputs = ["labels", "boxes", "scores"]
    trace(as_module(forward, model), folder / "model.onnx", inputs, outputs, axes, opset=16)


# Ultralytics.


@contextlib.contextmanager
def offline_ultralytics() -> Iterator[Any]:
    """The package, without its telemetry, online checks, installs and settings file."""
    with tempfile.TemporaryDirectory() as settings:
        os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=settings)
        import ultralytics

        ultralytics.settings.update(sync=False)
        yield ultralytics


def letterboxed(pictures: list[Any], size: int = YOLO_SIZE) -> Any:
    import numpy as np
    import torch
    from ultralytics.data.augment import LetterBox

    boxed = [LetterBox(size)(image=np.asarray(picture)) for picture in pictures]
    return torch.from_numpy(np.stack(boxed)).permute(0, 3, 1, 2) / 255


def fit_yolo_head(network: Any, pixels: Any) -> None:
    import torch

    head = network.model[-1]
    if hasattr(head, "linear"):
        fit_layer(network, pixels, head.linear, 0.0, 1.5)
    elif hasattr(head, "dec_score_head"):
        last = head.dec_score_head[-1]
        last.bias.data += shift_to_pass(fit_layer(network, pixels, last, 0.0, 1.5), 15, 0.25)
    else:
        end_to_end = hasattr(head, "one2one_cv2")
        branch = head.one2one if end_to_end else head.one2many
        for level in branch["box_head"]:  # Distances to the sides, or logits of such distances.
            fit_layer(network, pixels, level[-1], *((4.0, 0.6) if head.reg_max == 1 else (0, 1.0)))
        layers = [level[-1] for level in branch["cls_head"]]
        logits = torch.cat([fit_layer(network, pixels, layer, 0.0, 1.5) for layer in layers], 1)
        for layer in layers:
            layer.bias.data += shift_to_pass(logits, 15 if end_to_end else 40, 0.25)


def yolo(layout: str, folder: Path, size: int = YOLO_SIZE, **options: Any) -> None:
    import torch

    with offline_ultralytics() as ultralytics:
        kind = ultralytics.RTDETR if "rtdetr" in layout else ultralytics.YOLO
        model = kind(f"{layout}.yaml")
        start = model.model
        network = model.model = type(start)(start.yaml, nc=len(CLASSES), verbose=False)
        network.args, network.task = start.args, start.task
        network.names = dict(enumerate(CLASSES))
        for name, layer in network.named_modules():
            if isinstance(layer, torch.nn.Conv2d | torch.nn.Linear) and ".dfl" not in name:
                randomize(layer)
                if re.search(r"\.cv3\.\d\.", name):
                    # The class branch blurs, so that neighbours find the same object.
                    layer.weight.data[:] = layer.weight.data.mean((2, 3), keepdim=True)
        pixels = letterboxed(photographs(), size)
        fit_batch_norms(network, pixels)
        fit_yolo_head(network, pixels)
        # A checkpoint is in half precision, so the export must start from it to agree with it.
        checkpoint = folder / "source/model.pt"
        checkpoint.parent.mkdir()
        model.save(checkpoint)
        exported = kind(str(checkpoint)).export(format="onnx", imgsz=size, **options)
        Path(exported).rename(folder / f"{layout}.onnx")


def yolov5_network() -> Any:
    """Ultralytics' YOLOv5 body under the head with anchors, which its package no longer has."""
    import torch
    from ultralytics.nn.tasks import DetectionModel

    *body, modern = DetectionModel("yolov5n.yaml", verbose=False).model
    widths = [level[0].conv.in_channels for level in modern.cv2]
    head = torch.nn.ModuleList(torch.nn.Conv2d(n, 3 * (5 + len(CLASSES)), 1) for n in widths)
    shapes = torch.tensor([[4.0, 6.0], [6.0, 4.0], [7.0, 7.0]])  # The anchors, in cells.

    def decode(raw: Any) -> Any:
        count, _, rows, columns = map(int, raw.shape)
        cells = raw.reshape(count, 3, -1, rows * columns).transpose(2, 3).sigmoid()
        places = torch.cartesian_prod(torch.arange(rows), torch.arange(columns)).flip(1)
        stride = YOLO_SIZE / rows
        centre = (2 * cells[..., :2] - 0.5 + places) * stride
        size = 4 * cells[..., 2:4].square() * shapes[:, None] * stride
        return torch.cat([centre, size, cells[..., 4:]], -1).flatten(1, 2)

    def forward(x: Any) -> Any:
        outputs: list[Any] = []
        for layer in body:
            x = layer(x if layer.f == -1 else [outputs[i] for i in layer.f])
            outputs.append(x)
        levels = zip(head, modern.f, strict=True)
        return torch.cat([decode(last(outputs[i])) for last, i in levels], 1)

    return as_module(forward, *body, head)


def yolov5(folder: Path) -> None:
    import onnx
    import torch

    with offline_ultralytics():
        network = yolov5_network()
        pixels = letterboxed(photographs())
    randomize(network)
    fit_batch_norms(network, pixels)
    head = network.parts[-1]
    for layer in head:  # A cell's three anchors nearly agree, so that they find the same object.
        anchors = layer.weight.data.unflatten(0, (3, -1))
        anchors[1:] = anchors[0] + 0.3 * anchors[1:]
    spread = torch.tensor([0.3] * 4 + [1.5] * (1 + len(CLASSES))).repeat(3)
    logits = torch.cat([fit_layer(network, pixels, layer, 0.0, spread) for layer in head], 1)
    objectness = slice(4, None, 5 + len(CLASSES))
    for layer in head:
        layer.bias.data[objectness] += shift_to_pass(logits[..., objectness], 25, 0.3)
    (folder / "source").mkdir()
    torch.save(network.state_dict(), folder / "source/weights.pt")
    file = folder / "yolov5n.onnx"
    trace(network, file, {"images": pixels[:1]}, ["output0"], {})
    graph = onnx.load(file)
    onnx.helper.set_model_props(graph, {"stride": "32", "names": str(dict(enumerate(CLASSES)))})
    onnx.save(graph, file)


# Models with other ways to resize.


def depth(folder: Path) -> None:
    """Optimum has no exporter for Depth Anything. The names are those that it gives DPT."""
    import torch
    import transformers

    backbone = transformers.Dinov2Config(
        hidden_size=32,
        num_hidden_layers=4,
        num_attention_heads=2,
        image_size=518,
        out_indices=[1, 2, 3, 4],
        reshape_hidden_states=False,
    )
    config = transformers.DepthAnythingConfig(
        backbone_config=backbone,
        reassemble_hidden_size=32,
        neck_hidden_sizes=[8, 8, 16, 16],
        fusion_hidden_size=8,
        head_hidden_size=8,
    )
    model = transformers.DepthAnythingForDepthEstimation(config).eval()
    processor = transformers.DPTImageProcessor(
        size={"height": 518, "width": 518},
        keep_aspect_ratio=True,
        ensure_multiple_of=14,
        **IMAGENET,
    )
    randomize(model)
    pixels = processor(photographs()[1], return_tensors="pt").pixel_values
    fit_layer(model, pixels, model.head.conv3, 10.0, 1.0)  # Above the ReLU that follows.
    save_source(folder, model, processor)
    copy_side_files(folder)
    axes = {
        "pixel_values": {0: "batch_size", 2: "height", 3: "width"},
        "predicted_depth": {0: "batch_size", 1: "depth_height", 2: "depth_width"},
    }

    def head(maps: Any, rows: Any, columns: Any) -> Any:
        """transformers' own turns the size into Python numbers, which the trace would fix."""
        parts = model.head
        x = torch.nn.functional.interpolate(
            parts.conv1(maps[-1]), (14 * rows, 14 * columns), mode="bilinear", align_corners=True
        )
        return parts.conv3(parts.conv2(x).relu()).relu()[:, 0]

    model.head.forward = head
    module = as_module(lambda x: model(x).predicted_depth, model)
    inputs = {"pixel_values": torch.rand(2, 3, 56, 70)}
    trace(module, folder / "model.onnx", inputs, ["predicted_depth"], axes)


def sam(folder: Path) -> None:
    from transformers import SamConfig, SamImageProcessor, SamModel, SamProcessor

    config = SamConfig(
        vision_config={
            "hidden_size": 16,
            "output_channels": 16,
            "num_pos_feats": 8,
            "num_hidden_layers": 2,
            "num_attention_heads": 1,
            "global_attn_indexes": [1],
        },
        prompt_encoder_config={"hidden_size": 16},
        mask_decoder_config={
            "hidden_size": 16,
            "mlp_dim": 32,
            "num_attention_heads": 2,
            "iou_head_hidden_dim": 16,
        },
    )
    model = SamModel(config).eval()
    randomize(model)
    save_source(folder, model, SamProcessor(SamImageProcessor()))
    export_with_optimum(folder, "feature-extraction")


MAKERS: dict[str, Callable[[Path], object]] = {
    "timm-backbone": timm_backbone,
    "clip": functools.partial(joined, clip_source),
    "clip-towers": functools.partial(towers, clip_source),
    "siglip": functools.partial(joined, siglip_source),
    "siglip-towers": functools.partial(towers, siglip_source),
    "rtdetr": rtdetr,
    "rtdetr-official": rtdetr_official,
    "dfine": dfine,
    "yolov8n": functools.partial(yolo, "yolov8n"),
    "yolov8n-640": functools.partial(yolo, "yolov8n", size=640),  # For the benchmark.
    "yolov8n-dynamic": functools.partial(yolo, "yolov8n", dynamic=True),
    "yolov8n-nms": functools.partial(yolo, "yolov8n", nms=True),
    "yolo26n": functools.partial(yolo, "yolo26n", nms=False),  # False picks the end-to-end head.
    "yolov8n-cls": functools.partial(yolo, "yolov8n-cls"),
    "yolov8n-seg": functools.partial(yolo, "yolov8n-seg"),
    "yolov8n-rtdetr": functools.partial(yolo, "yolov8n-rtdetr"),
    "yolov5": yolov5,
    "depth": depth,
    "sam": sam,
}


def make(name: str) -> Path:
    folder = CACHE / "made" / name
    if folder.exists():
        return folder
    import torch  # Slow to import, and seldom needed.

    torch.manual_seed(0)
    with whole_folder(folder) as partial, contextlib.redirect_stdout(sys.stderr):
        MAKERS[name](partial)
    return folder


def main() -> None:
    names = sys.argv[1:]
    if not names or not set(names) <= MAKERS.keys():
        sys.exit(f"usage: vision_models.py NAME...   (of {', '.join(MAKERS)})")
    for name in names:
        print(make(name))


if __name__ == "__main__":
    main()
