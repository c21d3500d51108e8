#include "providers/list.h"

namespace ortune {

constexpr auto kPluginOptions = std::to_array<OptionSpec>({
    {.key = "library",
     .type = kText,
     .help = "The plugin's path, or the name that it was installed under",
     .role = Role::plugin_library},
    {.key = "name",
     .type = kText,
     .help = "The provider to use, if the library has several",
     .role = Role::plugin_name},
    {.key = "device_type",
     .type = one_of("CPU|GPU|NPU"),
     .value = {},
     .help = "The kind of device to use; default: an accelerator, if it offers one",
     .role = Role::device_kind},
    {.key = "device_id",
     .type = integer(0),
     .value = "0",
     .help = "The index among the devices of that kind",
     .role = Role::device_index},
});

const ProviderSpec kPlugin{
    .name = "plugin",
    .title = "Any plugin",
    .systems = "linux macos windows android",
    .route = Route::plugin,
    .remedy = "see the plugin's own manual; its options are passed as `raw.KEY=VALUE`",
    .concurrent = false,
    .compiles = true,
    .options = kPluginOptions,
};

}  // namespace ortune
