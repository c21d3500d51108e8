"""Valid inputs for each fuzz target to start from, in the forms that targets.cpp describes."""

import gzip
import io
import json
import zlib

import numpy as np
import soundfile
from tokenizers import (
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)

from support import blocks, graphs, pictures, search, stand_ins, whisper
from support.tokenizing import WORDS


def tokenizer(folder):
    options = {"special_tokens": ["<unk>", "<s>", "</s>"], "vocab_size": 60, "show_progress": False}
    bpe = Tokenizer(models.BPE(unk_token="<unk>", byte_fallback=True))
    bpe.pre_tokenizer, bpe.decoder = pre_tokenizers.ByteLevel(), decoders.ByteLevel()
    bpe.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 1))
    bpe.train_from_iterator([WORDS[:90]], trainers.BpeTrainer(**options))
    unigram = Tokenizer(models.Unigram())
    unigram.normalizer = normalizers.Sequence([normalizers.NFKC(), normalizers.Replace("a", "b")])
    unigram.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Split("-", "isolated"), pre_tokenizers.Digits(), pre_tokenizers.Metaspace()]
    )
    unigram.decoder = decoders.Sequence(
        [decoders.ByteFallback(), decoders.Metaspace(), decoders.Strip(" ", 1, 1)]
    )
    unigram.post_processor = processors.TemplateProcessing(
        single="<s> $A", pair="<s> $A <s> $B:1", special_tokens=[("<s>", 1)]
    )
    unigram.train_from_iterator([WORDS[:90]], trainers.UnigramTrainer(unk_token="<unk>", **options))
    config = json.dumps(
        {
            "tokenizer_class": "LlamaTokenizer",
            "add_eos_token": True,
            "truncation_side": "left",
            "additional_special_tokens": ["<s>", "</s>"],
        }
    )
    for settings in (json.dumps(graphs.letter_tokenizer()), bpe.to_str(), unigram.to_str()):
        for start in range(0, len(WORDS), 100):
            yield f"{settings}\n{config if start else ''}\n{WORDS[start : start + 100]}".encode()


def npy(folder):
    for kind in ("<f4", ">f8", "<i8", "u1", "?", "<f2", "<c8", "<U3", "S2", "V2"):
        for order in "CF":
            stream = io.BytesIO()
            np.save(stream, np.zeros((2, 3), kind, order))
            yield stream.getvalue()


def shapes(folder):
    return [b"8", b"1:64", b"1:8:64", b"1x3x224x224", b"[1, 3,224]", b"[]"]


def providers(folder):
    return [
        b"cpu:x64quantprecision=true",
        b"cuda:device_id=1,gpu_mem_limit=2GB,cudnn_conv_algo_search=HEURISTIC",
        b"tensorrt:trt_fp16_enable=1,trt_profile_min_shapes=x:1x3,y:1",
        b'openvino:device_type=GPU,load_config={"a":"b,c"}',
        b"coreml:MLComputeUnits=ALL,raw.key=value",
        b"plugin:path=./lib.so",
    ]


def binaries(folder):
    """The property test has the other formats, which nothing here can link."""
    libraries = stand_ins.Libraries(folder, "")
    yield libraries.library("libone.so", stand_ins.exporting("Entry"), ("libtwo.so",))


def graph_files(folder):
    inputs = [
        graphs.value("x", ["batch", "rows", 8]),
        graphs.value("mask", ["batch", "rows"], graphs.INT64),
    ]
    for seed in range(8):
        net = blocks.Builder(seed)
        y = blocks.layer(net, "x", "x", "mask", 8, 2)
        yield net.save(folder / "layer.onnx", inputs, [y]).read_bytes()
    yield graphs.unary(folder / "unary.onnx", "Relu").read_bytes()


