"""AudioReader, seen through a program that writes what it reads."""

import io
import struct

import numpy as np
import pytest
import soundfile

from support import whisper
from support.recordings import read, refusal
from support.whisper import RATE, babble, write_clip

SOUND = babble(1.5)


def encoded(samples, rate=RATE, **options):
    buffer = io.BytesIO()
    soundfile.write(buffer, samples, rate, **options)
    return buffer.getvalue()


def assert_is_the_sound(samples, error):
    assert abs(len(samples) - len(SOUND)) <= 2
    middle = slice(200, len(SOUND) - 200)
    assert np.linalg.norm(samples[middle] - SOUND[middle]) < error * np.linalg.norm(SOUND)


@pytest.mark.parametrize(
    ("kind", "subtype", "rate", "channels", "error"),
    [
        ("WAV", "PCM_16", 16_000, 1, 1e-3),
        ("WAV", "PCM_U8", 16_000, 1, 0.1),
        ("WAV", "FLOAT", 44_100, 2, 1e-4),
        ("WAV", "DOUBLE", 11_025, 1, 1e-4),
        ("WAV", "ULAW", 8_000, 1, 0.05),
        ("WAVEX", "PCM_24", 96_000, 6, 1e-4),
        ("AIFF", "PCM_16", 22_050, 1, 1e-3),
        ("FLAC", "PCM_24", 48_000, 2, 1e-4),
        ("OGG", "VORBIS", 32_000, 2, 0.1),
        ("OGG", "OPUS", 48_000, 1, 0.2),
        ("MP3", "MPEG_LAYER_III", 44_100, 2, 0.1),
        ("MP3", "MPEG_LAYER_III", 22_050, 1, 0.1),
        ("MP3", "MPEG_LAYER_III", 8_000, 1, 0.1),
    ],
)
def test_each_format_becomes_mono_at_16_khz(tmp_path, kind, subtype, rate, channels, error):
    gains = np.linspace(0.5, 1.5, channels) if channels > 1 else [1]
    content = encoded(np.outer(babble(1.5, rate=rate), gains), rate, format=kind, subtype=subtype)
    (tmp_path / "no-extension").write_bytes(content)
    assert_is_the_sound(read(tmp_path / "no-extension"), error)
    assert_is_the_sound(read("-", stdin=content), error)


def test_what_is_above_8_khz_does_not_fold_down(tmp_path):
    whistle = np.sin(2 * np.pi * 11_000 * np.arange(48_000) / 48_000)
    samples = read(write_clip(tmp_path / "a.wav", whistle, 48_000, subtype="FLOAT"))
    assert np.abs(samples[200:-200]).max() < 1e-4


@pytest.mark.parametrize(
    ("number", "subtype"), list(enumerate(["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT"]))
)
def test_raw_samples_are_read_as_described(number, subtype):
    stereo = np.outer(babble(1.5, rate=24_000), [1, 1])
    content = encoded(stereo, 24_000, format="RAW", subtype=subtype, endian="LITTLE")
    assert_is_the_sound(read("-", 24_000, 2, number, stdin=content), 1e-3 if number else 0.1)


def test_raw_samples_that_start_like_mp3_stay_raw():
    content = b"\xff\xfb\x90\x00" + bytes(2000)
    assert len(read("-", stdin=content)) == 1002


def test_quiet_raw_samples_are_taken_for_no_other_format():
    for seed, loudness in enumerate([1, 3, 30]):
        hiss = np.random.default_rng(seed).normal(-1, loudness, RATE).astype("<i2")
        np.testing.assert_array_equal(read("-", stdin=hiss.tobytes()) * 32768, hiss)


@pytest.mark.parametrize("length", [0, 4000, 0x7FFFF000, 0xFFFFFFFF])
def test_a_wav_file_whose_length_was_never_finished_is_read_to_its_end(tmp_path, length):
    content = bytearray(encoded(SOUND, format="WAV"))
    content[4:8] = struct.pack("<I", min(length + 36, 0xFFFFFFFF))
    content[40:44] = struct.pack("<I", length)
    (tmp_path / "a.wav").write_bytes(content)
    assert_is_the_sound(read(tmp_path / "a.wav"), 1e-3)
    assert_is_the_sound(read("-", stdin=bytes(content)), 1e-3)


