#include "providers/list.h"

namespace ortune {
namespace {

constexpr auto kOptions = std::to_array<OptionSpec>({
    {.key = "use_arena",
     .type = kFlag,
     .value = "true",
     .help = "Keep working memory between calls",
     .bits = {1}},
});

}  // namespace

const ProviderSpec kArmNn{
    .name = "armnn",
    .title = "ArmNN",
    .ort_name = "ArmNNExecutionProvider",
    .systems = "linux",
    .until = 25,
    .route = Route::symbol,
    .symbol = "ArmNN",
    .remedy = "keep the Arm NN libraries that it was built with beside it",
    .on_cpu = true,
    .options = kOptions,
};

}  // namespace ortune
