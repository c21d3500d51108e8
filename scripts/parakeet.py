"""Exports NVIDIA's Parakeet TDT in sherpa-onnx's layout, and prints the folder.

The export takes 2.5 GB in the user's cache, and about 10 GB of memory to make. One that is there is
kept. Given clips, this prints what `transformers` hears in each instead, as JSON.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import onnx

from model_cache import CACHE, whole_folder

MODEL = "nvidia/parakeet-tdt-0.6b-v3"
REQUIREMENTS = Path(__file__).resolve().parents[1] / "requirements-parakeet.txt"


def load() -> tuple[Any, Any]:
    """The model and its processor, from a newer `transformers` than the environment's."""
    packages = CACHE.parent / "packages" / "_".join(REQUIREMENTS.read_text().splitlines()[1:])
    if not packages.exists():
        with whole_folder(packages) as partial:
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-warn-conflicts"]
            subprocess.run([*pip, "--target", partial, "-r", REQUIREMENTS], check=True)
    sys.path.insert(0, str(packages))
    from transformers import AutoProcessor, ParakeetForTDT

    model = ParakeetForTDT.from_pretrained(MODEL, attn_implementation="eager")
    return model.eval().requires_grad_(False), AutoProcessor.from_pretrained(MODEL)


def write_graph(
    path: Path, model: Any, forward: Callable[..., Any], inputs: dict[str, Any], **outputs: str
) -> None:
    """Each input is a sample and its axes. Those and an output's are names, or `_` if fixed."""
    import torch

    wrapper = torch.nn.ModuleList([model]).eval()
    wrapper.forward = forward
    axes = {name: names for name, (_, names) in inputs.items()} | outputs
    torch.onnx.export(
        wrapper,
        tuple(sample for sample, _ in inputs.values()),
        str(path),
        input_names=[*inputs],
        output_names=[*outputs],
        dynamic_axes={
            name: {at: axis for at, axis in enumerate(names.split()) if axis != "_"}
            for name, names in axes.items()
        },
        opset_version=17,
        dynamo=False,
    )


def write_encoder(folder: Path, model: Any) -> None:
    import torch

    config = model.config.encoder_config

    def forward(signal: Any, length: Any) -> Any:
        heard = torch.arange(signal.shape[2]) < length.unsqueeze(1)
        result = model.encoder(
            signal.transpose(1, 2), attention_mask=heard.long(), output_attention_mask=True
        )
        return result.last_hidden_state.transpose(1, 2), result.attention_mask.long().sum(-1)

    inputs = {
        "audio_signal": (torch.randn(2, config.num_mel_bins, 300), "batch _ time"),
        "length": (torch.tensor([300, 170]), "batch"),
    }
    # PyTorch writes each weight of so large a graph to a file of its own.
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        loose = Path(scratch) / "encoder.onnx"
        outputs = {"outputs": "batch _ frames", "encoded_lengths": "batch"}
        write_graph(loose, model, forward, inputs, **outputs)
        graph = onnx.load(loose)
    # sherpa-onnx needs all of these. It knows TDT from RNN-T by the address.
    metadata = {
        "feat_dim": config.num_mel_bins,
        "model_type": "EncDecRNNTBPEModel",
        "normalize_type": "per_feature",
        "pred_hidden": model.config.decoder_hidden_size,
        "pred_rnn_layers": model.config.num_decoder_layers,
        "subsampling_factor": config.subsampling_factor,
        "url": f"https://huggingface.co/{MODEL}",
        "version": 2,
        "vocab_size": model.config.blank_token_id,
    }
    onnx.helper.set_model_props(graph, {key: str(each) for key, each in metadata.items()})
    onnx.save_model(
        graph, folder / "encoder.onnx", save_as_external_data=True, location="encoder.weights"
    )


def write_decoder(folder: Path, model: Any) -> None:
    import torch

    def forward(targets: Any, lengths: Any, *states: Any) -> Any:
        said, states = model.decoder.lstm(model.decoder.embedding(targets), states)
        return said.transpose(1, 2), lengths.clone(), *states

    state = (model.config.num_decoder_layers, 1, model.config.decoder_hidden_size)
    inputs = {
        "targets": (torch.ones(1, 1, dtype=torch.int32), "batch steps"),
        "target_length": (torch.ones(1, dtype=torch.int32), "batch"),
        "hidden": (torch.zeros(state), "_ batch _"),
        "cells": (torch.zeros(state), "_ batch _"),
    }
    outputs = {"outputs": "batch _ steps", "prednet_lengths": "batch"}
    outputs |= {"next_hidden": "_ batch _", "next_cells": "_ batch _"}
    write_graph(folder / "decoder.onnx", model, forward, inputs, **outputs)


def write_joiner(folder: Path, model: Any) -> None:
    import torch

    def forward(encoded: Any, predicted: Any) -> Any:
        said = model.decoder.decoder_projector(predicted.transpose(1, 2)).unsqueeze(1)
        return model.joint(said, model.encoder_projector(encoded.transpose(1, 2)).unsqueeze(2))

    config = model.config
    inputs = {
        "encoder_outputs": (torch.zeros(1, config.encoder_config.hidden_size, 1), "batch _ frames"),
        "decoder_outputs": (torch.zeros(1, config.decoder_hidden_size, 1), "batch _ steps"),
    }
    write_graph(folder / "joiner.onnx", model, forward, inputs, outputs="batch frames steps")


def export() -> Path:
    folder = CACHE / MODEL
    if folder.exists():
        return folder
    model, processor = load()
    with whole_folder(folder) as partial:
        for write in (write_decoder, write_joiner, write_encoder):
            write(partial, model)
        pieces = processor.tokenizer.convert_ids_to_tokens([*range(model.config.blank_token_id)])
        lines = (f"{piece} {at}\n" for at, piece in enumerate([*pieces, "<blk>"]))
        (partial / "tokens.txt").write_text("".join(lines), "utf-8")
    return folder


def hear(clips: list[Path]) -> Iterator[str]:
    model, processor = load()
    import soundfile

    for clip in clips:
        samples, rate = soundfile.read(clip)
        result = model.generate(**processor(samples, sampling_rate=rate, return_tensors="pt"))
        yield processor.batch_decode(result.sequences, skip_special_tokens=True)[0].strip()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", nargs="*", type=Path, help="mono, at 16 kHz")
    given = parser.parse_args().clips
    print(json.dumps([*hear(given)]) if given else export())
