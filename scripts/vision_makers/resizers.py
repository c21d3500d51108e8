"""Depth Anything and SAM, whose processors have their own ways to resize."""

from pathlib import Path
from typing import Any

from model_cache import convert_source
from vision_makers.common import (
    IMAGENET,
    as_module,
    copy_side_files,
    fit_layer,
    photographs,
    randomize,
    save_source,
    trace,
)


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
    convert_source(folder)
