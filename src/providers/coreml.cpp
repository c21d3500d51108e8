#include "providers/list.h"

namespace ortune {
namespace {

constexpr auto kOptions = std::to_array<OptionSpec>({
    {.key = "ModelFormat",
     .type = one_of("MLProgram|NeuralNetwork"),
     .value = "MLProgram",
     .help = "NeuralNetwork is the older format, which may compute in FP16",
     .always = true,
     .lossy = true,
     .tuning = "NeuralNetwork",
     .bits = {0x010, 0}},
    {.key = "MLComputeUnits",
     .type = one_of("ALL|CPUAndGPU|CPUAndNeuralEngine|CPUOnly"),
     .value = "ALL",
     .help = "The hardware that Core ML may choose from",
     .always = true,
     .tuning = "CPUAndGPU|CPUAndNeuralEngine",
     .bits = {0, 0x020, 0x004, 0x001}},
    {.key = "RequireStaticInputShapes",
     .type = kFlag,
     .value = "false",
     .help = "Leave nodes with dynamic shapes to the CPU",
     .role = Role::static_shapes,
     .bits = {0x008}},
    {.key = "EnableOnSubgraphs",
     .type = kFlag,
     .value = "false",
     .help = "Also take the bodies of If, Loop and Scan",
     .bits = {0x002}},
    {.key = "SpecializationStrategy",
     .type = one_of("Default|FastPrediction"),
     .value = "Default",
     .help = "FastPrediction loads more slowly to run faster",
     .since = 21,
     .tuning = "FastPrediction"},
    {.key = "AllowLowPrecisionAccumulationOnGPU",
     .type = kFlag,
     .value = "false",
     .help = "Sum in FP16 on the GPU",
     .since = 21,
     .lossy = true},
    {.key = "ProfileComputePlan",
     .type = kFlag,
     .value = "false",
     .help = "Log the hardware that each operator runs on; needs macOS 14.4",
     .since = 21},
    {.key = "ModelCacheDirectory",
     .type = kText,
     .help = "The folder for compiled models; default: in the store",
     .since = 21,
     .role = Role::cache_folder},
});

}  // namespace

const ProviderSpec kCoreMl{
    .name = "coreml",
    .title = "CoreML",
    .ort_name = "CoreMLExecutionProvider",
    .systems = "macos",
    .flavours = "cpu",
    .short_name = "CoreML",
    .route_since = 21,
    .symbol = "CoreML",
    .remedy = "it needs macOS 12; try `coreml:MLComputeUnits=CPUAndGPU`",
    .compiles = true,
    .reads_external_weights = false,
    .options = kOptions,
};

}  // namespace ortune
