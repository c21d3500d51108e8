#include "providers/list.h"

namespace ortune {
namespace {

constexpr auto kOptions = std::to_array<OptionSpec>({
    {.key = "use_arena",
     .type = kFlag,
     .value = "true",
     .help = "Keep working memory between calls",
     .always = true},
});

}  // namespace

const ProviderSpec kOneDnn{
    .name = "onednn",
    .title = "oneDNN",
    .ort_name = "DnnlExecutionProvider",
    .systems = "linux windows",
    .route = Route::dnnl,
    .library = "dnnl",
    .remedy = "keep the oneDNN library that it was built with beside it",
    .compiles = true,
    .on_cpu = true,
    .options = kOptions,
};

}  // namespace ortune
