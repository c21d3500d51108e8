"""RT-DETR and D-FINE."""

from pathlib import Path
from typing import Any

from model_cache import convert_source
from vision_makers.common import (
    CLASSES,
    as_module,
    fit_batch_norms,
    fit_layer,
    photographs,
    randomize,
    save_source,
    shift_to_pass,
    trace,
)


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
    convert_source(folder)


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
    convert_source(folder)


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
