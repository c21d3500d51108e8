"""Optimum, unchanged and with I/O binding, gives the same answers on the drop-in."""

import numpy as np
import pytest

from support.drop_in import on_both

ENCODER = """
import sys
from optimum.onnxruntime import ORTModelForFeatureExtraction
from transformers import AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained(sys.argv[1])
model = ORTModelForFeatureExtraction.from_pretrained(
    sys.argv[1], subfolder="onnx", file_name="model.onnx", use_io_binding=True
)
session, result = model.session, []
for texts in (["A first text", "and another, which is longer"], ["One"]):
    inputs = tokenizer(texts, padding=True, return_tensors="pt")
    result.append(model(**inputs).last_hidden_state.numpy())
"""

WHISPER = """
import sys, torch
from optimum.onnxruntime import ORTModelForSpeechSeq2Seq

model = ORTModelForSpeechSeq2Seq.from_pretrained(
    sys.argv[1], use_io_binding=True, use_merged=sys.argv[2] == "merged"
)
assert model.use_io_binding
features = torch.randn(1, 80, 3000, generator=torch.Generator().manual_seed(0))
made = model.generate(
    features, language="en", min_new_tokens=6, max_new_tokens=6, output_logits=True,
    return_dict_in_generate=True,
)
session, result = model.decoder.session, (made.sequences.numpy(), torch.stack(made.logits).numpy())
"""


def test_an_encoder(ortune, minilm):
    for ours, theirs in zip(*on_both(ortune, ENCODER, minilm), strict=True):
        assert ours.shape[2] == 384
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize("decoder", ["merged", "split"])
def test_a_decoder_with_its_cache(ortune, exported, decoder):
    folder = exported("openai/whisper-tiny", "automatic-speech-recognition-with-past")
    ours, theirs = on_both(ortune, WHISPER, folder, decoder)
    assert len(ours[1]) == 6
    np.testing.assert_array_equal(ours[0], theirs[0])
    np.testing.assert_allclose(ours[1], theirs[1], atol=1e-3)
