"""Transformers' architectures with small random weights, through each way of exporting them."""

import warnings

import torch
import transformers

from support.exported import LAYERS, inputs_of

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
CLASSIFIER = "distilbert-classifier"
# These are not plain encoders, so the tests that go through CONFIGS leave them out.
OTHER_CONFIGS = {CLASSIFIER: CONFIGS["distilbert"], "llama": SIZES | TEXT | {"use_cache": False}}


def build(architecture, attention, kind=transformers.AutoModel):
    torch.manual_seed(0)
    sizes = (CONFIGS | OTHER_CONFIGS)[architecture]
    if architecture == CLASSIFIER:
        architecture, kind = "distilbert", transformers.AutoModelForSequenceClassification
    config = transformers.AutoConfig.for_model(architecture, **sizes)
    model = kind.from_config(config, attn_implementation=attention).eval()
    # Fresh biases are zeros and fresh norms are ones, which would hide mistakes.
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(torch.randn_like(parameter) * 0.2)
    return model


class FirstOutput(torch.nn.Module):
    """The hidden states, or a classifier's logits."""

    def __init__(self, model, names):
        super().__init__()
        self.model, self.names = model, names

    def forward(self, inputs):
        return self.model(**dict(zip(self.names, inputs, strict=True)))[0]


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
        output = "logits" if architecture == CLASSIFIER else "hidden"
        if exporter == "dynamo":
            options = {"dynamo": True, "dynamic_shapes": ([axes] * len(feed),)}
        else:
            dynamic = dict.fromkeys(feed, axes)
            dynamic[output] = {0: "batch"} if architecture == CLASSIFIER else axes
            options = {"dynamo": False, "opset_version": exporter, "dynamic_axes": dynamic}
        torch.onnx.export(
            FirstOutput(model.encoder if architecture == "whisper" else model, list(feed)).eval(),
            ([torch.from_numpy(each) for each in feed.values()],),
            folder / "model.onnx",
            input_names=list(feed),
            output_names=[output],
            verbose=False,
            **options,
        )
        return folder / "model.onnx"


def export_with_optimum(folder, architecture, attention):
    from optimum.exporters.onnx import onnx_export_from_model

    if architecture != "whisper":
        model = build(architecture, attention)
        task = "text-classification" if architecture == CLASSIFIER else "feature-extraction"
        onnx_export_from_model(model, folder, task=task, do_validation=False)
        return folder / "model.onnx"
    model = build(architecture, attention, transformers.AutoModelForSpeechSeq2Seq)
    task = "automatic-speech-recognition-with-past"
    onnx_export_from_model(
        model, folder, task=task, do_validation=False, feature_size=8, nb_max_frames=20
    )
    return folder / "encoder_model.onnx"
