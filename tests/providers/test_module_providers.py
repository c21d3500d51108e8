"""A plan that gives the decoder providers of its own."""

import pytest

from support import whisper
from support.plans import save_variant, tuned


@pytest.fixture
def speech(stand_in, tmp_path):
    """A command that transcribes a clip, and a function that saves a plan for it."""
    (tmp_path / "whisper").mkdir()
    model = whisper.write(tmp_path / "whisper")
    clip = whisper.write_clip(tmp_path / "clip.wav", whisper.babble(1))
    ortune = stand_in.ortune
    first = tuned(ortune, model, *stand_in.runtime, "--provider", "cpu")
    inputs = ["--inputs", stand_in.folder / "x.npy", "--provider", "cuda"]
    other = ortune.json("tune", stand_in.model, *inputs, *stand_in.runtime, "--budget", "5s")
    device = {"device": other["plan"]["machine"]["device"]}

    def plan(encoder, decoder):
        settings = {"providers": [encoder], "module_providers": {"decoder": [decoder]}}
        changes = {"settings": settings | {"optimization": "all"}, "recipe": {"rewrites": []}}
        save_variant(first, first.stem, machine=device, **changes)

    return ["transcribe", model, clip, *stand_in.runtime], plan


def placed(result):
    return result["providers"] + result["decoder_providers"]


@pytest.mark.parametrize("providers", [["cuda", "cpu"], ["cpu", "cuda"]])
def test_the_plan_gives_what_the_flags_would(stand_in, speech, providers):
    ortune, (command, plan) = stand_in.ortune, speech
    plan(*providers)
    planned = ortune.json(*command)
    assert placed(planned) == providers
    assert f"decoder on {providers[1]}" in ortune(*command).stderr
    flags = ["--provider", providers[0], "--decoder-provider", providers[1], "--plan", "none"]
    named = ortune.json(*command, *flags)
    assert planned["fingerprint"] == named["fingerprint"]
    assert planned["results"][0]["text"] == named["results"][0]["text"]


def test_flags_and_failures_set_the_plan_aside(stand_in, speech):
    ortune, (command, plan) = stand_in.ortune, speech
    plan("cuda", "cpu")
    assert placed(ortune.json(*command, "--provider", "cuda")) == ["cuda", "cpu"]
    both = ["--provider", "cuda", "--decoder-provider", "cuda"]
    assert placed(ortune.json(*command, *both)) == ["cuda", "cuda"]

    plan("cpu", "cuda")
    assert placed(ortune.json(*command, "--provider", "cpu")) == ["cpu", "cpu"]
    stand_in.set(fault="start:CUDA")
    result = ortune.json(*command)
    assert (placed(result), result["plan"]) == (["cpu", "cpu"], None)
    assert "cuda" in [each["provider"] for each in result["passed_over"]]
    stand_in.set(fault="", driver="590.1")
    assert "another device or driver" in ortune(*command).stderr
