"""The exact calls, keys and values that each provider gets, on old and new releases."""

import numpy as np
import onnx
import pytest
from onnx.helper import make_node as node

from support import graphs
from support.cli import ROOT

ATTACH = ["Create", "Update", "Append", "Release", "AppendByName", "AppendOpenVINO", "Symbol"]
PLUGIN = ["Register", "AppendDevice", "Unregister"]


def by_struct(name, **options):
    return [["Create", name], ["Update", name, options], ["Append", name], ["Release", name]]


def by_name(name, **options):
    return [["AppendByName", name, options]]


TENSORRT = {
    "device_id": "0",
    "trt_max_workspace_size": "0",
    "trt_engine_cache_enable": "1",
    "trt_engine_cache_path": "CACHE",
    "trt_timing_cache_enable": "1",
    "trt_timing_cache_path": "CACHE",
}
COREML = {"ModelFormat": "MLProgram", "MLComputeUnits": "ALL", "ModelCacheDirectory": "CACHE"}
OPENVINO = {
    "device_type": "CPU",
    "precision": "ACCURACY",
    "num_of_threads": "2",
    "cache_dir": "CACHE",
}
CANN = {
    "device_id": "0",
    "precision_mode": "must_keep_origin_dtype",
    "op_select_impl_mode": "high_precision",
    "dump_om_model": "0",
}
QNN = {"enable_htp_fp16_precision": "0", "offload_graph_io_quantization": "0"}
EVERY_RELEASE = [
    ("cuda", by_struct("CUDA", device_id="0", use_tf32="0")),
    (
        "cuda:device_id=1,use_tf32=yes,gpu_mem_limit=2GiB,cudnn_conv_algo_search=heuristic,raw.new=x",
        by_struct(
            "CUDA",
            device_id="1",
            use_tf32="1",
            gpu_mem_limit="2147483648",
            cudnn_conv_algo_search="HEURISTIC",
            new="x",
        ),
    ),
    ("tensorrt", by_struct("Tensorrt", **TENSORRT)),
    ("tensorrt:trt_fp16_enable=true", by_struct("Tensorrt", **TENSORRT, trt_fp16_enable="1")),
    (
        "tensorrt-rtx",
        by_name("NvTensorRtRtx", enable_cuda_graph="0", nv_runtime_cache_path="CACHE"),
    ),
    (
        "openvino:device_type=AUTO:GPU,CPU,enable_opencl_throttling=1",
        [
            [
                "AppendOpenVINO",
                OPENVINO | {"device_type": "AUTO:GPU,CPU", "enable_opencl_throttling": "true"},
            ]
        ],
    ),
    ("onednn:use_arena=false", by_struct("Dnnl", use_arena="0")),
    (
        "directml:disable_metacommands=1",
        by_name("DML", performance_preference="high_performance", disable_metacommands="True"),
    ),
    ("cann:npu_mem_limit=1GB", by_struct("CANN", **CANN, npu_mem_limit="1000000000")),
    ("nnapi", [["Symbol", "Nnapi", 0]]),
    ("nnapi:use_fp16=on,cpu_disabled=on", [["Symbol", "Nnapi", 0x005]]),
    ("armnn", [["Symbol", "ArmNN", 1]]),
    ("webgpu:preferredLayout=nchw", by_name("WebGPU", preferredLayout="NCHW")),
    ("xnnpack", by_name("XNNPACK", intra_op_num_threads="2")),
    ("qnn:htp_performance_mode=burst", by_name("QNN", **QNN, htp_performance_mode="burst")),
]
STATIC_ON_GPU = "coreml:MLComputeUnits=CPUAndGPU,RequireStaticInputShapes=true"
BY_RELEASE = [
    ("1.20.1", "coreml", [["Symbol", "CoreML", 0x010]]),
    ("1.20.1", STATIC_ON_GPU, [["Symbol", "CoreML", 0x038]]),
    (
        "1.20.1",
        "coreml:ModelFormat=NeuralNetwork,MLComputeUnits=CPUOnly",
        [["Symbol", "CoreML", 0x001]],
    ),
    ("1.21.0", "coreml", by_name("CoreML", **COREML)),
    (
        "1.32.0",
        STATIC_ON_GPU,
        by_name("CoreML", **COREML | {"MLComputeUnits": "CPUAndGPU"}, RequireStaticInputShapes="1"),
    ),
    ("1.22.0", "migraphx:device_id=2", [["Symbol", "MIGraphX", 2]]),
    (
        "1.23.2",
        "migraphx:migraphx_fp16_enable=true",
        by_name(
            "MIGraphX", device_id="0", migraphx_fp16_enable="1", migraphx_model_cache_dir="CACHE"
        ),
    ),
    (
        "1.28.0",
        "cuda:user_compute_stream=4096",
        by_struct(
            "CUDA",
            device_id="0",
            use_tf32="0",
            user_compute_stream="4096",
            has_user_compute_stream="1",
        ),
    ),
]


