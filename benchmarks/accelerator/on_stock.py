"""Stock ONNX Runtime in FP16 on the accelerator, and in FP32 on the CPU as everyone's reference."""

import functools
import itertools
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import onnxruntime

import tower
from accelerator.child import Contestant, Job, Run, Settings
from accelerator.peer_work import Batcher, Decoding, batch_sizes, by_length, in_place
from accelerator.stock_graphs import OPTIMIZED, PACKED, PLAIN, convert_all
from accelerator.workloads import Row
from speech_peer import log_mel

ORIGINAL = "FP32"
REFERENCE_THREADS = 4  # Several references run at once.
# Where IO binding can keep a value.
DEVICES = {"cuda": "cuda", "tensorrt": "cuda", "webgpu": "webgpu", "directml": "dml"}
OPTIONS = {"coreml": {"ModelFormat": "MLProgram"}, "tensorrt": {"trt_fp16_enable": "1"}}


class Stock(Contestant):
    """`job.options` has the provider's `ort_name`, and may say `reference` or `pooled`."""

    files: tuple[str, ...]

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.version = f"ONNX Runtime {onnxruntime.__version__}"
        self.cuda = job.provider == "cuda"
        if DEVICES.get(job.provider) == "cuda":
            onnxruntime.preload_dlls()
        self.pooled = job.options.get("pooled", False)
        self.session = functools.cache(self.load)
        if job.options.get("reference"):
            self.forms = [ORIGINAL]
            return
        self.forms = self.forms_to_try()
        self.graphs = convert_all(self.folder, self.files, self.forms, self.pooled)
        for file in self.files:
            self.session(file, PLAIN)  # The device's libraries load while nothing is being timed.

    def forms_to_try(self) -> list[str]:
        return [OPTIMIZED, PLAIN]

    def load(self, file: str, form: str, **options: str) -> Any:
        settings, name = onnxruntime.SessionOptions(), self.job.options["ort_name"]
        settings.log_severity_level = 3
        if form == ORIGINAL:
            path = self.folder / "model" / file
            settings.intra_op_num_threads = min(REFERENCE_THREADS, os.cpu_count() or 1)
        else:
            path = self.graphs[file, form].result()
        providers = [(name, OPTIONS.get(self.job.provider, {}) | options)]
        if self.job.provider == "tensorrt":
            providers.append(("CUDAExecutionProvider", {}))
        session = onnxruntime.InferenceSession(path, settings, providers, enable_fallback=0)
        if session.get_providers()[0] != name:
            raise RuntimeError(f"ONNX Runtime fell back to {session.get_providers()[0]}")
        return session


class Embed(Stock):
    files = ("onnx/model.onnx",)

    def forms_to_try(self) -> list[str]:
        return [OPTIMIZED, PACKED, PLAIN] if self.cuda else [OPTIMIZED, PLAIN]

    def settings(self, row: Row) -> Settings:
        # With several streams, one batch is pooled or copied while another is computed.
        tried = [(size, 3 if self.cuda else 1) for size in batch_sizes(row)]
        tried += [(batch_sizes(row)[0], 1)] if self.cuda else []
        return {
            form: {
                f"{size} tokens, streams {streams}": functools.partial(
                    self.run, form, size, streams
                )
                for size, streams in tried
            }
            for form in self.forms
        }

    @functools.cached_property
    def batcher(self) -> Batcher:
        return Batcher(self.folder)

    def run(self, form: str, size: int, streams: int) -> Run:
        session, pool = self.session(*self.files, form), ThreadPoolExecutor(streams)

        def answer(batch: tuple[Any, Any, Any]) -> tuple[Any, Any]:
            places, ids, mask = batch
            feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
            (sums,) = session.run(None, feed)
            if not self.pooled:
                sums = (mask[:, None].astype(np.float32) @ sums)[:, 0]
            return places, sums / np.linalg.norm(sums, axis=1, keepdims=True)

        def embed(texts: list[str]) -> Any:
            results = [*pool.map(answer, self.batcher.batches(texts, size))]
            vectors = np.empty((len(texts), results[0][1].shape[1]), np.float32)
            for places, found in results:
                vectors[places] = found
            return vectors

        return embed


