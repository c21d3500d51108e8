#include "workflows/cpu_reasons.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/strings.h"
#include "graph/ops/operator.h"

namespace ortune {
namespace {

/// Providers that compile for one shape leave out what depends on a dynamic one.
bool wants_fixed_shapes(const ProviderChoice& provider, const NodeRun& node, std::string_view log) {
  if (provider.spec == &kQnn || provider.spec == &kNnapi ||
      provider.value_of(Role::static_shapes) == "true") {
    return true;
  }
  return provider.spec == &kCoreMl &&
         (node.op == "Reshape" || contains(log, "has a dynamic shape"));
}

}  // namespace

Finding why_on_cpu(const NodeRun& node, const Providers& providers,
                   const std::vector<std::string>& open_dimensions, std::string_view log) {
  // The last one had the last chance to take it.
  const auto last = std::ranges::find(providers, &kCpu, &ProviderChoice::spec) - 1;
  const ProviderChoice& provider = *last;
  const std::string_view title = provider.spec == &kPlugin ? "the plugin" : provider.spec->title;
  if (contains(log, fmt::format("Force fallback to CPU execution for node: {} ", node.name))) {
    return {"ONNX Runtime judged it cheaper there than the copies would be", {}};
  }
  if (ops::named(node.op).is(ops::kQuantised) &&
      (provider.spec == &kCoreMl || provider.spec == &kCuda || provider.spec == &kWebGpu)) {
    return {fmt::format("{} has no kernel for this INT8 operator", title),
            provider.spec == &kCuda ? "use the FP32 or FP16 model, or a QDQ model on `tensorrt`"
                                    : "use the FP32 or FP16 model"};
  }
  if (!open_dimensions.empty() && wants_fixed_shapes(provider, node, log)) {
    return {fmt::format("{} needs fixed shapes for it, and the model has dynamic dimensions: {}",
                        title, quoted_list(open_dimensions)),
            "fix each with `--dim NAME=SIZE`, or all with `--shapes`"};
  }
  if (provider.spec == &kWebGpu && std::ranges::count(node.types, "int64") > 0 &&
      !provider.options.contains("enableInt64")) {
    return {"WebGPU has no 64-bit integers",
            "`webgpu:enableInt64=true` takes some such nodes, in 32 bits"};
  }
  if (provider.spec == &kTensorRt || provider.spec == &kTensorRtRtx) {
    return {fmt::format("{} does not take it", title),
            provider.spec == &kTensorRt ? "add `--provider cuda` after it" : ""};
  }
  const std::string types =
      node.types.empty() ? "" : fmt::format(" on {}", fmt::join(node.types, " and "));
  if (contains(log, fmt::format("kernel not found in registries for Op type: {} ", node.op))) {
    return {fmt::format("{} has no kernel for this operator{}, at this opset", title, types),
            "a newer runtime may have one; or export the model with another opset"};
  }
  return {fmt::format("{} does not support this operator{}, or not with these attributes", title,
                      types),
          {}};
}

}  // namespace ortune
