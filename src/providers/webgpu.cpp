#include "providers/list.h"

namespace ortune {

constexpr auto kWebGpuOptions = std::to_array<OptionSpec>({
    {.key = "preferredLayout",
     .type = one_of("NHWC|NCHW"),
     .help = "The layout of convolutions",
     .tuning = "NCHW"},
    {.key = "powerPreference",
     .type = one_of("high-performance|low-power"),
     .help = "Which GPU to use",
     .since = 24},
    {.key = "deviceId",
     .type = integer(0),
     .value = "0",
     .help = "The number of a WebGPU context, which is not a GPU's index"},
    {.key = "enableGraphCapture",
     .type = kFlag,
     .help =
         "Record the commands once and replay them; needs fixed shapes, and every node on the GPU",
     .role = Role::graph_capture},
    {.key = "enableInt64",
     .type = kFlag,
     .help = "Also run nodes with int64 tensors, computing in 32 bits",
     .since = 24,
     .lossy = true},
    {.key = "validationMode",
     .type = one_of("disabled|wgpuOnly|basic|full"),
     .value = "basic",
     .help = "How much to check each command"},
    {.key = "storageBufferCacheMode",
     .type = one_of("disabled|lazyRelease|simple|bucket"),
     .value = "bucket",
     .help = "How buffers on the device are reused"},
});

const ProviderSpec kWebGpu{
    .name = "webgpu",
    .title = "WebGPU",
    .ort_name = "WebGpuExecutionProvider",
    .systems = "linux macos windows",
    .flavours = "webgpu plugin-webgpu",
    .short_name = "WebGPU",
    .driver = "libvulkan.so.1",
    .remedy =
        "install the GPU's driver; on Linux, also the Vulkan loader (`libvulkan1`) and the GPU's "
        "Vulkan driver",
    .rewrites = "fp16",
    .recipe = "fuse gpu_ops fp16",
    .concurrent = false,
    .device_memory = "WebGPU_Buffer",
    .options = kWebGpuOptions,
};

}  // namespace ortune
