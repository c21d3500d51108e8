#include "providers/list.h"

namespace ortune {
namespace {

constexpr auto kOptions = std::to_array<OptionSpec>({
    {.key = "use_fp16",
     .type = kFlag,
     .value = "false",
     .help = "Compute in FP16",
     .lossy = true,
     .tuning = "true",
     .bits = {0x001}},
    {.key = "use_nchw",
     .type = kFlag,
     .value = "false",
     .help = "Keep tensors channels-first; needs Android API 29",
     .bits = {0x002}},
    {.key = "cpu_disabled",
     .type = kFlag,
     .value = "false",
     .help = "Bar NNAPI's own CPU device; ONNX Runtime's CPU still takes the rest",
     .bits = {0x004}},
    {.key = "cpu_only",
     .type = kFlag,
     .value = "false",
     .help = "Use only NNAPI's own CPU device; rules out `cpu_disabled`",
     .bits = {0x008}},
});

}  // namespace

const ProviderSpec kNnapi{
    .name = "nnapi",
    .title = "NNAPI",
    .ort_name = "NnapiExecutionProvider",
    .systems = "android",
    .route = Route::symbol,
    .symbol = "Nnapi",
    .remedy = "it needs Android 8.1",
    .compiles = true,
    .options = kOptions,
};

}  // namespace ortune
