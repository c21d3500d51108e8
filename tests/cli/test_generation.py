"""What a Whisper model's files declare, on a small generated one."""

import json

import pytest

from support import whisper
from support.graphs import write_json
from support.whisper import IDS, babble, write_clip

PROMPT = [{"en": 1000}, "transcribe", "w0"]


@pytest.fixture
def clip(tmp_path):
    return write_clip(tmp_path / "clip.wav", babble(1))


def declare(model, file="generation_config", **keys):
    path = model / f"{file}.json"
    write_json(path, (json.loads(path.read_text()) if path.exists() else {}) | keys)
    return model


def heard(ortune, model, clip, *flags):
    result = ortune.json("transcribe", model, clip, *flags)["results"][0]
    return result["text"], result["language"]


@pytest.mark.parametrize(
    ("file", "keys", "language", "task"),
    [
        ("generation_config", {"language": "German"}, "de", "transcribe"),
        ("generation_config", {"language": "<|fr|>", "task": "translate"}, "fr", "translate"),
        ("generation_config", {"lang_to_id": {"<|fr|>": IDS["fr"]}}, "fr", "transcribe"),
        (
            "generation_config",
            {"forced_decoder_ids": [[1, None], [2, IDS["translate"]]]},
            None,
            "translate",
        ),
        (
            "generation_config",
            {"task": "transcribe", "forced_decoder_ids": [[1, IDS["de"]], [2, IDS["translate"]]]},
            None,
            "transcribe",
        ),
        ("config", {"forced_decoder_ids": [[1, IDS["de"]]]}, "de", "transcribe"),
    ],
)
def test_the_language_and_the_task_are_obeyed(ortune, clip, tmp_path, file, keys, language, task):
    model = declare(whisper.write(tmp_path / "model"), file, **keys)
    assert heard(ortune, model, clip) == whisper.Reference(model)(clip, language, task)


def test_a_flag_beats_the_declared_language(ortune, clip, tmp_path):
    model = whisper.write(tmp_path / "model")
    reference = whisper.Reference(model)
    other = "fr" if reference(clip)[1] == "de" else "de"
    declare(model, language=other)
    assert heard(ortune, model, clip, "--language", "auto") == reference(clip)
    assert heard(ortune, model, clip, "--language", "en") == reference(clip, "en")


@pytest.mark.parametrize(
    ("keys", "text", "loops"),
    [
        ({}, "w5 w6 w5 w6", 0),
        ({"repetition_penalty": 1.2}, "w5 w6 w7 w8", 0),
        ({"no_repeat_ngram_size": 2}, "w5 w6 w5 w8", 0),
        ({"min_new_tokens": 5}, "w5 w6 w5 w6 w9", 0),
        ({"min_length": 9}, "w5 w6 w5 w6 w9", 0),
        ({"max_new_tokens": 2}, "w5 w6", 1),
        ({"max_length": 7}, "w5 w6 w5", 1),
    ],
)
def test_penalties_and_lengths_are_obeyed(ortune, clip, tmp_path, keys, text, loops):
    script = [*PROMPT, "w5", "w6", {"w5": 1000, "w7": 900}, {"w6": 1000, "w8": 900}]
    script.append({"endoftext": 1000, "w9": 900})
    model = declare(whisper.write(tmp_path / "model", script), **keys)
    result = ortune.json("transcribe", model, clip)["results"][0]
    assert (result["text"], result["loops"]) == (text, loops)


def test_declared_timestamps_cut_a_short_clip(ortune, clip, tmp_path):
    model = whisper.write(tmp_path / "model", [*PROMPT[:2], 0.0, "w5", 0.4, 0.4, "w6", 0.9])
    assert ortune("transcribe", declare(model, return_timestamps=True), clip).stdout == "w5\nw6\n"


def test_what_ortune_lacks_is_refused_by_name(ortune, clip, tmp_path):
    lacking = {
        "num_beams": 5,
        "do_sample": True,
        "bad_words_ids": [[5]],
        "condition_on_prev_tokens": True,
    }
    for key, value in lacking.items():
        model = declare(whisper.write(tmp_path / key), **{key: value})
        assert f"`{key}`" in ortune.fails("unsupported", "transcribe", model, clip)
    assert heard(ortune, model, clip, "--greedy") == whisper.Reference(model)(clip)

    for file, key, value in [
        ("generation_config", "language", "klingon"),
        ("generation_config", "eos_token_id", 7),
        ("generation_config", "forced_decoder_ids", [[1, 7]]),
        ("preprocessor_config", "dither", 0.1),
        ("preprocessor_config", "chunk_length", 1),
    ]:
        model = declare(whisper.write(tmp_path / key), file, **{key: value})
        assert f"`{key}`" in ortune.fails("invalid_model", "transcribe", model, clip)
