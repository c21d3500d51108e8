"""Transformers' architectures with small random weights, through each way of exporting them."""

import warnings

import numpy as np
import torch
import transformers

LAYERS = 2
SIZES = {
    "hidden_size": 32,
    "num_hidden_layers": LAYERS,
    "num_attention_heads": 4,
    "intermediate_size": 48,
}
TEXT = {"vocab_size": 50, "max_position_embeddings": 40}
CONFIGS = {
    "bert": SIZES | TEXT,
    "distilbert": {"dim": 32, "n_layers": LAYERS, "n_heads": 4, "hidden_dim": 48} | TEXT,
    "roberta": SIZES | TEXT,
    "mpnet": SIZES | TEXT,
    "vit": SIZES | {"image_size": 12, "patch_size": 4},
    "whisper": {
        **{f"{part}_layers": LAYERS for part in ("encoder", "decoder")},
        **{f"{part}_attention_heads": 4 for part in ("encoder", "decoder")},
        **{f"{part}_ffn_dim": 48 for part in ("encoder", "decoder")},
        **{f"{kind}_token_id": 1 for kind in ("pad", "bos", "eos", "decoder_start")},
        "d_model": 32,
        "vocab_size": 50,
        "num_mel_bins": 8,
        "max_source_positions": 10,
        "begin_suppress_tokens": None,
    },
}


def build(architecture, attention, kind=transformers.AutoModel):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(architecture, **CONFIGS[architecture])
    model = kind.from_config(config, attn_implementation=attention).eval()
    # Fresh biases are zeros and fresh norms are ones, which would hide mistakes.
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(torch.randn_like(parameter) * 0.2)
    return model


def inputs_of(architecture, batch, length):
    """Masks have holes anywhere, and the last row of a large batch is all padding."""
    random = np.random.default_rng(batch)
    if architecture == "vit":
        return {"pixel_values": random.normal(size=(batch, 3, 12, 12)).astype(np.float32)}
    if architecture == "whisper":
        return {"input_features": random.normal(size=(batch, 8, 20)).astype(np.float32)}
    mask = random.integers(0, 2, (batch, length))
    mask[:, length // 2] = 1
    mask[3:] = 0
    feed = {"input_ids": random.integers(1, 50, (batch, length)), "attention_mask": mask}
    if architecture == "bert":
        feed["token_type_ids"] = random.integers(0, 2, (batch, length))
    return feed


class HiddenStates(torch.nn.Module):
    def __init__(self, model, names):
        super().__init__()
        self.model, self.names = model, names

    def forward(self, inputs):
        return self.model(**dict(zip(self.names, inputs, strict=True))).last_hidden_state


def export(folder, architecture, attention, exporter):
    """`exporter` is `dynamo`, `optimum`, or an opset for TorchScript. Returns the graph's file."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        folder.mkdir(parents=True, exist_ok=True)
        if exporter == "optimum":
            return export_with_optimum(folder, architecture, attention)
        model = build(architecture, attention)
        feed = inputs_of(architecture, 2, 7)
        axes = {0: "batch", 1: "length"} if "input_ids" in feed else {0: "batch"}
        if exporter == "dynamo":
            options = {"dynamo": True, "dynamic_shapes": ([axes] * len(feed),)}
        else:
            dynamic = dict.fromkeys([*feed, "hidden"], axes)
            options = {"dynamo": False, "opset_version": exporter, "dynamic_axes": dynamic}
        torch.onnx.export(
            HiddenStates(model.encoder if architecture == "whisper" else model, list(feed)).eval(),
            ([torch.from_numpy(each) for each in feed.values()],),
            folder / "model.onnx",
            input_names=list(feed),
            output_names=["hidden"],
            verbose=False,
            **options,
        )
        return folder / "model.onnx"


def export_with_optimum(folder, architecture, attention):
    from optimum.exporters.onnx import onnx_export_from_model

    if architecture != "whisper":
        model = build(architecture, attention)
        onnx_export_from_model(model, folder, task="feature-extraction", do_validation=False)
        return folder / "model.onnx"
    model = build(architecture, attention, transformers.AutoModelForSpeechSeq2Seq)
    task = "automatic-speech-recognition-with-past"
    onnx_export_from_model(
        model, folder, task=task, do_validation=False, feature_size=8, nb_max_frames=20
    )
    return folder / "encoder_model.onnx"
