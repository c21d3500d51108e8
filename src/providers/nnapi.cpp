#include "providers/list.h"

namespace ortune {

constexpr auto kNnapiOptions = std::to_array<OptionSpec>({
    {.key = "use_fp16",
     .type = kFlag,
     .help = "Compute in FP16",
     .lossy = true,
     .tuning = "true",
     .bits = {0x001}},
    {.key = "use_nchw",
     .type = kFlag,
     .help = "Keep tensors channels-first; needs Android API 29",
     .bits = {0x002}},
    {.key = "cpu_disabled",
     .type = kFlag,
     .help = "Do not use NNAPI's own CPU device; other nodes still run on the CPU provider",
     .bits = {0x004}},
    {.key = "cpu_only",
     .type = kFlag,
     .help = "Use only NNAPI's own CPU device; cannot be combined with `cpu_disabled`",
     .bits = {0x008}},
});

const ProviderSpec kNnapi{
    .name = "nnapi",
    .title = "NNAPI",
    .ort_name = "NnapiExecutionProvider",
    .systems = "android",
    .route = Route::symbol,
    .symbol = "Nnapi",
    .remedy = "it needs Android 8.1",
    .compiles = true,
    .options = kNnapiOptions,
};

}  // namespace ortune
