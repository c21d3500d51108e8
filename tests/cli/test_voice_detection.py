"""What reaches a speech model, and where long audio is cut. To the stand-in, noise is speech."""

import json
import subprocess
import time

import numpy as np
import pytest

from support import nemo, whisper
from support.cli import Ortune
from support.whisper import RATE, write_clip


@pytest.fixture
def model(tmp_path):
    return nemo.write(tmp_path / "model", "ctc")


@pytest.fixture
def vad(tmp_path):
    return ["--vad", nemo.detector(tmp_path / "vad.onnx")]


def spans(ortune, model, samples, *flags):
    clip = write_clip(model.parent / "clip.wav", samples)
    (result,) = ortune.json("transcribe", model, clip, *flags)["results"]
    assert result["seconds"] == len(samples) / RATE
    return [(each["start"], each["end"]) for each in result["segments"]]


@pytest.mark.parametrize("signature", ["sequence", "current", "sherpa"])
def test_only_speech_is_transcribed_and_a_click_is_not_speech(ortune, model, tmp_path, signature):
    said = [(12, 15), (28.5, 31.5), (58, 59)]
    samples = nemo.sounds(70, (3, 3.05), *said)
    found = spans(ortune, model, samples, "--vad", nemo.detector(tmp_path / "v.onnx", signature))
    np.testing.assert_allclose(found, said, atol=0.4)


def test_whispers_segments_keep_to_the_speech(ortune, tmp_path, vad):
    model = whisper.write(tmp_path / "whisper", ["en", "w5", "w6", "w7", "w8", "w9"])
    found = spans(ortune, model, nemo.sounds(12, (5, 6), (10.2, 11)), *vad)
    np.testing.assert_allclose(found, [(5, 6), (10.2, 11)], atol=0.15)


def test_a_short_clip_reaches_the_model_whole(ortune, model, tmp_path, vad):
    clip = write_clip(tmp_path / "clip.wav", nemo.sounds(5, (0.9, 2), (3.5, 4.2)))
    assert ortune("transcribe", model, clip, *vad).stdout.strip() == nemo.reference(model, clip)


@pytest.mark.parametrize("detected", [True, False])
def test_long_speech_is_cut_in_its_pauses(ortune, model, vad, detected):
    samples = nemo.sounds(75, (0, 21), (21.3, 44), (44.3, 66), (66.3, 75))
    found = spans(ortune, model, samples, *vad * detected)
    np.testing.assert_allclose([end for _, end in found], [21, 44, 66, 75], atol=0.35)


def test_drafts_come_while_the_speaker_talks(ortune, model, vad):
    samples = nemo.sounds(4.5, (0.2, 2.2), (3.5, 4.5))
    flags = ["-", "--partial", "--format", "json", *vad]
    with ortune.start("transcribe", model, *flags, stdin=subprocess.PIPE) as process:
        time.sleep(1)
        for piece in np.split(np.int16(samples * 32767), 45):
            process.stdin.buffer.write(piece.tobytes())
            process.stdin.flush()
            time.sleep(0.05)
        stdout, stderr = process.communicate()
    assert any(line.startswith("partial: ") for line in stderr.splitlines())
    live = [(each["start"], each["end"]) for each in json.loads(stdout)["segments"]]
    np.testing.assert_allclose(live, [(0.2, 2.2), (3.5, 4.5)], atol=0.4)


def test_another_model_is_no_detector(ortune, model, tmp_path):
    clip = write_clip(tmp_path / "clip.wav", nemo.sounds(1))
    error = ortune.fails("invalid_model", "transcribe", model, clip, "--vad", model / "model.onnx")
    assert "not Silero VAD" in error


def test_only_a_trusted_file_names_a_detector(ortune, model, tmp_path, vad):
    samples, config = nemo.sounds(15, (11, 13)), tmp_path / "mine.toml"
    config.write_text(f'vad = "{vad[1].name}"')
    assert spans(ortune, model, samples, "--config", config) == spans(ortune, model, samples)
    assert spans(ortune, model, samples) != spans(ortune, model, samples, *vad)
    del ortune.env["ORTUNE_VAD"]
    found = spans(ortune, model, samples, "--config", config)
    np.testing.assert_allclose(found, [(11, 13)], atol=0.4)
    ortune.env["ORTUNE_CONFIG"] = str(config)
    ortune("bundle", model, "-o", tmp_path / "bundle")
    assert next((tmp_path / "bundle").glob("detector/*.onnx")).read_bytes() == vad[1].read_bytes()
    config.rename(model / "ortune.toml")
    ortune.env.pop("ORTUNE_CONFIG", None)
    command = ["transcribe", model, tmp_path / "clip.wav"]
    assert "voice detector" in ortune.fails("invalid_config", *command)


def test_a_bundle_takes_the_detector_that_is_named(ortune, model, tmp_path, vad):
    own = Ortune(ortune.home)
    own.env["ORTUNE_VAD"] = str(vad[1])
    own("bundle", model, "-o", tmp_path / "bundle")
    del own.env["ORTUNE_VAD"]
    vad[1].unlink()
    found = spans(own, tmp_path / "bundle", nemo.sounds(15, (11, 13)), "--offline")
    np.testing.assert_allclose(found, [(11, 13)], atol=0.4)


def test_silero_is_fetched_once_mended_and_bundled(ortune, model, tmp_path):
    default = Ortune(ortune.home)
    del default.env["ORTUNE_VAD"]
    noise = nemo.sounds(4, (0, 4))
    clip = write_clip(tmp_path / "clip.wav", noise)
    assert "--vad none" in default.fails("network", "transcribe", model, clip, "--offline")
    assert spans(ortune, model, noise)
    assert not spans(default, model, noise)
    assert not spans(default, model, noise, "--offline")
    (graph,) = ortune.home.glob("detectors/*/*.onnx")
    graph.write_bytes(graph.read_bytes()[:-9])
    default("bundle", model, "-o", tmp_path / "with")
    ortune("bundle", model, "-o", tmp_path / "without")
    graph.unlink()
    assert (tmp_path / "with/licences/silero-vad/LICENSE").exists()
    assert not spans(default, tmp_path / "with", noise, "--offline")
    assert spans(default, tmp_path / "without", noise, "--offline")
