"""Made-up inputs of several shapes, none of which is the one that a graph is traced with."""

from typing import Any

import numpy as np
import torch
import transformers

from ortune_convert.refusal import Refusal
from ortune_convert.source import Source

# For each sample: the rows, the tokens of a text, a picture's height and width, and the seconds.
SHAPES = [(1, 7, (480, 640), 1.0), (3, 150, (420, 360), 2.5)]
TRACED = (2, 16, (400, 400), 1.5)


def text(config: Any, rows: int, length: int, random: Any) -> dict[str, Any]:
    """Each row is shorter than the one before, and is padded."""
    config = config.get_text_config()
    positions = getattr(config, "max_position_embeddings", None) or 0
    if 4 < positions < length + 2:
        length = positions - 2
    ends = np.array([length - row * length // (rows + 1) for row in range(rows)])[:, None]
    places = np.arange(length)
    # The special tokens are at either end of a vocabulary.
    ids = random.integers(config.vocab_size // 4, config.vocab_size // 2, (rows, length))
    # A default id may be outside the vocabulary, as SigLIP's is.
    last, padding = (
        each if isinstance(each, int) and 0 <= each < config.vocab_size else 0
        for each in (config.eos_token_id, config.pad_token_id)
    )
    if last not in (0, padding):
        ids[places == ends - 1] = last  # Some models pool there.
    mask = places < ends
    has_types = getattr(config, "type_vocab_size", 0) > 1
    return {
        "input_ids": np.where(mask, ids, padding),
        "attention_mask": mask,
        "token_type_ids": mask & (places >= ends // 2) & has_types,
    }


def pictures(source: Source, config: Any, rows: int, size: tuple[int, int], random: Any) -> Any:
    """Blocks of colour, at the size that the model's own preprocessing gives."""
    if source.is_timm:
        return random.normal(size=(rows, *config.input_size))
    if not source.has("preprocessor_config.json"):
        raise Refusal(
            "invalid_model",
            "it takes pictures, but has no `preprocessor_config.json`",
            "save its image processor into the same folder",
        )
    processor = transformers.AutoImageProcessor.from_pretrained(
        str(source.folder), trust_remote_code=source.names_code
    )
    blocks = random.integers(0, 256, (rows, size[0] // 20, size[1] // 20, 3), np.uint8)
    images = list(blocks.repeat(20, axis=1).repeat(20, axis=2))
    return processor(images, return_tensors="pt")["pixel_values"].numpy()


def sounds(source: Source, rows: int, seconds: float, random: Any) -> dict[str, Any]:
    extractor = transformers.AutoFeatureExtractor.from_pretrained(
        str(source.folder), trust_remote_code=source.names_code
    )
    rate = extractor.sampling_rate
    noise = list(random.normal(0, 0.1, (rows, int(seconds * rate))).astype(np.float32))
    return dict(extractor(noise, sampling_rate=rate, return_tensors="np"))


def sample(source: Source, config: Any, names: list[str], shape: Any) -> dict[str, Any]:
    """Tensors for those of the inputs `names` that a caller of the PyTorch model would pass."""
    rows, length, size, seconds = shape
    random = np.random.default_rng(rows)
    made: dict[str, Any] = {}
    if "pixel_values" in names:
        made["pixel_values"] = pictures(source, config, rows, size, random)
    if "input_points" in names:  # Segment Anything, whose pictures take gigabytes each.
        made["pixel_values"] = made["pixel_values"][:1]
        made["input_points"] = random.uniform(0, 600, (1, rows, rows + 1, 2))
        made["input_labels"] = np.ones((1, rows, rows + 1), int)
    if "input_values" in names or "input_features" in names:
        made |= sounds(source, rows, seconds, random)
    if "input_ids" in names:
        made |= text(config, rows, length, random)
    tensors = {name: torch.as_tensor(made[name]) for name in names if name in made}
    return {name: t.float() if t.is_floating_point() else t.long() for name, t in tensors.items()}
