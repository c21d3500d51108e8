"""Recordings as phones, browsers and streams leave them. FFmpeg's program makes them."""

import select
import socket
import struct

import numpy as np
import pytest

from support import pictures, whisper
from support.recordings import ffmpeg, read, refusal
from support.whisper import RATE, babble, write_clip

SECONDS = 4
SOUND = babble(SECONDS)
VIDEO = "-map 1:v -c:v mpeg4"
# How each is made. With `-seekable 0`, FFmpeg cannot go back to fill in a length or an index.
FILES = {
    "index-last.m4a": "",
    "index-first.m4a": "-movflags faststart",
    "fragments.mp4": "-movflags frag_keyframe+empty_moov -frag_duration 500000",
    "lossless.m4a": "-c:a alac",
    "video.mp4": VIDEO,
    "video.mkv": VIDEO + " -c:a aac",
    "video.avi": VIDEO,
    "streamed.avi": VIDEO + " -seekable 0",
    "video.ts": VIDEO,
    "whole.webm": "",
    "live.webm": "-live 1 -seekable 0",
    "whole.mp3": "",
    "no-xing.mp3": "-q:a 4 -seekable 0",
    "whole.ogg": "",
    "whole.opus": "",
    "whole.flac": "",
    "streamed.flac": "-seekable 0",
    "whole.aac": "",
    "whole.wma": "",
    "whole.aiff": "",
    "whole.caf": "",
    "adpcm.wav": "-c:a adpcm_ms",
    "mp3.wav": "-c:a libmp3lame",
    "rf64.wav": "-rf64 always",
    "tagged.mp3": "-map 2:v -c:v copy -write_id3v1 1 -metadata title=Talk",
    "stereo.mp3": "-ar 22050 -ac 2",
    "stereo.ogg": "-ar 22050 -ac 2",
    "stereo.opus": "-ac 2",
    "stereo.aac": "-ar 22050 -ac 2",
}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    sources = tmp_path_factory.mktemp("sources")
    pictures.picture(200, 200).save(sources / "cover.png")
    command = ["-i", write_clip(sources / "a.wav", babble(SECONDS, rate=48_000), 48_000)]
    command += ["-f", "lavfi", "-i", f"color=s=32x32:r=25:d={SECONDS}", "-i", sources / "cover.png"]
    for name, flags in FILES.items():
        command += ["-map", "0:a", *flags.split(), folder / name]
    ffmpeg(*command)
    return folder


