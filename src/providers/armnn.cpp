#include "providers/common_options.h"
#include "providers/list.h"

namespace ortune {
namespace {

constexpr auto kArmNnOptions = std::to_array<OptionSpec>({
    kUseArenaOption,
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
    .options = kArmNnOptions,
};

}  // namespace ortune
