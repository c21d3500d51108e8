#include "providers/list.h"

namespace ortune {
namespace {

constexpr auto kOptions = std::to_array<OptionSpec>({
    {.key = "device_type",
     .type = {.choices = "CPU|GPU|NPU|AUTO|HETERO|MULTI|BATCH"},
     .value = "CPU",
     .help = "CPU, GPU, GPU.1, NPU, or a list such as AUTO:GPU,CPU or HETERO:GPU,CPU",
     .always = true,
     .tuning = "GPU|NPU",
     .role = Role::device_kind},
    {.key = "precision",
     .type = one_of("ACCURACY|FP32|FP16"),
     .value = "ACCURACY",
     .help = "ACCURACY keeps the model's own types",
     .always = true,
     .lossy = true},
    {.key = "num_of_threads",
     .type = integer(1),
     .help = "Threads on the CPU; default: `--threads`",
     .role = Role::threads},
    {.key = "num_streams",
     .type = integer(1),
     .value = "1",
     .help = "Calls that the device works on at once"},
    {.key = "disable_dynamic_shapes",
     .type = kFlag,
     .value = "false",
     .help = "Compile again for each shape; always so on an NPU",
     .role = Role::static_shapes},
    {.key = "reshape_input",
     .type = kText,
     .help = "Shapes or their ranges to compile for, as `x[1,3,224..448,224..448]`",
     .since = 23},
    {.key = "enable_opencl_throttling",
     .type = kFlag,
     .value = "false",
     .help = "Spare the CPU while it waits for the GPU"},
    {.key = "enable_qdq_optimizer",
     .type = kFlag,
     .value = "false",
     .help = "Rearrange a QDQ model for the NPU",
     .lossy = true},
    {.key = "model_priority",
     .type = one_of("DEFAULT|LOW|MEDIUM|HIGH"),
     .value = "DEFAULT",
     .help = "Its rank among the models that share a device"},
    {.key = "load_config",
     .type = kText,
     .help = "OpenVINO's own properties by device, as JSON text",
     .since = 23},
    {.key = "cache_dir",
     .type = kText,
     .help = "The folder for compiled models; default: in the store",
     .role = Role::cache_folder},
});

}  // namespace

const ProviderSpec kOpenVino{
    .name = "openvino",
    .title = "OpenVINO",
    .ort_name = "OpenVINOExecutionProvider",
    .systems = "linux windows",
    .flavours = "openvino plugin-openvino",
    .route = Route::openvino,
    .booleans = Booleans::lower_case,
    .library = "openvino",
    .remedy =
        "a GPU or NPU needs Intel's compute driver; the `openvino` runtime works on any x86 CPU",
    .compiles = true,
    .on_cpu = true,
    .swapped_device = "NPU",
    .options = kOptions,
};

}  // namespace ortune
