"""Eager PyTorch in FP16, with everything after the tokenizer on the device."""

import functools
from typing import Any

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch.nn import functional

import tower
from accelerator.child import Contestant, Job, Run, Settings
from accelerator.peer_work import Batcher, Decoding, batch_sizes, by_length, in_place
from accelerator.workloads import Row
from speech_peer import FRAMES, HOP, SIZE


def find_device(provider: str) -> str | None:
    if provider == "cpu":
        return "cpu"
    for name in ("cuda", "mps", "xpu"):
        if getattr(torch, name).is_available():
            return name
    return None


class Absent(Contestant):
    def settings(self, _row: Row) -> Settings:
        return {}


class Torch(Contestant):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.device = find_device(job.provider)
        self.version = f"PyTorch {torch.__version__} on `{self.device}`"
        self.cuda = self.device == "cuda"
        torch.backends.cudnn.benchmark = True
        # cuDNN's attention compiles for each new shape, and most shapes here are new.
        torch.backends.cuda.enable_cudnn_sdp(False)

    def pretrained(self, kind: str, **options: Any) -> Any:
        import transformers

        self.version += f" with transformers {transformers.__version__}"
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        model = getattr(transformers, kind).from_pretrained(
            self.folder / "checkpoint", attn_implementation="sdpa", **options
        )
        return model.half().to(self.device).eval()

    def put(self, values: Any) -> Any:
        """From pinned memory, the copy waits for nothing that the device is still computing."""
        tensor = torch.from_numpy(values)
        if self.cuda:
            return tensor.pin_memory().to(self.device, non_blocking=True)
        return tensor.to(self.device)


class Embed(Torch):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.model = self.pretrained("BertModel", add_pooling_layer=False)
        self.batcher = Batcher(self.folder)
        self.run(256)(["The device's libraries load now.", "Nothing is timed."])

    def settings(self, row: Row) -> Settings:
        sizes = batch_sizes(row)
        return {"FP16, SDPA": {f"{n} tokens": functools.partial(self.run, n) for n in sizes}}

    def run(self, size: int) -> Run:
        def embed(texts: list[str]) -> Any:
            width = self.model.config.hidden_size
            vectors = torch.empty(len(texts), width, dtype=torch.float32, device=self.device)
            for batch in self.batcher.batches(texts, size):
                places, ids, mask = map(self.put, batch)
                # transformers would check a plain mask on the host, and so wait for the device.
                bias = (mask[:, None, None].half() - 1) * 65_504
                bias = bias.expand(-1, 1, mask.shape[1], -1)
                states = self.model.embeddings(input_ids=ids, token_type_ids=torch.zeros_like(ids))
                states = self.model.encoder(states, attention_mask=bias)[0]
                sums = torch.bmm(mask[:, None].half(), states)[:, 0]
                vectors[places] = functional.normalize(sums.float())
            return vectors.cpu().numpy()

        return torch.inference_mode()(embed)  # type: ignore[no-any-return]


