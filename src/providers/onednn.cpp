#include "providers/common_options.h"
#include "providers/list.h"

namespace ortune {
namespace {

constexpr auto kOneDnnOptions = std::to_array<OptionSpec>({
    kUseArenaOption,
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
    .options = kOneDnnOptions,
};

}  // namespace ortune
