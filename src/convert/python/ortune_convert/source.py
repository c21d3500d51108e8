"""What a model's settings say about how to export it. No weights are needed."""

import json
import re
from pathlib import Path
from typing import Any

from ortune_convert.refusal import Refusal

SPEECH = "automatic-speech-recognition"

# A task, as the Hub and Optimum name it, by the end of the name of the model's class.
HEADS = {
    "ForSequenceClassification": "text-classification",
    "ForTokenClassification": "token-classification",
    "ForQuestionAnswering": "question-answering",
    "ForMaskedLM": "fill-mask",
    "ForCausalLM": "text-generation",
    "LMHeadModel": "text-generation",
    "ForConditionalGeneration": "text2text-generation",
    "MTModel": "text2text-generation",
    "VisionEncoderDecoderModel": "image-to-text",
    "ForImageClassification": "image-classification",
    "ForImageClassificationWithTeacher": "image-classification",
    "ForObjectDetection": "object-detection",
    "ForDepthEstimation": "depth-estimation",
    "ForSemanticSegmentation": "semantic-segmentation",
    "ForSegmentation": "image-segmentation",
    "CLIPModel": "zero-shot-image-classification",
    "SiglipModel": "zero-shot-image-classification",
    "ForCTC": SPEECH,
    "ForAudioClassification": "audio-classification",
    "Model": "feature-extraction",
    "ForPreTraining": "feature-extraction",
    "HF_ColBERT": "feature-extraction",
}
# ortune's own names, and one of sentence-transformers.
SYNONYMS = {
    "embed": "feature-extraction",
    "embed_tokens": "feature-extraction",
    "embed_image": "feature-extraction",
    "embed_sparse": "fill-mask",
    "classify": "image-classification",
    "classify_text": "text-classification",
    "sequence-classification": "text-classification",
    "detect": "object-detection",
    "transcribe": SPEECH,
}
# What ortune computes itself after the graph, as tasks/text/modules.cpp reads it.
USUAL_MODULES = re.compile(r"Transformer Pooling( Dense| LayerNorm)*( Normalize)*")
USUAL_POOLING = {"mean", "cls", "max", "lasttoken", "mean_tokens", "cls_token", "max_tokens"}
KNOWN_MODULES = ("sentence_transformers.", "pylate.models.Dense.")


def read_json(path: Path, kind: type = dict) -> Any:
    """An empty one if there is no such file."""
    try:
        content = json.loads(path.read_bytes()) if path.is_file() else kind()
        if isinstance(content, kind):
            return content
        problem = f"it is not a {kind.__name__}"
    except (ValueError, RecursionError) as error:
        problem = str(error)
    raise damaged(path.name, problem)


def write_json(path: Path, content: Any) -> None:
    path.unlink(missing_ok=True)  # It may be a link to the user's own file.
    path.write_text(json.dumps(content, indent=2) + "\n")


def damaged(file: str, problem: str) -> Refusal:
    hint = "restore the file from where the model came from"
    return Refusal("invalid_model", f"`{file}` cannot be read: {problem}", hint)


class Module:
    """An entry of `modules.json`."""

    def __init__(self, entry: Any) -> None:
        fields = [entry.get("type"), entry.get("path") or ""] if isinstance(entry, dict) else [None]
        if not all(isinstance(each, str) for each in fields):
            raise damaged("modules.json", "an entry lacks its type or its path")
        self.type, self.path = map(str, fields)
        if self.path.startswith("/") or re.search(r"[\\:\0]|(^|/)\.\.(/|$)", self.path):
            raise damaged("modules.json", f"`{self.path}` is outside the model")
        self.name = self.type.rpartition(".")[2]