def test_chunks_and_tags_around_wav_samples_are_not_sound():
    wav = encoded(SOUND, format="WAV")
    chunk = b"junk" + struct.pack("<I", 40_000) + b"data" * 10_000
    body = wav[8:36] + chunk + wav[36:] + chunk
    for content in (b"RIFF" + struct.pack("<I", len(body)) + body, wav + b"TAG" + b"x" * 125):
        assert_is_the_sound(read("-", stdin=content), 1e-3)


def test_joined_wav_files_are_read_in_turn(tmp_path):
    stereo = np.outer(babble(1.5, rate=44_100), [1, 1])
    content = encoded(stereo, 44_100, format="WAV", subtype="PCM_24") + encoded(SOUND, format="WAV")
    (tmp_path / "a.wav").write_bytes(content)
    for samples in (read(tmp_path / "a.wav"), read("-", stdin=content)):
        assert_is_the_sound(samples[: len(SOUND)], 1e-3)
        assert_is_the_sound(samples[len(SOUND) :], 1e-3)


def test_a_wav_file_that_is_cut_short_is_refused_from_a_pipe_too():
    assert "cut short" in refusal("-", stdin=encoded(SOUND, format="WAV")[:20_000])


def test_bad_files_are_named_and_the_others_are_done(ortune, tmp_path):
    model, good = whisper.write(tmp_path / "model"), write_clip(tmp_path / "good.wav", SOUND)
    wav, flac = good.read_bytes(), encoded(babble(5), format="FLAC")
    bad = {
        "empty.wav": (b"", "it is empty"),
        "text.wav": (b"not a sound\n" * 20, "no audio format"),
        "header.wav": (encoded([], format="WAV"), "no samples"),
        "cut.wav": (wav[:20_000], "cut short"),
        "cut.flac": (flac[: len(flac) // 2], "cut short"),
        "slow.wav": (wav[:24] + struct.pack("<I", 1) + wav[28:], "at 1 Hz"),
        "wide.wav": (encoded(np.zeros((10, 100)), format="WAV"), "100 channels"),
        "nan.wav": (encoded([0, np.nan], format="WAV", subtype="FLOAT"), "nan"),
    }
    for name, (content, _) in bad.items():
        (tmp_path / name).write_bytes(content)
    bad["missing.wav"] = (b"", "No such file")
    files = [good, *(tmp_path / name for name in bad), good]
    document = ortune.json("transcribe", model, *files, "-o", tmp_path / "out/", status=2)
    assert "same name" in document["error"]["cause"]

    document = ortune.json("transcribe", model, *files, status=1)
    first, *failed, last = document["results"]
    assert first["text"] == last["text"] == whisper.Reference(model)(good)[0]
    assert document["failed"] == len(bad)
    for result, (name, (_, reason)) in zip(failed, bad.items(), strict=True):
        assert name in result["error"]["message"]
        assert reason in " ".join(result["error"].values())

    ortune("transcribe", model, tmp_path / "cut.flac", "-o", tmp_path / "cut.srt", status=1)
    assert not (tmp_path / "cut.srt").exists()


def test_the_flags_describe_raw_audio(ortune, tmp_path):
    model, clip = whisper.write(tmp_path / "model"), write_clip(tmp_path / "a.wav", SOUND)
    stereo = np.outer(soundfile.read(clip)[0], [1, 1]).astype("<f4")
    (tmp_path / "a.pcm").write_bytes(stereo.tobytes())
    flags = ["--channels", 2, "--sample-format", "f32"]
    with (tmp_path / "a.pcm").open() as file:
        process = ortune.start("transcribe", model, "-", *flags, stdin=file)
        assert process.communicate()[0] == whisper.Reference(model)(clip)[0] + "\n"
    slower = ortune.json("transcribe", model, tmp_path / "a.pcm", *flags, "--sample-rate", 8000)
    assert slower["audio_seconds"] == pytest.approx(3, abs=1e-3)


def test_a_missing_library_names_its_package(ortune, tmp_path):
    model, clip = whisper.write(tmp_path / "model"), write_clip(tmp_path / "a.wav", SOUND)
    for major in range(59, 70):
        (tmp_path / f"libavformat.so.{major}").write_text("not a library")
    ortune.env["LD_LIBRARY_PATH"] = str(tmp_path)
    assert "install the package `libavformat" in ortune("transcribe", model, clip, status=1).stderr