class Chess(Stock):
    files = ("model.onnx",)

    def forms_to_try(self) -> list[str]:
        return [PLAIN]

    def settings(self, row: Row) -> Settings:
        (form,) = self.forms
        found: Settings = {form: {"": functools.partial(self.run, form)}}
        if self.cuda:
            found[f"{form}, CUDA graph"] = {"": functools.partial(self.replay, row.size)}
            nhwc = functools.partial(self.replay, row.size, prefer_nhwc="1")
            found[f"{form}, CUDA graph, NHWC"] = {"": nhwc}
        return found

    def run(self, form: str) -> Run:
        session = self.session(*self.files, form)
        outputs = [tower.POLICY, tower.VALUE]
        return lambda planes: session.run(outputs, {tower.INPUT: np.asarray(planes)})

    def replay(self, size: int, **options: str) -> Run:
        """A captured graph is tied to its buffers, so it has a session of its own."""
        session = self.load(*self.files, PLAIN, enable_cuda_graph="1", **options)
        planes, policy, value = (
            onnxruntime.OrtValue.ortvalue_from_shape_and_type([size, *shape], np.float32, "cuda", 0)
            for shape in ([tower.PLANES, 8, 8], [tower.MOVES], [3])
        )
        binding = session.io_binding()
        binding.bind_ortvalue_input(tower.INPUT, planes)
        binding.bind_ortvalue_output(tower.POLICY, policy)
        binding.bind_ortvalue_output(tower.VALUE, value)

        def evaluate(positions: Any) -> Any:
            planes.update_inplace(positions)
            binding.synchronize_inputs()
            session.run_with_iobinding(binding)
            return policy.numpy(), value.numpy()

        return evaluate


class Whisper(Stock):
    files = ("encoder_model.onnx", "decoder_model.onnx", "decoder_with_past_model.onnx")

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.rules, self.pool = Decoding(self.folder), ThreadPoolExecutor(os.cpu_count())
        self.device = DEVICES.get(job.provider, "cpu")
        self.heard: dict[bytes, str] = {}

    def settings(self, row: Row) -> Settings:
        if self.forms == [ORIGINAL]:
            return {ORIGINAL: {"": lambda: lambda clips: [*map(self.reference, clips)]}}
        cache = "on the host" if self.device == "cpu" else "on the device"
        return {
            form: {
                f"batch {size}, cache {cache}": functools.partial(self.run, form, size)
                for size in batch_sizes(row)
            }
            for form in self.forms
        }

    def reference(self, clip: Any) -> str:
        if clip.tobytes() not in self.heard:
            (self.heard[clip.tobytes()],) = self.run(ORIGINAL, 1)([clip])
        return self.heard[clip.tobytes()]

    def call(self, session: Any, feed: dict[str, Any], kept: dict[str, Any]) -> Any:
        """Gives the logits, if any. The other outputs stay on the device, as inputs in `kept`."""
        binding, outputs = session.io_binding(), [each.name for each in session.get_outputs()]
        for name in (each.name for each in session.get_inputs()):
            if name in feed:
                binding.bind_cpu_input(name, np.ascontiguousarray(feed[name]))
            else:
                binding.bind_ortvalue_input(name, kept[name])
        for name in outputs:
            binding.bind_output(name, "cpu" if name == "logits" else self.device)
        session.run_with_iobinding(binding)
        for name, value in zip(outputs, binding.get_outputs(), strict=True):
            name = name.replace("last_hidden_state", "encoder_hidden_states")
            kept[name.replace("present", "past_key_values")] = value
        return kept.pop("logits").numpy()[:, -1] if "logits" in outputs else None

    def decode(self, form: str, features: Any) -> list[str]:
        encoder, first, later = (self.session(file, form) for file in self.files)
        rules, tokens = self.rules, []
        kept: dict[str, Any] = {}
        self.call(encoder, {"input_features": features}, kept)
        feed = {"input_ids": np.array([rules.prompt] * len(features), np.int64)}
        ended = np.zeros(len(features), bool)
        for step in range(rules.most):
            logits = self.call(later if step else first, feed, kept)
            logits += rules.biases[rules.stage(step)]
            tokens.append(best := logits.argmax(axis=1))
            ended |= best == rules.end
            if ended.all():
                break
            position = np.array([len(rules.prompt) + step])
            feed = {"input_ids": best[:, None], "cache_position": position}
        return rules.texts(np.stack(tokens, axis=1).tolist())

    def run(self, form: str, size: int) -> Run:
        def transcribe(clips: list[Any]) -> list[str]:
            batches = by_length(clips, size)
            ordered = [clips[place] for place in itertools.chain(*batches)]
            features = self.pool.map(log_mel, ordered, itertools.repeat(self.rules.filters))
            stacks = (np.stack([*itertools.islice(features, len(batch))]) for batch in batches)
            return in_place(batches, [self.decode(form, each) for each in stacks])

        return transcribe


def enter(job: Job) -> Contestant:
    kinds: dict[str, type[Contestant]] = {"embed": Embed, "chess": Chess, "whisper": Whisper}
    return kinds[job.workload](job)