class Source:
    def __init__(self, root: Path, task: str, trusted: bool) -> None:
        self.root = root
        self.modules = [Module(each) for each in read_json(root / "modules.json", list)]
        # The first releases of sentence-transformers gave the transformer a folder too.
        self.folder = root / self.modules[0].path if self.modules else root
        self.config: dict[str, Any] = read_json(self.folder / "config.json")
        self.kind = read_json(root / "config_sentence_transformers.json").get("model_type")
        classes = self.config.get("architectures")
        self.architecture = str(classes[0]) if isinstance(classes, list) and classes else "Model"
        self.is_timm = "pretrained_cfg" in self.config or (
            "architecture" in self.config and "model_type" not in self.config
        )
        self.refuse_unsupported()
        self.names_code = self.check_code(trusted)
        self.task = self.choose_task(task)

    def has(self, file: str) -> bool:
        return (self.folder / file).is_file()

    def has_module(self, name: str) -> bool:
        return any(each.name == name for each in self.modules)

    @property
    def uses_timm(self) -> bool:
        # DETR's family takes its backbone from timm unless it says otherwise.
        default = "backbone" in self.config and not self.config.get("backbone_config")
        return self.is_timm or bool(self.config.get("use_timm_backbone", default))

    @property
    def needs_modules_in_graph(self) -> bool:
        """Whether it is a dense embedder with modules that ortune cannot compute itself."""
        is_dense = self.kind in (None, "SentenceTransformer") and self.task == "feature-extraction"
        if not is_dense or len(self.modules) < 2 or any("pylate" in m.type for m in self.modules):
            return False
        names = " ".join(each.name for each in self.modules if each.name != "Dropout")
        if not USUAL_MODULES.fullmatch(names) or self.own_modules():
            return True
        pooling = next(each for each in self.modules if each.name == "Pooling")
        config = read_json(self.root / pooling.path / "config.json")
        switches = (key for key in config if key.startswith("pooling_mode_") and config[key])
        named = config.get("pooling_mode") or [key[len("pooling_mode_") :] for key in switches]
        modes = named if isinstance(named, list) else [named]
        return len(modes) > 1 or not USUAL_POOLING.issuperset(map(str, modes))

    def own_modules(self) -> list[Module]:
        return [each for each in self.modules if not each.type.startswith(KNOWN_MODULES)]

    def refuse_unsupported(self) -> None:
        if self.modules and (
            self.modules[0].name not in ("Transformer", "MLMTransformer")
            or self.modules[0] in self.own_modules()
        ):
            raise Refusal(
                "unsupported",
                f"its first module is `{self.modules[0].type}`, which prepares inputs its own way",
                "convert the transformers model that it was made from, if there is one",
            )
        if self.has("adapter_config.json"):
            hint = "merge it with PEFT's `merge_and_unload()`, save that model, and convert it"
            raise Refusal("unsupported", "it has an adapter that is not in its weights", hint)
        if self.config.get("quantization_config"):
            hint = "convert the original; `ortune tune` lowers the precision itself"
            raise Refusal("unsupported", "its weights are quantised", hint)
        if not self.is_timm and not isinstance(self.config.get("model_type"), str):
            hint = "use its maker's exporter, or `torch.onnx.export`"
            raise Refusal("invalid_model", "`config.json` names no `model_type`", hint)

    def check_code(self, trusted: bool) -> bool:
        """Whether the model names code. transformers would silently use its own class instead."""
        files = ("config", "tokenizer_config", "preprocessor_config", "processor_config")
        places = [
            f"`auto_map` in `{file}.json`"
            for file in files
            if read_json(self.folder / f"{file}.json").get("auto_map")
        ]
        places += [f"`{each.type}` in `modules.json`" for each in self.own_modules()]
        for module in (each for each in self.modules if each.name == "Dense"):
            name = read_json(self.root / module.path / "config.json").get("activation_function")
            if name and not str(name).startswith("torch.nn."):
                places.append(f"the activation `{name}` in `{module.path}`")
        if places and not trusted:
            raise Refusal(
                "invalid_argument",
                f"it needs Python code of its own: {', '.join(places)}",
                "if you trust that code, add `--trust-remote-code`",
            )
        return bool(places)

    def choose_task(self, asked: str) -> str:
        """The task to export for. One that ends in `-with-past` has the decoder's cache."""
        if asked == "rerank":
            own = self.declared_task()
            asked = own if own == "text-generation" or self.modules else "text-classification"
        task = SYNONYMS.get(asked, asked) or self.declared_task()
        if task.removesuffix("-with-past") not in HEADS.values():
            known = ", ".join(sorted({*HEADS.values(), *SYNONYMS, "rerank"}))
            raise Refusal("invalid_argument", f"there is no task `{task}`", f"use one of {known}")
        if self.is_timm and task not in ("image-classification", "feature-extraction"):
            hint = "use `--task image-classification` or `--task feature-extraction`"
            raise Refusal("invalid_argument", f"a timm model cannot do `{task}`", hint)
        decodes = (
            self.config.get("is_encoder_decoder") or self.config.get("model_type") == "whisper"
        )
        if decodes and task in (SPEECH, "text2text-generation", "image-to-text"):
            return f"{task}-with-past"
        return task

    def declared_task(self) -> str:
        if self.is_timm:
            has_classes = self.config.get("num_classes") != 0
            return "image-classification" if has_classes else "feature-extraction"
        if self.has_module("SpladePooling"):
            return "fill-mask"
        if self.has_module("LogitScore"):
            return "text-generation"
        head = next((task for end, task in HEADS.items() if self.architecture.endswith(end)), None)
        # A classifier may have kept the files of the embedder that it was trained from.
        if len(self.modules) > 1 and (head != "text-classification" or self.kind):
            return "feature-extraction"
        if self.config["model_type"] == "whisper" and head != "audio-classification":
            return SPEECH
        if head == "text-classification" and not self.has("tokenizer_config.json"):
            listens = "sampling_rate" in read_json(self.folder / "preprocessor_config.json")
            return "audio-classification" if listens else head
        if head is None:
            cause = f"the task of a `{self.architecture}` is not known"
            raise Refusal("invalid_argument", cause, "name it with `--task`")
        return head
