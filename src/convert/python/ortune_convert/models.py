"""Loads a source as a PyTorch model."""

import json
from collections.abc import Callable
from typing import Any

import torch
import transformers
from optimum.exporters.tasks import TasksManager
from transformers.modeling_utils import load_state_dict

from ortune_convert.refusal import Refusal
from ortune_convert.settings import timm_config
from ortune_convert.source import Source

# What the tasks read of a model that Optimum has no recipe for.
OUTPUTS = ("logits", "pred_boxes", "predicted_depth", "last_hidden_state", "pooler_output")


class Plain(torch.nn.Module):  # type: ignore[misc]
    """A model that Optimum has no recipe for, as a function from named inputs to named outputs."""

    def __init__(self, inputs: list[str], compute: Callable[..., Any], *parts: Any) -> None:
        super().__init__()
        self.inputs, self.compute, self.parts = inputs, compute, torch.nn.ModuleList(parts)
        self.config = getattr(parts[0], "config", None) or transformers.PretrainedConfig()
        self.eval()

    # Optimum finds the inputs in the signature.
    def forward(
        self,
        input_ids: Any = None,
        attention_mask: Any = None,
        token_type_ids: Any = None,
        pixel_values: Any = None,
    ) -> Any:
        given = locals()
        return self.compute(**{name: given[name] for name in self.inputs})


def load_timm(source: Source) -> tuple[Any, dict[str, Any]]:
    import timm

    model = timm.create_model(f"local-dir:{source.folder}", pretrained=True, exportable=True)
    if source.task == "feature-extraction":
        model.reset_classifier(0)
    output = "logits" if model.num_classes else "pooler_output"
    plain = Plain(["pixel_values"], lambda pixel_values: {output: model(pixel_values)}, model)
    plain.config.input_size = model.pretrained_cfg["input_size"]
    plain.config.has_one_size = model.pretrained_cfg.get("fixed_input_size", False)
    return plain, timm_config(source, model)


def load_checked(source: Source) -> Any:
    """transformers fills missing weights at random, and only logs that."""
    kind = TasksManager.get_model_class_for_task(
        source.task, model_type=source.config["model_type"]
    )
    if source.architecture.endswith("T5EncoderModel"):
        kind = transformers.AutoModelForTextEncoding
    model, report = kind.from_pretrained(
        str(source.folder),
        dtype=torch.float32,
        trust_remote_code=source.names_code,
        output_loading_info=True,
    )
    missing = report["missing_keys"]
    if source.task == "feature-extraction" and any(key.startswith("pooler.") for key in missing):
        model.pooler = None
        missing = [key for key in missing if not key.startswith("pooler.")]
    # Only training uses these.
    missing = [k for k in missing if not k.endswith(("masked_spec_embed", "num_batches_tracked"))]
    if missing:
        raise Refusal(
            "invalid_model",
            f"it lacks {len(missing)} of the weights for `{source.task}`, such as `{missing[0]}`",
            "pass the `--task` that it was trained for",
        )
    return model.eval()


def tokenizer_of(source: Source) -> Any:
    folder = str(source.folder)
    return transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=source.names_code)


def inputs_of(source: Source, model: Any) -> list[str]:
    if model.main_input_name == "pixel_values":
        return ["pixel_values"]
    if model.main_input_name != "input_ids" or model.config.is_encoder_decoder:
        raise Refusal(
            "unsupported",
            f"Optimum cannot export a `{model.config.model_type}` model for `{source.task}`",
            "pass another `--task`, or export it with `torch.onnx.export`",
        )
    has_types = getattr(model.config, "type_vocab_size", 0) > 1
    return ["input_ids", "attention_mask", *["token_type_ids"] * has_types]


def with_modules(source: Source, model: Any) -> Plain:
    from sentence_transformers import SentenceTransformer

    whole = SentenceTransformer(
        str(source.root), device="cpu", trust_remote_code=source.names_code
    ).float()

    def compute(**inputs: Any) -> Any:
        return {"sentence_embedding": whole(inputs)["sentence_embedding"]}

    return Plain(inputs_of(source, model), compute, whole[0].auto_model, whole)


def with_projection(source: Source, model: Any) -> Plain:
    """Stanford's ColBERT keeps a linear layer among the encoder's weights."""
    file = "model.safetensors" if source.has("model.safetensors") else "pytorch_model.bin"
    weight = load_state_dict(str(source.folder / file))["linear.weight"].float()
    linear = torch.nn.Linear(weight.shape[1], weight.shape[0], bias=False)
    linear.weight.data = weight

    def compute(**inputs: Any) -> Any:
        vectors = linear(model(**inputs).last_hidden_state)
        return {"contextual": torch.nn.functional.normalize(vectors, dim=2)}

    return Plain(["input_ids", "attention_mask"], compute, model, linear)


def optimum_knows(source: Source, model: Any) -> bool:
    if source.config.get("auto_map") or source.architecture.endswith("T5EncoderModel"):
        return False
    try:
        return source.task in TasksManager.get_supported_tasks_for_model_type(
            model.config.model_type, "onnx", library_name="transformers"
        )
    except KeyError:
        return False


def load(source: Source) -> tuple[Any, dict[str, Any]]:
    """The model, and the content of its `config.json` with the defaults filled in."""
    if source.is_timm:
        return load_timm(source)
    model = load_checked(source)
    if source.task == "text-classification" and model.config.pad_token_id is None:
        # A decoder finds each text's last token by it.
        model.config.pad_token_id = tokenizer_of(source).pad_token_id
    config = json.loads(model.config.to_json_string())
    if source.needs_modules_in_graph:
        return with_modules(source, model), config
    if source.architecture == "HF_ColBERT":
        return with_projection(source, model), config
    if optimum_knows(source, model):
        return model, config

    def compute(**inputs: Any) -> Any:
        outputs = model(**inputs)
        names = [name for name in OUTPUTS if outputs.get(name) is not None]
        wanted = [name for name in names if name in OUTPUTS[:3]] or names
        return {name: outputs[name] for name in wanted}

    return Plain(inputs_of(source, model), compute, model), config