def assert_holds_the_sound(samples, times=1):
    """Codecs may add a delay before each piece, and padding after it."""
    assert len(samples) / RATE == pytest.approx(times * SECONDS, abs=times * 0.15)
    middle = SOUND[RATE // 4 : -RATE // 4]
    for piece in np.array_split(samples, times):
        spectra = [np.fft.rfft(each, len(piece)) for each in (piece, middle)]
        best = np.fft.irfft(spectra[0] * spectra[1].conj(), len(piece)).argmax()
        assert np.corrcoef(piece[best : best + len(middle)], middle)[0, 1] > 0.9


@pytest.mark.parametrize("name", FILES)
def test_each_is_read_whole_from_a_file_and_a_pipe(made, name):
    samples = read(made / name)
    assert_holds_the_sound(samples)
    np.testing.assert_array_equal(read("-", stdin=(made / name).read_bytes()), samples)


@pytest.mark.parametrize(
    "names",
    [
        "whole.mp3 whole.mp3 whole.mp3",
        "tagged.mp3 tagged.mp3 whole.mp3",
        "whole.mp3 stereo.mp3",
        "whole.ogg whole.ogg",
        "whole.ogg stereo.ogg",
        "stereo.opus whole.opus stereo.opus",
        "whole.aac stereo.aac",
        "live.webm live.webm",
        "whole.flac whole.flac",
    ],
)
def test_joined_pieces_are_all_read_even_if_the_layout_changes(made, names):
    content = b"".join((made / name).read_bytes() for name in names.split())
    assert_holds_the_sound(read("-", stdin=content), len(names.split()))


@pytest.mark.parametrize(
    "names",
    ["whole.opus whole.ogg", "index-last.m4a lossless.m4a"]
    + [f"{each} {each}" for each in ("whole.aiff", "whole.wma", "whole.caf", "rf64.wav")],
)
def test_joined_pieces_that_ffmpeg_would_drop_are_refused(made, names):
    content = b"".join((made / name).read_bytes() for name in names.split())
    assert "cannot read" in refusal("-", stdin=content)


@pytest.mark.parametrize("name", ["no-xing.mp3", "whole.aac"])
def test_a_recording_of_a_stream_may_start_and_stop_within_a_frame(made, name):
    samples = read("-", stdin=(made / name).read_bytes()[333:-33])
    assert len(samples) / RATE == pytest.approx(SECONDS, abs=0.2)


def test_a_chapter_may_outlast_the_sound(made, tmp_path):
    chapters = tmp_path / "chapters.txt"
    chapters.write_text(";FFMETADATA1\n[CHAPTER]\nTIMEBASE=1/1\nSTART=0\nEND=9\ntitle=All\n")
    ffmpeg("-i", made / "index-last.m4a", "-i", chapters, "-c", "copy", tmp_path / "book.m4b")
    assert_holds_the_sound(read(tmp_path / "book.m4b"))


@pytest.mark.parametrize(
    "name",
    [name for name in FILES if name.endswith(("m4a", "mp4", "mkv", "webm", "ogg", "aiff"))]
    + ["whole.mp3", "whole.flac", "whole.opus", "video.avi", "rf64.wav", "whole.wma", "whole.caf"],
)
def test_one_that_is_cut_short_is_refused(made, tmp_path, name):
    content = (made / name).read_bytes()
    (tmp_path / name).write_bytes(content[: len(content) * 2 // 3])
    assert "cut short" in refusal(tmp_path / name)


@pytest.mark.parametrize(
    "name", ["no-xing.mp3", "whole.flac", "whole.opus", "whole.webm", "whole.aac", "index-last.m4a"]
)
def test_one_with_a_hole_is_refused(made, tmp_path, name):
    content = bytearray((made / name).read_bytes())
    content[len(content) // 2 : len(content) // 2 + 4096] = bytes(4096)
    (tmp_path / name).write_bytes(content)
    assert "damaged" in refusal(tmp_path / name)


def test_a_picture_has_no_sound_track(tmp_path):
    pictures.picture(8, 8).save(tmp_path / "a.png")
    assert "no sound track" in refusal(tmp_path / "a.png")


def reference_movie(movie, target):
    """`movie`, with its samples said to lie in the file `target`, as QuickTime's aliases do."""
    path = str(target).encode()
    alias = bytes(10) + b"\0" * 28 + bytes(12) + bytes([len(target.name)])
    alias += (
        target.name.encode().ljust(63, b"\0") + bytes(16) + struct.pack(">hh", 1, 1) + bytes(16)
    )
    alias += struct.pack(">hh", 2, len(path)) + path + bytes(len(path) % 2) + b"\xff\xff\0\0"
    entry = struct.pack(">I", 12 + len(alias)) + b"alis" + bytes(4) + alias
    index = movie.rindex(b"moov") - 4
    at = movie.index(b"url ", index) - 4
    changed = bytearray(movie[:at] + entry + movie[at + 12 :])
    for box in (b"moov", b"trak", b"mdia", b"minf", b"dinf", b"dref"):
        start = changed.index(box, index) - 4
        (size,) = struct.unpack_from(">I", changed, start)
        struct.pack_into(">I", changed, start, size + len(entry) - 12)
    return bytes(changed)


@pytest.mark.parametrize("suffix", ["m3u8", "mpd", "mp3", "sdp"])
def test_content_opens_no_other_file_or_address(made, tmp_path, monkeypatch, suffix):
    monkeypatch.chdir(made)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        lists = {}
        for kind, target in {
            "file": made / "video.ts",
            "url": f"http://127.0.0.1:{port}/a.ts",
        }.items():
            lists[f"{kind}.m3u8"] = (
                f"#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\n{target}\n#EXT-X-ENDLIST\n"
            )
            lists[f"{kind}.mpd"] = (
                '<MPD profiles="urn:mpeg:dash:profile:isoff-on-demand:2011" type="static"><Period>'
                '<AdaptationSet mimeType="audio/mp4"><Representation id="a">'
                f"<BaseURL>{target}</BaseURL></Representation></AdaptationSet></Period></MPD>"
            )
        lists["concat.mp3"] = "ffconcat version 1.0\nfile whole.mp3\n"
        lists["a.sdp"] = f"v=0\nc=IN IP4 127.0.0.1\nm=audio {port} RTP/AVP 0\n"
        for name in (name for name in lists if name.endswith(suffix)):
            (tmp_path / name).write_text(text := lists[name])
            assert "list of other files" in refusal(tmp_path / name), name
            assert "list of other files" in refusal("-", stdin=text.encode()), name
        assert not select.select([listener], [], [], 0)[0]


def test_a_movie_opens_no_other_file(made, tmp_path, monkeypatch):
    monkeypatch.chdir(made)
    movie = made / "index-last.m4a"
    (tmp_path / "a.mov").write_bytes(reference_movie(movie.read_bytes(), movie))
    assert "in another file" in refusal(tmp_path / "a.mov")


def test_a_folder_gives_every_recording_and_names_the_rest(ortune, made, tmp_path):
    (tmp_path / "talks").mkdir()
    names = ["index-last.m4a", "video.mp4", "video.ts", "whole.webm"]
    for name in names:
        (tmp_path / "talks" / name).symlink_to(made / name)
    (tmp_path / "talks/code.ts").write_text("export const a = 1;\n" * 40)
    document = ortune.json("transcribe", whisper.write(tmp_path / "model"), tmp_path / "talks")
    assert [each["file"] for each in document["results"]] == [
        str(tmp_path / "talks" / name) for name in names
    ]
    assert document["left_out"] == [str(tmp_path / "talks/code.ts")]
