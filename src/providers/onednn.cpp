#include "providers/common_options.h"
#include "providers/list.h"

namespace ortune {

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
    .options = {&kUseArenaOption, 1},
};

}  // namespace ortune
