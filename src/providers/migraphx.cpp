#include "providers/common_options.h"
#include "providers/list.h"

namespace ortune {

constexpr auto kMiGraphXOptions = std::to_array<OptionSpec>({
    kDeviceIdOption,
    {.key = "migraphx_fp16_enable",
     .type = kFlag,
     .help = "Compute in FP16",
     .since = 23,
     .lossy = true,
     .tuning = "true"},
    {.key = "migraphx_bf16_enable",
     .type = kFlag,
     .help = "Compute in BF16",
     .since = 23,
     .lossy = true},
    {.key = "migraphx_fp8_enable",
     .type = kFlag,
     .help = "Compute in FP8",
     .since = 23,
     .lossy = true},
    {.key = "migraphx_int8_enable",
     .type = kFlag,
     .help = "Compute in INT8",
     .since = 23,
     .lossy = true},
    {.key = "migraphx_exhaustive_tune",
     .type = kFlag,
     .help = "Time every kernel when compiling",
     .since = 23,
     .tuning = "true"},
    {.key = "migraphx_model_cache_dir",
     .type = kText,
     .help = "The folder for compiled models; default: in the store",
     .since = 23,
     .role = Role::cache_folder},
});

// The layout of its options struct changed in 1.23, so older releases use Route::symbol.
const ProviderSpec kMiGraphX{
    .name = "migraphx",
    .title = "MIGraphX",
    .ort_name = "MIGraphXExecutionProvider",
    .systems = "linux",
    .vendor = Vendor::amd,
    .flavours = "migraphx",
    .short_name = "MIGraphX",
    .route_since = 23,
    .symbol = "MIGraphX",
    .library = "migraphx",
    .remedy = "install ROCm with its `migraphx` package, and join the `render` group",
    .rewrites = "fp16",
    .recipe = "fp16",
    .compiles = true,
    .options = kMiGraphXOptions,
};

}  // namespace ortune
