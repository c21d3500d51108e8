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
DECODER = SIZES | TEXT | {"use_cache": False, "bos_token_id": 1, "eos_token_id": 1}
GROUPED = DECODER | {"num_key_value_heads": 2, "head_dim": 16}
OTHER_CONFIGS = {
    CLASSIFIER: CONFIGS["distilbert"],
    "llama": DECODER,
    "modernbert": DECODER
    | {"local_attention": 8, "pad_token_id": 0, "cls_token_id": 1, "sep_token_id": 1},
    "qwen2": DECODER | {"num_key_value_heads": 1},
    "qwen3": GROUPED,
    "gemma3_text": GROUPED
    | {"sliding_window": 5, "layer_types": ["sliding_attention", "full_attention"]},
    "gptj": DECODER | {"rotary_dim": 4},
    "gpt_neox": DECODER | {"rotary_pct": 0.5, "hidden_act": "relu2"},
    "clip_text_model": DECODER,
    "mpt": DECODER | {"max_seq_len": 40},
}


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
    """`exporter` is as in support/exported.py. Returns the graph's file."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        folder.mkdir(parents=True, exist_ok=True)
        if exporter in ("optimum", "optimum-cache"):
            return export_with_optimum(folder, architecture, attention, exporter != "optimum")
        if exporter == "optimiser":
            return optimise(export(folder, architecture, attention, 14))
        model = build(architecture, attention)
        feed = inputs_of(architecture, 2, 7)
        axes = {0: "batch", 1: "length"} if "input_ids" in feed else {0: "batch"}
        output = "logits" if architecture == CLASSIFIER else "hidden"
        if exporter in ("dynamo", "dynamo-23"):
            options = {"dynamo": True, "dynamic_shapes": ([axes] * len(feed),)}
            options["opset_version"] = None if exporter == "dynamo" else 23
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


def optimise(path):
    from onnxruntime.transformers import optimizer

    optimizer.optimize_model(str(path), "bert", num_heads=4, hidden_size=32).save_model_to_file(
        str(path)
    )
    return path


def export_with_optimum(folder, architecture, attention, with_cache):
    from optimum.exporters.onnx import onnx_export_from_model

    if architecture != "whisper":
        model = build(architecture, attention)
        task = "text-classification" if architecture == CLASSIFIER else "feature-extraction"
        options = {}
        if with_cache:
            from optimum.exporters.onnx.model_configs import LlamaOnnxConfig

            config = LlamaOnnxConfig(model.config, task, use_past=True, use_past_in_inputs=True)
            options = {"custom_onnx_configs": {"model": config}}
        onnx_export_from_model(model, folder, task=task, do_validation=False, **options)
        return folder / "model.onnx"
    model = build(architecture, attention, transformers.AutoModelForSpeechSeq2Seq)
    task = "automatic-speech-recognition-with-past"
    onnx_export_from_model(
        model, folder, task=task, do_validation=False, feature_size=8, nb_max_frames=20
    )
    return folder / "encoder_model.onnx"
