#include "providers/common_options.h"
#include "providers/list.h"

namespace ortune {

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
    .options = {&kUseArenaOption, 1},
};

}  // namespace ortune
