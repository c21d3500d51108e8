#include "engine/known_issues.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/platform/system.h"
#include "base/strings.h"
#include "base/version_number.h"
#include "engine/model_versions.h"
#include "engine/precision_scope.h"
#include "engine/rewritten.h"
#include "graph/gpu/gpu.h"
#include "graph/rewrites.h"
#include "hardware/int8.h"
#include "hardware/machine.h"
#include "models/model_files.h"
#include "ortune/hardware.h"
#include "providers/list.h"

namespace ortune {
namespace {

const GraphTraits& traits(const Situation& at) { return ModelAccess::traits(at.model); }

bool has_operator(const Situation& at, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(at.model.info().operators,
                             [&](const auto& entry) { return contains_any(entry.first, parts); });
}

bool is_fp16(const Situation& at) { return at.model.info().precision == "float16"; }

bool has_dynamic_input(const Situation& at) {
  return std::ranges::any_of(at.model.info().inputs, [](const ValueInfo& input) {
    return !input.shape ||
           std::ranges::any_of(*input.shape, [](const Dimension& each) { return !each.size; });
  });
}

/// Whether the weights stay external. Other models are first merged into a single file.
bool keeps_external_weights(const Situation& at) {
  const GraphInfo& info = at.model.info();
  return !info.external_files.empty() &&
         (at.model.path().empty() || info.bytes >= kLargestSingleFile);
}

constexpr const char* kPrecise = "x64quantprecision";
constexpr const char* kTf32Variable = "NVIDIA_TF32_OVERRIDE";

/// Empty if it is not set.
std::string precise_option(const ProviderChoice& provider) {
  const auto found = provider.options.find(kPrecise);
  return found == provider.options.end() ? "" : found->second;
}

bool can_saturate(const Situation& at) {
  return traits(at).full_range_int8 && saturates_int8(at.machine);
}

/// This is a session option, so it also covers nodes that another provider leaves to the CPU.
void ask_for_precise_sums(ProviderChoice& provider) {
  provider.set(fmt::format("{}session.{}", kConfigPrefix, kPrecise), "1");
}

void allow_dynamic_shapes(ProviderChoice& provider) {
  const auto& options = provider.spec->options;
  provider.options.erase(
      std::string(std::ranges::find(options, Role::static_shapes, &OptionSpec::role)->key));
}

bool needs_fp32_convolutions(const Situation& at) {
  return has_operator(at, {"Conv"}) && !at.provider.is_lossy();
}

bool has_multi_head(const Situation& at) { return has_operator(at, {"MultiHeadAttention"}); }

/// Whether WebGPU is known to get Mesa's software device.
bool has_software_vulkan(const Context& context, const Machine& machine) {
  for (const char* drivers : {"VK_DRIVER_FILES", "VK_ICD_FILENAMES"}) {
    if (contains(platform::get_variable(drivers).value_or(""), "lvp_icd")) return true;
  }
  return machine.platform.starts_with("linux") && Hardware::probe(context).gpus.empty();
}

struct KnownIssue {
  std::string_view provider;  ///< Empty for any.
  std::string_view from;      ///< The first release that has it; empty for all.
  std::string_view fixed_in;
  bool (*applies)(const Situation&);
  std::string_view problem;
  std::string_view remedy;
  /// The automatic workaround. Every issue that would silently change results has one.
  void (*workaround)(ProviderChoice&) = nullptr;
};

// Issue numbers refer to microsoft/onnxruntime on GitHub. Two known issues are handled elsewhere:
// the catalogue detects an unsupported GPU, and cache keys keep engine caches from being shared.
constexpr auto kIssues = std::to_array<KnownIssue>({
    {"", "1.23.0", "1.23.2", [](const Situation& at) { return traits(at).large_shape_constant; },
     "this release cannot fuse operators in a model that has a shape in a constant of over 127 "
     "bytes (onnxruntime#26261)",
     "use 1.23.2 or newer, or pass `--optimization basic`"},
    {"", "", "1.24", [](const Situation& at) { return traits(at).int8_conv_integer; },
     "this release has no kernel for ConvInteger with int8 weights (onnxruntime#26585)",
     "use 1.24 or newer, or quantise the weights to uint8"},
    {"", "", "",
     [](const Situation& at) { return can_saturate(at) && precise_option(at.provider).empty(); },
     "without VNNI, this CPU's sums of 8-bit weights can saturate",
     "so it runs with `cpu:x64quantprecision=true`, which costs time unless the weights were "
     "quantised with `reduce_range`",
     ask_for_precise_sums},
    {"cpu", "", "",
     [](const Situation& at) { return can_saturate(at) && precise_option(at.provider) == "false"; },
     "`x64quantprecision=false` lets this CPU's sums of 8-bit weights saturate, which gives wrong "
     "answers",
     "leave that option out"},
    {"coreml", "", "", keeps_external_weights,
     "CoreML can fail or crash on external weights (onnxruntime#28005, #28702)",
     "use a model that fits one file, which is under 2 GB"},
    {"coreml", "", "",
     [](const Situation& at) { return has_dynamic_input(at) && has_operator(at, {"Reshape"}); },
     "CoreML leaves a Reshape of a dynamic shape to the CPU, which splits the graph "
     "(onnxruntime#26328)",
     "fix the dimensions with `--dim` or `--shapes`"},
    {"coreml", "", "1.24", is_fp16,
     "CoreML in this release leaves most FP16 operators to the CPU (onnxruntime#26443)",
     "use 1.24 or newer, or the FP32 model"},
    {"coreml", "", "",
     [](const Situation& at) {
       return is_fp16(at) && at.provider.value_of(Role::static_shapes) == "true";
     },
     "CoreML has given wrong numbers for FP16 with RequireStaticInputShapes on macOS 15 "
     "(onnxruntime#32569)",
     "so it runs without that option", allow_dynamic_shapes},
    {"coreml", "", "",
     [](const Situation& at) { return has_operator(at, {"Integer", "QLinear", "uantize"}); },
     "CoreML takes no quantised operator, so those run on the CPU", "use the FP32 or FP16 model"},
    {"cuda", "", "",
     [](const Situation& at) {
       return has_operator(at, {"DynamicQuantize", "ConvInteger", "QLinear"});
     },
     "CUDA has no kernels for this kind of INT8, so it copies around each such node, and is slower "
     "than FP32",
     "use the FP32 or FP16 model, or a QDQ model on TensorRT"},
    {"cuda", "", "1.21",
     [](const Situation& at) {
       return needs_fp32_convolutions(at) &&
              platform::get_variable(kTf32Variable).value_or("0") == "0";
     },
     "convolutions in this release use TF32 even when it is off (onnxruntime#19470)",
     "so it runs with NVIDIA_TF32_OVERRIDE=0",
     [](ProviderChoice& /*provider*/) { static const PrecisionScope kForGood(kTf32Variable); }},
    {"cuda", "", "1.21",
     [](const Situation& at) {
       return needs_fp32_convolutions(at) &&
              platform::get_variable(kTf32Variable).value_or("0") != "0";
     },
     "NVIDIA_TF32_OVERRIDE makes convolutions in this release use TF32 (onnxruntime#19470)",
     "unset it"},
    // Its workaround is a rewrite.
    {"webgpu", "", "", has_multi_head,
     "on a software device, WebGPU's flash attention gives wrong answers from the ninth key on",
     "so there MultiHeadAttention runs with the plain kernel", [](ProviderChoice& /*provider*/) {}},
});

std::vector<const KnownIssue*> listed_issues(const Situation& situation) {
  std::vector<const KnownIssue*> issues;
  for (const KnownIssue& issue : kIssues) {
    if (!issue.provider.empty() && issue.provider != situation.provider.spec->name) continue;
    // A library that is given by its path has no version until it is loaded.
    if (situation.version.empty() && !issue.fixed_in.empty()) continue;
    if (is_older(situation.version, issue.from)) continue;
    if (!issue.fixed_in.empty() && !is_older(situation.version, issue.fixed_in)) continue;
    if (issue.applies(situation)) issues.push_back(&issue);
  }
  return issues;
}

}  // namespace

std::vector<Finding> known_issues(const Situation& situation) {
  if (auto finding = too_new(situation.model.info(), situation.version)) return {*finding};
  std::vector<Finding> findings;
  for (const KnownIssue* issue : listed_issues(situation)) {
    findings.push_back({std::string(issue->problem), std::string(issue->remedy)});
  }
  return findings;
}

void warn_of_known_issues(const Context& context, const Model& model, const Providers& providers,
                          std::string_view version, const Machine& machine) {
  std::set<const KnownIssue*> logged;
  for (const ProviderChoice& provider : providers) {
    for (const KnownIssue* issue : listed_issues({model, provider, version, machine})) {
      if (!logged.insert(issue).second) continue;
      context.log(issue->workaround == nullptr ? LogLevel::warning : LogLevel::info,
                  fmt::format("{}; {}", issue->problem, issue->remedy));
    }
  }
}

Model work_around_known_issues(const Context& context, const Runtime& runtime, const Model& model,
                               EngineOptions& options) {
  const Machine machine = probe_machine();
  const std::string& version = runtime.version();
  const Situation last{model, options.providers.back(), version, machine};
  // x64quantprecision needs the `extended` optimiser, and fails on a shared constant. Then the
  // weights are converted to uint8 instead, except in a QDQ model for an accelerator, which needs
  // them signed and leaves only integer operators to the CPU.
  const bool option_is_not_enough =
      (options.settings.optimization < Optimization::extended || traits(last).shares_int8) &&
      (is_cpu_only(options.providers) || !has_operator(last, {"DequantizeLinear"}));
  const bool use_unsigned_weights =
      can_saturate(last) && option_is_not_enough && precise_option(last.provider) != "false";
  for (ProviderChoice& provider : options.providers) {
    for (const KnownIssue* issue : listed_issues({model, provider, version, machine})) {
      if (issue->workaround != nullptr) issue->workaround(provider);
    }
  }
  std::vector<Rewrite> rewrites;
  if (use_unsigned_weights) rewrites.push_back({kUnsignedWeights});
  if (has_multi_head(last) &&
      std::ranges::count(options.providers, &kWebGpu, &ProviderChoice::spec) > 0 &&
      has_software_vulkan(context, machine)) {
    Document trial = read_document(model);
    if (ask_for_scores(trial)) rewrites.push_back({kScoresRewrite});
  }
  return rewrites.empty() ? model : rewritten(context, runtime, model, rewrites, options.cache);
}

}  // namespace ortune
