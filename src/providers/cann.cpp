#include "providers/list.h"

namespace ortune {
namespace {

constexpr auto kOptions = std::to_array<OptionSpec>({
    {.key = "device_id",
     .type = integer(0),
     .value = "0",
     .help = "The index of the device",
     .always = true,
     .role = Role::device_index},
    {.key = "precision_mode",
     .type = one_of(
         "must_keep_origin_dtype|force_fp32|allow_fp32_to_fp16|allow_mix_precision|force_fp16"),
     .value = "must_keep_origin_dtype",
     .help = "What operators compute in",
     .always = true,
     .lossy = true,
     .tuning = "force_fp16"},
    {.key = "op_select_impl_mode",
     .type = one_of("high_precision|high_performance"),
     .value = "high_precision",
     .help = "Which of two kernels to prefer",
     .always = true,
     .lossy = true},
    {.key = "enable_cann_graph",
     .type = kFlag,
     .value = "true",
     .help = "Compile whole graphs, instead of running nodes one by one",
     .tuning = "false"},
    {.key = "npu_mem_limit",
     .type = kBytes,
     .help = "The most that the arena on the device may hold"},
    {.key = "arena_extend_strategy",
     .type = one_of("kNextPowerOfTwo|kSameAsRequested"),
     .value = "kNextPowerOfTwo",
     .help = "How the arena on the device grows"},
    {.key = "dump_om_model",
     .type = kFlag,
     .value = "false",
     .help = "Write the compiled model to the working folder",
     .always = true},
    {.key = "dump_graphs",
     .type = kFlag,
     .value = "false",
     .help = "Write the parts that it takes as ONNX files"},
});

}  // namespace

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
    .rewrites = "fp16",
    .compiles = true,

    .options = kOptions,
};

}  // namespace ortune
