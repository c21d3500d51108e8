"""The options that ONNX Runtime's manual shows, as Python programs spell them, reach providers."""

import json
import subprocess
import sys
from pathlib import Path

from support.cli import BUILD

GIB = 1024**3
CONFIG = {"CPU": {"PERFORMANCE_HINT": "THROUGHPUT", "MODE": "layers=Sqrt,Power level=2"}}
# For each option: what a program gives, and what the provider gets. None is not sent.
CASES = [
    (
        "CUDAExecutionProvider",
        {
            "device_id": (0, "0"),
            "arena_extend_strategy": ("kNextPowerOfTwo", None),
            "gpu_mem_limit": (2 * GIB, "2147483648"),
            "cudnn_conv_algo_search": ("EXHAUSTIVE", None),
            "do_copy_in_default_stream": (True, None),
        },
    ),
    (
        "CUDAExecutionProvider",
        {
            "device_id": ("1", "1"),
            "gpu_mem_limit": (2**64 - 1, None),
            "do_copy_in_default_stream": ("False", "0"),
            "cudnn_conv_use_max_workspace": ("0", "0"),
            "cudnn_conv1d_pad_to_nc1d": ("1", "1"),
            "enable_skip_layer_norm_strict_mode": (True, "1"),
            "use_ep_level_unified_stream": (1, "1"),
            "use_tf32": (1, "1"),
            "prefer_nhwc": ("True", "1"),
            "tunable_op_enable": (1, "1"),
            "tunable_op_tuning_enable": ("1", "1"),
            "tunable_op_max_tuning_duration_ms": (10, "10"),
            "has_user_compute_stream": ("1", "1"),
            "user_compute_stream": ("94000000000000", "94000000000000"),
            "gpu_external_alloc": ("4096", None),
        },
    ),
    (
        "TensorrtExecutionProvider",
        {
            "trt_max_workspace_size": (2 * GIB, "2147483648"),
            "trt_max_partition_iterations": (10, "10"),
            "trt_min_subgraph_size": ("5", "5"),
            "trt_fp16_enable": (True, "1"),
            "trt_int8_use_native_calibration_table": (False, "0"),
            "trt_int8_calibration_table_name": ("table.bin", "HERE/table.bin"),
            "trt_dla_enable": ("True", "1"),
            "trt_dla_core": (1, "1"),
            "trt_force_sequential_engine_build": (True, "1"),
            "trt_detailed_build_log": (True, "1"),
            "trt_build_heuristics_enable": (True, "1"),
            "trt_sparsity_enable": (True, "1"),
            "trt_auxiliary_streams": (-1, "-1"),
            "trt_tactic_sources": ("-CUDNN,+CUBLAS", "-CUDNN,+CUBLAS"),
            "trt_extra_plugin_lib_paths": ("a.so;b.so", "a.so;b.so"),
            "trt_preview_features": ("ALIASED_PLUGIN_IO_10_03", "ALIASED_PLUGIN_IO_10_03"),
            "trt_op_types_to_exclude": ("NonZero,RoiAlign", "NonZero,RoiAlign"),
            "trt_profile_min_shapes": ("x:1x64,x:9x64", "x:1x64,x:9x64"),
            "trt_engine_cache_prefix": ("", None),
        },
    ),
    (
        "TensorrtExecutionProvider",
        {
            "trt_dump_ep_context_model": (True, "1"),
            "trt_ep_context_embed_mode": (1, "1"),
            "trt_engine_cache_path": (None, "."),
            "trt_weight_stripped_engine_enable": (True, "1"),
            "trt_onnx_model_folder_path": ("models", "models"),
            "user_compute_stream": (4096, "4096"),
            "has_user_compute_stream": (None, "1"),
        },
    ),
    (
        "NvTensorRtRtxExecutionProvider",
        {
            "nv_cuda_graph_enable": (False, None),
            "nv_max_workspace_size": (GIB, "1073741824"),
            "nv_use_external_data_initializer": (False, "0"),
            "user_compute_stream": ("4096", "4096"),
        },
    ),
    (
        "OpenVINOExecutionProvider",
        {
            "device_type": ("AUTO:GPU,NPU,CPU", "AUTO:GPU,NPU,CPU"),
            "num_of_threads": (8, "8"),
            "enable_qdq_optimizer": ("True", "true"),
            "disable_dynamic_shapes": (False, "false"),
            "reshape_input": ("x[1..8,64]", "x[1..8,64]"),
            "layout": ("x[NC],y[NC]", "x[NC],y[NC]"),
            "load_config": (json.dumps(CONFIG, indent=2), CONFIG),
        },
    ),
    (
        "OpenVINOExecutionProvider",
        {
            "device_type": ("GPU.1_FP16", "GPU.1"),
            "precision": (None, "FP16"),
            "device_id": ("", None),
            "context": ("0x123456ff", "0x123456ff"),
            "load_config": ("config.json", CONFIG),
        },
    ),
    (
        "CoreMLExecutionProvider",
        {
            "ModelFormat": ("MLProgram", "MLProgram"),
            "MLComputeUnits": ("ALL", "ALL"),
            "RequireStaticInputShapes": (0, "0"),
            "EnableOnSubgraphs": (True, "1"),
            "SpecializationStrategy": ("FastPrediction", "FastPrediction"),
        },
    ),
    (
        "CoreMLExecutionProvider",
        {
            "flags": ("COREML_FLAG_USE_CPU_AND_GPU|COREML_FLAG_CREATE_MLPROGRAM", None),
            "MLComputeUnits": (None, "CPUAndGPU"),
        },
    ),
    (
        "CANNExecutionProvider",
        {
            "npu_mem_limit": (2 * GIB, "2147483648"),
            "precision_mode": ("allow_mix_precision_fp16", "allow_mix_precision_fp16"),
            "op_select_impl_mode": ("high_performance", "high_performance"),
            "optypelist_for_implmode": ("Gelu", "Gelu"),
            "enable_cann_graph": (True, "1"),
        },
    ),
    (
        "MIGraphXExecutionProvider",
        {
            "migraphx_int8_enable": (1, "1"),
            "migraphx_int8_calibration_table_name": ("table", "table"),
            "migraphx_mem_limit": (str(GIB), "1073741824"),
            "migraphx_arena_extend_strategy": ("kSameAsRequested", "kSameAsRequested"),
            "migraphx_load_compiled_model": (False, None),
        },
    ),
    (
        "QNNExecutionProvider",
        {
            "backend_path": ("QnnHtp.dll", "QnnHtp.dll"),
            "profiling_level": ("detailed", "detailed"),
            "rpc_control_latency": (100, "100"),
            "vtcm_mb": ("8", "8"),
            "qnn_context_priority": ("normal_high", "normal_high"),
            "soc_model": (60, "60"),
            "htp_arch": ("73", "73"),
            "enable_htp_shared_memory_allocator": (True, "1"),
            "op_packages": ("A:a.so:Make,B:b.so:Make", "A:a.so:Make,B:b.so:Make"),
        },
    ),
    (
        "WebGpuExecutionProvider",
        {
            "forceCpuNodeNames": ("a\nb", "a\nb"),
            "uniformBufferCacheMode": ("lazyRelease", "lazyRelease"),
            "maxStorageBufferBindingSize": (GIB, "1073741824"),
            "preserveDevice": ("1", "1"),
        },
    ),
    (
        "DmlExecutionProvider",
        {
            "device_id": (0, "0"),
            "disable_metacommands": (True, "True"),
            "arena_extend_strategy": ("kSameAsRequested", "kSameAsRequested"),
        },
    ),
    ("XnnpackExecutionProvider", {"intra_op_num_threads": (0, "0")}),
    ("DnnlExecutionProvider", {"use_arena": (False, "0"), "num_of_threads": (4, None)}),
]
ON_THE_HOST = ("OpenVINO", "CoreML", "QNN", "Xnnpack", "Dnnl")


