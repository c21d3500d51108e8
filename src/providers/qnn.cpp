#include "providers/list.h"

namespace ortune {

constexpr auto kQnnOptions = std::to_array<OptionSpec>({
    {.key = "backend_type",
     .type = one_of("htp|gpu|cpu"),
     .help = "The processor to use; htp is the NPU",
     .since = 22},
    {.key = "backend_path",
     .type = kText,
     .help = "The library of a backend, instead of `backend_type`"},
    {.key = "htp_performance_mode",
     .type = one_of("default|burst|balanced|high_performance|sustained_high_performance|low_"
                    "balanced|power_saver|low_power_saver|high_power_saver|extreme_power_saver"),
     .help = "The NPU's clock policy",
     .tuning = "burst"},
    {.key = "enable_htp_fp16_precision",
     .type = kFlag,
     .help = "Run a float32 model in FP16; without this, most NPUs run only quantised models",
     .always = true,
     .lossy = true,
     .tuning = "true"},
    {.key = "offload_graph_io_quantization",
     .type = kFlag,
     .help = "Quantise inputs and outputs on the CPU",
     .always = true},
    {.key = "htp_graph_finalization_optimization_mode",
     .type = integer(0, 3),
     .value = "0",
     .help = "How long to search for a fast program",
     .tuning = "3"},
});

const ProviderSpec kQnn{
    .name = "qnn",
    .title = "QNN",
    .ort_name = "QNNExecutionProvider",
    .systems = "linux windows android",
    .vendor = Vendor::qualcomm,
    .flavours = "plugin-qnn",
    .short_name = "QNN",
    .remedy = "it needs a Snapdragon with its NPU driver, and fixed shapes",
    .compiles = true,
    .ep_context = true,
    .options = kQnnOptions,
};

}  // namespace ortune
