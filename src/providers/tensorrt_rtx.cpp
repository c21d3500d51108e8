#include "providers/common_options.h"
#include "providers/list.h"

namespace ortune {

constexpr auto kTensorRtRtxOptions = std::to_array<OptionSpec>({
    {.key = "device_id",
     .type = integer(0),
     .value = "0",
     .help = "The index of the device",
     .role = Role::device_index},
    {.key = "enable_cuda_graph",
     .type = kFlag,
     .help = "Capture a CUDA graph and replay it; needs fixed shapes",
     .always = true,
     .role = Role::graph_capture},
    {.key = "nv_max_workspace_size",
     .type = kBytes,
     .value = "0",
     .help = "The builder's workspace; 0 leaves it to TensorRT"},
    {.key = "nv_max_shared_mem_size",
     .type = kBytes,
     .value = "0",
     .help = "The shared memory that a kernel may use; 0 leaves it to TensorRT"},
    shape_profile_option("nv_profile_min_shapes", Role::min_shapes),
    shape_profile_option("nv_profile_opt_shapes", Role::opt_shapes),
    shape_profile_option("nv_profile_max_shapes", Role::max_shapes),
    {.key = "nv_multi_profile_enable",
     .type = kFlag,
     .help = "Allow several shape profiles, of which ortune runs the first"},
    {.key = "nv_runtime_cache_path",
     .type = kText,
     .help = "The folder for compiled kernels; default: in the store",
     .role = Role::cache_folder},
    dump_subgraphs_option("nv_dump_subgraphs"),
    {.key = "nv_detailed_build_log", .type = kFlag, .help = "Log each step of a build"},
});

const ProviderSpec kTensorRtRtx{
    .name = "tensorrt-rtx",
    .title = "TensorRT-RTX",
    .ort_name = "NvTensorRTRTXExecutionProvider",
    .systems = "linux windows",
    .vendor = Vendor::nvidia,
    .flavours = "plugin-tensorrt-rtx-cuda13 plugin-tensorrt-rtx-cuda12",
    .short_name = "NvTensorRtRtx",
    .library = "nv_tensorrt_rtx",
    .driver = "libcuda.so.1 nvcuda.dll",
    .remedy = "it needs an RTX GPU of the 30 series or newer; on others, use `tensorrt` or `cuda`",
    .rewrites = "fp16 static_int8",
    .recipe = "standard_ops fp16",
    .symmetric_int8 = true,
    .compiles = true,
    .ep_context = true,
    .device_memory = "Cuda",
    .precision_variable = "NVIDIA_TF32_OVERRIDE",
    .options = kTensorRtRtxOptions,
};

}  // namespace ortune