def outcomes(stand_in, cases):
    program = [sys.executable, Path(__file__).with_name("drop_in_program.py")]
    result = subprocess.run(
        [*program, stand_in.model, stand_in.runtime[1]],
        input=json.dumps(cases),
        env=stand_in.ortune.env | {"PYTHONPATH": str(BUILD / "python")},
        cwd=stand_in.folder,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout.replace(str(stand_in.folder), "HERE"))


def test_documented_options(stand_in):
    (stand_in.folder / "config.json").write_text(json.dumps(CONFIG))
    given = [(name, {key: pair[0] for key, pair in pairs.items()}) for name, pairs in CASES]
    results = outcomes(stand_in, given)
    for (name, pairs), outcome in zip(CASES, results, strict=True):
        sent = outcome["sent"]
        if "load_config" in sent:
            sent["load_config"] = json.loads(sent["load_config"])
        assert {key: sent.get(key) for key in pairs} == {k: pair[1] for k, pair in pairs.items()}
        assert outcome["again"], name
        assert outcome["copied"] != name.startswith(ON_THE_HOST), name
    warned = [text.split("`")[1] for outcome in results for text in outcome["warnings"]]
    assert warned == ["gpu_external_alloc", "arena_extend_strategy", "num_of_threads"]


def test_restating_cuda_s_defaults_leaves_the_choice_that_a_plan_has(stand_in):
    defaults = {"device_id": 0, "do_copy_in_default_stream": True, "use_tf32": "0"}
    (outcome,) = outcomes(stand_in, [("CUDAExecutionProvider", defaults)])
    assert outcome["used"] == ["cuda"]
    read_by_fastembed = {"device_id": "0", "enable_cuda_graph": "0"}
    assert outcome["reported"].items() >= read_by_fastembed.items()
