"""Transcripts as events, and requests that share the model's calls."""

import json
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from support import nemo, whisper
from support.serving import Server
from support.whisper import write_clip


def transcriptions(server):
    client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="none", max_retries=0)
    return client.audio.transcriptions


def test_the_text_streams_as_it_is_heard(ortune, tmp_path):
    model, vad = nemo.write(tmp_path / "m"), ["--vad", nemo.detector(tmp_path / "vad.onnx")]
    clip = write_clip(tmp_path / "a.wav", nemo.sounds(12, (1, 2), (5, 6), (9, 10)))
    silence = write_clip(tmp_path / "b.wav", nemo.sounds(2))
    with Server(ortune, model, *vad) as server:
        api = transcriptions(server)
        whole = api.create(model="m", file=clip)
        stream = api.create(model="m", file=clip, stream=True)
        assert stream.response.headers["Content-Type"] == "text/event-stream"
        assert stream.response.headers["Ortune-Fingerprint"] == whole.fingerprint
        *deltas, done = stream
        assert [each.type for each in deltas] == ["transcript.text.delta"] * 3
        assert "".join(each.delta for each in deltas) == done.text == whole.text
        assert (done.type, done.loops) == ("transcript.text.done", whole.loops)
        assert [each.text for each in api.create(model="m", file=silence, stream=True)] == [""]
        for wrong in ({"response_format": "srt"}, {"file": ("a.wav", b"RIFF")}):
            with pytest.raises(openai.BadRequestError):
                api.create(**{"model": "m", "file": clip, "stream": True} | wrong)


def test_a_fault_after_the_first_event_is_an_event(ortune, tmp_path):
    clip = write_clip(tmp_path / "a.flac", nemo.sounds(100, (0, 100)))
    damaged = ("a.flac", clip.read_bytes()[:-100_000])
    with Server(ortune, nemo.write(tmp_path / "m", "ctc")) as server:
        stream = transcriptions(server).create(model="m", file=damaged, stream=True)
        assert next(stream).delta
        with pytest.raises(openai.APIError, match="the file"):
            list(stream)
        with transcriptions(server).with_streaming_response.create(
            model="m", file=clip, stream=True
        ) as left:
            assert json.loads(next(left.iter_lines()).removeprefix("data: "))["delta"]
        assert transcriptions(server).create(model="m", file=clip).text


@pytest.mark.parametrize("kind", ["whisper", "tdt"])
def test_each_of_many_requests_gets_its_own_words(ortune, tmp_path, kind):
    model = whisper.write(tmp_path / "m") if kind == "whisper" else nemo.write(tmp_path / "m")
    sounds = [whisper.babble(0.5 + seed / 8, seed) for seed in range(12)]
    clips = [write_clip(tmp_path / f"{i}.wav", each) for i, each in enumerate(sounds)]
    alone = [
        each["text"] for each in ortune.json("transcribe", model, *clips, "--batch=1")["results"]
    ]
    with Server(ortune, model) as server, ThreadPoolExecutor(12) as pool:
        api = transcriptions(server)
        texts = pool.map(lambda clip: api.create(model="m", file=clip).text, clips * 4)
        assert list(texts) == alone * 4
