#include "providers/list.h"

namespace ortune {

constexpr auto kDirectMlOptions = std::to_array<OptionSpec>({
    {.key = "device_id",
     .type = integer(0),
     .help = "The index of the adapter; default: by `performance_preference`",
     .role = Role::device_index},
    {.key = "performance_preference",
     .type = one_of("high_performance|minimum_power|default"),
     .help = "Which adapter to use; the first one listed is often not the fastest",
     .always = true},
    {.key = "device_filter",
     .type = one_of("gpu|npu|any"),
     .help = "The kinds of adapter to choose from"},
    {.key = "disable_metacommands",
     .type = kFlag,
     .help = "Do not use the driver's own kernels",
     .tuning = "true"},
    {.key = "disable_graph_fusion",
     .type = kFlag,
     .help = "Run nodes one by one, which suits shapes that change",
     .tuning = "true",
     .session_key = "ep.dml.disable_graph_fusion"},
});

const ProviderSpec kDirectMl{
    .name = "directml",
    .title = "DirectML",
    .ort_name = "DmlExecutionProvider",
    .systems = "windows",
    .flavours = "directml",
    .short_name = "DML",
    .booleans = Booleans::capitalised,
    .on_use = "DirectML.dll",
    .remedy = "it needs Windows 10 1903 and a GPU with DirectX 12; update the GPU's driver",
    .recipe = "fp16",
    .fixed_shapes = true,
    .concurrent = false,
    .memory_pattern = false,
    .options = kDirectMlOptions,
};

}  // namespace ortune