def requests(folder):
    graphs.encoder(folder / "embed")
    graphs.cross_encoder(folder / "rerank")
    whisper.write(folder / "transcribe")
    graphs.unary(folder / "tensors/model.onnx", "Relu")
    yield b'0\n\n{"input": ["a", "b"], "dimensions": 4, "encoding_format": "base64"}'
    yield b'0\n\n{"model": "embed", "input": [[2, 5, 3]]}'
    yield b'1\n\n{"query": "a", "documents": ["b", {"text": "c"}], "top_n": 1}'
    yield b'1\n\n{"query": "a", "documents": ["b cd e f g h i j k l m n"], "max_tokens_per_doc": 1}'
    yield b'3\n\n{"inputs": ["a"], "normalize": false, "truncation_direction": "left"}'
    yield b'3\n\n{"inputs": {"source_sentence": "a", "sentences": ["b"]}, "parameters": {}}'
    yield b'3\n\n{"query": "a", "texts": ["b"], "return_text": true}'
    yield b'4\n\n{"model": "embed", "inputs": ["ab [SEP] \\u00e9"], "add_special_tokens": false}'
    yield b'5\n\n{"model": "embed", "ids": [[2, 5, 3]], "skip_special_tokens": false}'
    audio = io.BytesIO()
    soundfile.write(audio, whisper.babble(0.01), whisper.RATE, format="WAV")
    part = b'--b\r\nContent-Disposition: form-data; name="%s"\r\n\r\n%s\r\n'
    fields = {b"language": b"en", b"response_format": b"srt", b"file": audio.getvalue()}
    form = b"".join(part % each for each in fields.items())
    yield b"2\nmultipart/form-data; boundary=b\n" + form + b"--b--\r\n"
    x = {"name": "x", "shape": [1, 4], "datatype": "FP32"}
    plain = {"id": "7", "inputs": [x | {"data": [[1, 2, 3, 4]]}], "outputs": [{"name": "y"}]}
    yield b"xxx\n\n" + json.dumps(plain).encode()
    head = json.dumps({"inputs": [x | {"parameters": {"binary_data_size": 16}}]}).encode()
    yield b"xxx\n%d\n%s%s" % (len(head), head, bytes(16))
    text = {"name": "text", "shape": [1], "datatype": "BYTES", "data": ["a"]}
    yield b"\n\n" + json.dumps({"inputs": [text]}).encode()


def bodies(folder):
    yield b"gzip;q=0.5, deflate\n" + gzip.compress(b"a" * 500) * 2
    yield b"*\n" + zlib.compress(b'{"inputs": "a"}')


def texts(folder):
    yield b"a.txt\n" + "a\r\n\r\n\U0001f642\r\n".encode("utf-16")
    yield b"a.gz\n" + gzip.compress(b'{"text": "a \\ud83d", "x": [NaN]}\n"b"\n')
    yield b'a.csv\nsep=;\nid; text\n1; "a\n""b"""\n;\n2; c\n'
    yield b'a.tsv\nid\ttext\r1\t"a\tb"\r'


def safetensors(folder):
    head = b'{"w":{"dtype":"F32","shape":[2],"data_offsets":[0,8]}}'
    return [len(head).to_bytes(8, "little") + head + bytes(8)]


def pieces(folder):
    return ["\u2581a 0\nb 1\r\n<0xE2> 2\n  3\n<blk> 4\n".encode(), b"<blank> 0\na\t1"]


def templates(folder):
    yield search.TEMPLATE.encode()
    query, document = search.message("query"), search.message("document")
    yield f"  {{% set q = {query} %}}\r\n{{{{- 'a\\n' -}}}} {{{{ {document} }}}}{{{{q}}}}".encode()


def gitignore(folder):
    yield b"a/b/c.log\n# note\n*.log\n!/a/**/c.*\nb/\r\n"
    yield "a b/é1\n**/[!a-c]?[[:digit:]]\na\\ b/** \n\\#x\\ \n[]-]".encode()


def chunks(folder):
    yield b"\x20\x00def f():\r\n    return 1\n\n\nclass A:\n" + b"word " * 30
    yield b"\x18\x08" + ("漢字🚉" * 12 + "\n \na\nb\nc\n" * 9).encode()


def ultralytics(folder):
    yield b"author\nUltralytics\ntask\ndetect\nimgsz\n[640, 480]\nnames\n{0: 'a', 2: \"b's\\xe9\"}"
    yield b"stride\n32\nnames\n['a', 7]"
    yield b'head\nRTDETRDecoder\nimgsz\n(64,)\nnames\n{"0": "\\u6f22"}'


def audio(folder):
    for kind in ("WAV", "W64", "AIFF", "CAF", "FLAC", "OGG", "MP3"):
        soundfile.write(folder / "clip", whisper.babble(0.1), whisper.RATE, format=kind)
        yield (folder / "clip").read_bytes()


def images(folder):
    for kind in ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "AVIF"):
        for mode in ("RGB", "L") if kind == "JPEG" else ("RGBA", "P"):
            pictures.picture(9, 7).convert(mode).save(folder / "picture", kind)
            yield (folder / "picture").read_bytes()


SEEDS = {
    "templates": templates,
    "gitignore": gitignore,
    "chunks": chunks,
    "ultralytics": ultralytics,
    "audio": audio,
    "images": images,
    "pieces": pieces,
    "safetensors": safetensors,
    "texts": texts,
    "graphs": graph_files,
    "bodies": bodies,
    "requests": requests,
    "tokenizer": tokenizer,
    "npy": npy,
    "binaries": binaries,
    "providers": providers,
    "shapes": shapes,
}