@pytest.mark.parametrize(
    ("version", "provider", "expected"),
    [(version, *case) for version in ("1.20.1", "1.32.0") for case in EVERY_RELEASE] + BY_RELEASE,
)
def test_attaching(stand_in, version, provider, expected):
    stand_in.set(version=version)
    stand_in.run("--provider", provider)
    assert stand_in.calls(*ATTACH) == expected


@pytest.mark.parametrize(
    ("version", "provider", "needed"),
    [
        ("1.22.0", "tensorrt:trt_bf16_enable=1", "1.23"),
        ("1.20.1", "coreml:SpecializationStrategy=FastPrediction", "1.21"),
        ("1.22.0", "migraphx:migraphx_fp16_enable=1", "1.23"),
        ("1.20.1", "coreml:raw.Anything=1", "1.21"),
        ("1.27.0", "cuda:enable_cudnn=0", "1.28"),
        ("1.22.0", "openvino:layout=x[NC]", "1.23"),
        ("1.23.0", "qnn:htp_bf16_enable=1", "1.24"),
    ],
)
def test_an_option_that_the_release_lacks(stand_in, version, provider, needed):
    stand_in.set(version=version)
    error = stand_in.ortune.fails("unsupported", *stand_in.command, "--provider", provider)
    assert f"needs ONNX Runtime {needed}" in error


def test_directml_gets_its_session_settings_first(stand_in):
    stand_in.run("--provider", "directml:disable_graph_fusion=true,config.other.key=a,b")
    assert [call[:3] for call in stand_in.calls("DisableMemPattern", "Config", "AppendByName")][
        :3
    ] == [
        ["DisableMemPattern"],
        ["Config", "ep.dml.disable_graph_fusion", "1"],
        ["Config", "other.key", "a,b"],
    ]


def test_several_providers_share_the_graph_in_order(stand_in):
    result = stand_in.run("--provider", "tensorrt", "--provider", "cuda")
    assert result["providers"] == ["tensorrt", "cuda"]
    assert stand_in.calls("Append") == [["Append", "Tensorrt"], ["Append", "CUDA"]]


@pytest.mark.parametrize(
    ("options", "device"), [("", 1), (",device_id=1", 2), (",device_type=CPU", 0)]
)
def test_any_plugin(stand_in, options, device):
    stand_in.run(
        "--provider", f"plugin:library={stand_in.folder}/libacme.so,raw.mode=quick{options}"
    )
    expected = [
        ["Register", "libacme.so"],
        ["AppendDevice", device, {"mode": "quick"}],
        ["Unregister"],
    ]
    assert stand_in.calls(*PLUGIN) == expected


def test_a_plugin_without_the_device(stand_in):
    provider = f"plugin:library={stand_in.folder}/libacme.so,device_type=NPU"
    assert "`Acme GPU`" in stand_in.ortune.fails(
        "provider", *stand_in.command, "--provider", provider
    )
    stand_in.set(version="1.21.0")
    assert "no plugin" in stand_in.ortune.fails(
        "provider", *stand_in.command, "--provider", provider
    )


@pytest.mark.parametrize(
    "flags",
    [
        ["--dim", "batch=1:8:64"],
        ["--min-shapes", "x:1x64", "--opt-shapes", "x:[8,64]", "--max-shapes", "x:64x64"],
    ],
)
def test_ranges_feed_profiles_and_warm_up(stand_in, flags):
    stand_in.run("--provider", "tensorrt", *flags)
    sent = stand_in.calls("Update")[0][2]
    assert [sent[f"trt_profile_{end}_shapes"] for end in ("min", "opt", "max")] == [
        "x:1x64",
        "x:8x64",
        "x:64x64",
    ]
    assert len(stand_in.calls("BindInput")) == 3  # The largest, the usual, and the call itself.


def test_a_text_model_gets_a_profile_unasked(stand_in, encoder):
    result = stand_in.ortune.json(
        "embed",
        encoder,
        "--text",
        "a",
        *stand_in.runtime,
        "--provider",
        "tensorrt",
        "--max-tokens",
        100,
    )
    sent = stand_in.calls("Update")[0][2]
    assert "input_ids:1x1" in sent["trt_profile_min_shapes"].split(",")
    assert "input_ids:64x100" in sent["trt_profile_max_shapes"].split(",")
    assert result["settings"]["batch"] == 64


def test_a_profile_must_cover_every_text(stand_in, encoder):
    command = ["embed", encoder, "--text", "a", *stand_in.runtime, "--provider", "tensorrt"]
    assert "--max-tokens 32" in stand_in.ortune.fails(
        "invalid_argument", *command, "--dim", "length=1:16:32"
    )
    stand_in.ortune(*command, "--dim", "length=1:16:32", "--max-tokens", 32)


def test_openvino_may_not_swap_an_npu_for_the_cpu(stand_in):
    stand_in.ortune(*stand_in.command, "--provider", "openvino:device_type=npu", status=1)
    assert ["Config", "session.disable_cpu_ep_fallback", "1"] in stand_in.calls("Config")


