#include "engine/model_versions.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/version_number.h"

namespace ortune {
namespace {

/// The newest IR version and opsets that a release loads. A row applies until the next one.
struct VersionLimits {
  std::string_view release;
  std::int64_t ir_version;
  std::int64_t opset;
  std::int64_t ml_opset;
};

// Found by loading models in each release.
constexpr auto kVersionLimits = std::to_array<VersionLimits>({
    {"1.20", 10, 21, 5},
    {"1.21", 10, 22, 5},
    {"1.23", 11, 23, 5},
    {"1.24", 13, 25, 5},
    {"1.25", 13, 26, 5},
    {"1.32", 14, 28, 5},
});
constexpr std::string_view kFirstUnknown = "1.33";

/// Describes the first limit that the graph exceeds; empty if there is none.
std::string excess(const GraphInfo& graph, const VersionLimits& limits) {
  if (graph.ir_version > limits.ir_version) {
    return fmt::format("IR version {}, and this release reads up to {}", graph.ir_version,
                       limits.ir_version);
  }
  for (const auto& [domain, most] :
       {std::pair{"ai.onnx", limits.opset}, std::pair{"ai.onnx.ml", limits.ml_opset}}) {
    const auto found = graph.opsets.find(domain);
    if (found != graph.opsets.end() && found->second > most) {
      return fmt::format("opset {} of {}, and this release reads up to {}", found->second, domain,
                         most);
    }
  }
  return {};
}

}  // namespace

std::optional<Finding> too_new(const GraphInfo& graph, std::string_view version) {
  const VersionLimits* here = nullptr;
  for (const VersionLimits& each : kVersionLimits) {
    if (!is_older(version, each.release)) here = &each;
  }
  if (here == nullptr || !is_older(version, kFirstUnknown)) return std::nullopt;
  const std::string over = excess(graph, *here);
  if (over.empty()) return std::nullopt;
  const auto* first = std::ranges::find_if(
      kVersionLimits, [&](const VersionLimits& each) { return excess(graph, each).empty(); });
  return Finding{
      fmt::format("the model has {}", over),
      first != kVersionLimits.end()
          ? fmt::format(
                "ONNX Runtime {0} is the first that takes it; for the CPU, pass `--runtime {0}`",
                first->release)
          : fmt::format("no release up to {} takes it: export it with IR version {} and opset {} "
                        "or lower, or upgrade ortune",
                        kVersionLimits.back().release, kVersionLimits.back().ir_version,
                        kVersionLimits.back().opset)};
}

}  // namespace ortune