class Chess(Torch):
    """The network of tower.py, with the weights of its graph."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        graph = onnx.load(self.folder / "model/model.onnx").graph
        arrays = [numpy_helper.to_array(each).copy() for each in graph.initializer]
        weights = [
            torch.from_numpy(each).half().to(self.device) for each in arrays if each.dtype == "f"
        ]
        # Each layer wrote its weights and then its bias.
        self.layers = [
            (
                w.T.contiguous()
                if w.ndim == 2
                else w.contiguous(memory_format=torch.channels_last),
                b,
            )
            for w, b in zip(weights[::2], weights[1::2], strict=True)
        ]
        (legal,) = [each for each in arrays if each.shape == (tower.MOVES,)]
        self.legal = torch.from_numpy(legal).long().to(self.device)
        self.blocks = sum(node.op_type == "Sigmoid" for node in graph.node)
        self.run()(tower.positions(1, seed=2))

    def forward(self, planes: Any) -> tuple[Any, Any]:
        layers = iter(self.layers)

        def layer(x: Any) -> Any:
            weight, bias = next(layers)
            if weight.ndim == 2:
                return functional.linear(x, weight, bias)
            return functional.conv2d(x, weight, bias, padding=weight.shape[-1] // 2)

        x = layer(planes.to(torch.float16, memory_format=torch.channels_last)).relu_()
        for _ in range(self.blocks):
            inner = layer(layer(x).relu_())
            gate, shift = layer(layer(inner.mean((2, 3))).relu_())[..., None, None].chunk(2, 1)
            x = torch.addcmul(x, inner, gate.sigmoid()).add_(shift).relu_()
        policy = layer(layer(x).relu_()).flatten(1).index_select(1, self.legal)
        value = layer(layer(layer(x).relu_().flatten(1)).relu_())
        return policy.float(), value.float().softmax(1)

    def settings(self, row: Row) -> Settings:
        found: Settings = {"FP16, channels last": {"": self.run}}
        if self.cuda:
            found["FP16, channels last, CUDA graph"] = {
                "": functools.partial(self.replay, row.size)
            }
        return found

    def run(self) -> Run:
        def evaluate(planes: Any) -> Any:
            with torch.inference_mode():
                outputs = self.forward(torch.from_numpy(planes).to(self.device))
                return [each.cpu().numpy() for each in outputs]

        return evaluate

    def replay(self, size: int) -> Run:
        planes = torch.zeros(size, tower.PLANES, 8, 8, device=self.device)
        graph, side = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.no_grad():
            with torch.cuda.stream(side):  # cuDNN must choose its kernels before the capture.
                for _ in range(3):
                    self.forward(planes)
            torch.cuda.current_stream().wait_stream(side)
            with torch.cuda.graph(graph):
                outputs = self.forward(planes)

        def evaluate(positions: Any) -> Any:
            planes.copy_(torch.from_numpy(positions))
            graph.replay()
            return [each.cpu().numpy() for each in outputs]

        return evaluate


class Whisper(Torch):
    """A plain loop over the model of `transformers`, which is quicker than its `generate`."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.model = self.pretrained("WhisperForConditionalGeneration")
        self.rules = Decoding(self.folder)
        self.filters, self.biases = map(self.put, (self.rules.filters, self.rules.biases))
        self.window = torch.hann_window(SIZE, device=self.device)
        if self.device != "cpu":
            self.run(1, cudnn=False)([np.ones(SIZE, np.float32)])

    def settings(self, row: Row) -> Settings:
        forms = {"FP16, SDPA": False} | (
            {"FP16, SDPA by cuDNN in the encoder": True} if self.cuda else {}
        )
        return {
            form: {f"batch {n}": functools.partial(self.run, n, cudnn) for n in batch_sizes(row)}
            for form, cudnn in forms.items()
        }

    def features(self, clips: list[Any]) -> Any:
        samples = torch.zeros(len(clips), FRAMES * HOP, device=self.device)
        for row, clip in zip(samples, clips, strict=True):
            row[: len(clip)] = self.put(clip)
        spectrum = torch.stft(samples, SIZE, HOP, window=self.window, return_complex=True)
        levels = (self.filters @ spectrum[..., :FRAMES].abs() ** 2).clamp(min=1e-10).log10()
        return ((torch.maximum(levels, levels.amax((1, 2), keepdim=True) - 8) + 4) / 4).half()

    def decode(self, clips: list[Any], cudnn: bool) -> list[str]:
        rules, tokens, cache = self.rules, [], None
        torch.backends.cuda.enable_cudnn_sdp(cudnn)
        states = self.model.model.encoder(self.features(clips))[0]
        torch.backends.cuda.enable_cudnn_sdp(False)
        ids = self.put(np.array([rules.prompt] * len(clips), np.int64))
        ended = torch.zeros(len(clips), dtype=torch.bool, device=self.device)
        for step in range(rules.most):
            output = self.model.model.decoder(
                input_ids=ids, encoder_hidden_states=states, past_key_values=cache, use_cache=True
            )
            logits, cache = self.model.proj_out(output[0][:, -1]), output.past_key_values
            tokens.append(ids := (logits + self.biases[rules.stage(step)]).argmax(1, keepdim=True))
            ended |= ids[:, 0] == rules.end
            if ended.all():
                break
        return rules.texts(torch.cat(tokens, 1).tolist())

    def run(self, size: int, cudnn: bool) -> Run:
        def transcribe(clips: list[Any]) -> list[str]:
            batches = by_length(clips, size)
            with torch.inference_mode():
                texts = [self.decode([clips[at] for at in batch], cudnn) for batch in batches]
            return in_place(batches, texts)

        return transcribe


def enter(job: Job) -> Contestant:
    if find_device(job.provider) is None:
        return Absent(job)
    kinds: dict[str, type[Contestant]] = {"embed": Embed, "chess": Chess, "whisper": Whisper}
    return kinds[job.workload](job)
