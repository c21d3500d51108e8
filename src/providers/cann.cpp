#include "providers/common_options.h"
#include "providers/list.h"

namespace ortune {

constexpr auto kCannOptions = std::to_array<OptionSpec>({
    kDeviceIdOption,
    {.key = "precision_mode",
     .type = one_of(
         "must_keep_origin_dtype|force_fp32|allow_fp32_to_fp16|allow_mix_precision|force_fp16|"
         "allow_mix_precision_fp16|cube_fp16in_fp32out"),
     .help = "The precision that operators compute in",
     .always = true,
     .lossy = true,
     .tuning = "force_fp16"},
    {.key = "op_select_impl_mode",
     .type = one_of("high_precision|high_performance"),
     .help = "Whether to prefer precise kernels or fast ones",
     .always = true,
     .lossy = true},
    {.key = "optypelist_for_implmode",
     .type = kText,
     .help = "The operators that `op_select_impl_mode` applies to, separated by commas"},
    {.key = "enable_cann_graph",
     .type = kFlag,
     .value = "true",
     .help = "Compile whole graphs, instead of running nodes one by one",
     .tuning = "false"},
    arena_limit_option("npu_mem_limit"),
    kArenaGrowthOption,
    {.key = "dump_om_model",
     .type = kFlag,
     .help = "Write the compiled model to the working folder",
     .always = true},
    dump_subgraphs_option("dump_graphs"),
});

const ProviderSpec kCann{
    .name = "cann",
    .title = "CANN",
    .ort_name = "CANNExecutionProvider",
    .systems = "linux",
    .vendor = Vendor::huawei,
    .flavours = "cann",
    .route = Route::cann,
    .library = "cann",
    .remedy = "install Huawei's CANN toolkit, and source its `set_env.sh`",
    .recipe = "fp16",
    .compiles = true,
    .options = kCannOptions,
};

}  // namespace ortune