def test_one_size_fixes_a_dimension(stand_in):
    stand_in.run("--provider", "coreml", "--shapes", "x:3x64")
    assert stand_in.calls("FixDimension") == [["FixDimension", "batch", 3]]


def test_without_a_cache_tensorrt_writes_nothing(stand_in):
    stand_in.run("--provider", "tensorrt", "--no-cache")
    assert stand_in.calls("Update")[0][2] == {"device_id": "0", "trt_max_workspace_size": "0"}


def test_each_thing_that_an_engine_depends_on_has_its_own_cache(stand_in):
    def entries(*flags):
        stand_in.run("--provider", *flags)
        return len(stand_in.ortune.json("cache", "list")["entries"])

    assert [entries("tensorrt"), entries("tensorrt", "--no-arena")] == [1, 1]
    assert entries("tensorrt:trt_fp16_enable=1") == 2
    assert entries("tensorrt", "--dim", "batch=1:4:8") == 3
    stand_in.set(driver="590.1")
    assert entries("tensorrt") == 4
    stand_in.set(version="1.31.0")
    assert entries("tensorrt") == 5
    graphs.dense(stand_in.model, seed=1)
    assert entries("tensorrt") == 6


def test_a_compiled_context_is_made_once_and_then_loaded(stand_in):
    stand_in.run("--provider", "qnn")
    assert stand_in.calls("Config") == [
        ["Config", "ep.context_enable", "1"],
        ["Config", "ep.context_file_path", "CACHE/graph/model.onnx"],
        ["Config", "ep.context_embed_mode", "0"],
    ]
    stand_in.run("--provider", "qnn")
    assert stand_in.calls("Config", "CreateSession") == [
        ["CreateSession", "CACHE/graph/model.onnx"]
    ]


def test_coreml_gets_external_weights_in_one_file(stand_in):
    graphs.dense(stand_in.model, external=True)
    stand_in.run("--provider", "coreml")
    assert stand_in.calls("CreateSession") == [["CreateSession", "CACHE/single.onnx"]]
    copy = onnx.load(
        next(stand_in.ortune.home.glob("cache/*/single.onnx")), load_external_data=False
    )
    np.testing.assert_array_equal(
        onnx.numpy_helper.to_array(copy.graph.initializer[0]), graphs.normal(64, 256) / 8
    )


def test_a_cuda_graph_for_each_shape_keeps_its_buffers(stand_in, encoder):
    texts = ["a b c", "d e f", "a", "g h i", "b"]
    command = ["embed", encoder, *(f"--text={text}" for text in texts), "--batch", 1]
    expected = stand_in.ortune.json(*command)["embeddings"]
    result = stand_in.ortune.json(
        *command, *stand_in.runtime, "--provider", "cuda:enable_cuda_graph=1,device_id=1"
    )
    np.testing.assert_allclose(result["embeddings"], expected, atol=1e-6)
    assert stand_in.calls("DeviceMemory") == [["DeviceMemory", "Cuda", 1]]
    assert [call[2] for call in stand_in.calls("RunConfig")] == ["-1", "1", "2"]
    addresses = [call[2] for call in stand_in.calls("BindInput") if call[1] == "input_ids"]
    assert addresses == [addresses[0]] * 3 + [addresses[3]] * 2
    assert addresses[0] != addresses[3]


def test_an_output_whose_shape_depends_on_the_data(stand_in, tmp_path):
    nodes = [node("Greater", ["x", "cut"], ["big"]), node("NonZero", ["big"], ["y"])]
    outputs = [graphs.value("y", [2, "found"], graphs.INT64)]
    model = graphs.save(
        tmp_path / "find.onnx",
        nodes,
        [graphs.value("x", ["batch", 64])],
        outputs,
        {"cut": np.float32(0.75)},
    )
    # The warm-up has the same input shape, and finds another number of elements.
    flags = ["--inputs", stand_in.folder / "x.npy", *stand_in.runtime, "--shapes", "x:3x64"]
    result = stand_in.ortune.json("run", model, *flags, "--provider", "cuda")
    assert result["outputs"][0]["values"] == np.ravel(np.nonzero(stand_in.x > 0.75)).tolist()


def test_a_single_graph_needs_fixed_shapes(stand_in):
    provider = ["--provider", "tensorrt:trt_cuda_graph_enable=1"]
    assert "`batch` can change" in stand_in.ortune.fails("provider", *stand_in.command, *provider)
    stand_in.run(*provider, "--dim", "batch=3")
    assert len({call[2] for call in stand_in.calls("BindInput")}) == 1


def test_the_manual_of_options_is_current(ortune):
    page = ortune("providers", "--markdown").stdout
    assert page == (ROOT / "docs/provider-options.md").read_text(), (
        "run ./dev run providers --markdown > docs/provider-options.md"
    )
