#include "providers/list.h"

namespace ortune {

constexpr auto kXnnpackOptions = std::to_array<OptionSpec>({
    {.key = "intra_op_num_threads",
     .type = integer(0),
     .help =
         "The threads of its own pool, or 0 for as many as the session has; default: `--threads`",
     .role = Role::threads},
});

const ProviderSpec kXnnpack{
    .name = "xnnpack",
    .title = "XNNPACK",
    .ort_name = "XnnpackExecutionProvider",
    .systems = "linux macos windows android",
    .short_name = "XNNPACK",
    .remedy = "use `--provider cpu`",
    .rewrites = "static_int8",
    .on_cpu = true,
    .options = kXnnpackOptions,
};

}  // namespace ortune
