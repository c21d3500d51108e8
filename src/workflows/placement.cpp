#include "workflows/placement.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <set>
#include <utility>

#include "base/strings.h"
#include "graph/ops/operator.h"
#include "ortune/doctor.h"

namespace ortune {
namespace {

bool is_copy(const NodeRun& node) { return node.op.starts_with("Memcpy"); }

bool is_compiled(const NodeRun& node) {
  return std::ranges::any_of(all_providers(), [&](const ProviderSpec* spec) {
    return spec->name == node.provider && spec->compiles;
  });
}

/// Providers that compile for one shape leave out what depends on a dynamic one.
bool wants_fixed_shapes(const ProviderChoice& provider, const NodeRun& node, std::string_view log) {
  if (provider.spec == &kQnn || provider.spec == &kNnapi ||
      provider.value_of(Role::static_shapes) == "true") {
    return true;
  }
  return provider.spec == &kCoreMl &&
         (node.op == "Reshape" || contains(log, "has a dynamic shape"));
}

/// Why none of the providers took a node, from ONNX Runtime's log and what is known of them.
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

void add_to(std::vector<NodeGroup>& groups, const NodeRun& node, const Finding& why = {}) {
  const std::string op = is_compiled(node) && !is_copy(node) ? "(compiled)" : node.op;
  auto group = std::ranges::find_if(groups, [&](const NodeGroup& each) {
    return each.op == op && each.provider == node.provider && each.reason == why.problem;
  });
  if (group == groups.end()) {
    group = groups.insert(
        group, {.op = op, .provider = node.provider, .reason = why.problem, .remedy = why.remedy});
  }
  // A node inside a loop runs many times.
  if (std::ranges::count(group->nodes, node.name) == 0) group->nodes.push_back(node.name);
  group->seconds += node.seconds;
  group->bytes += node.bytes;
}

ProviderShare& share_for(Placement& placement, std::string_view provider) {
  const auto found = std::ranges::find(placement.providers, provider, &ProviderShare::provider);
  return found != placement.providers.end()
             ? *found
             : placement.providers.emplace_back(ProviderShare{std::string(provider)});
}

/// Lines such as `Operation: ios17.conv, Device Usage: <MLGPUComputeDevice: 0x1>, Estimated Cost:
/// 0.04`.
std::map<std::string, double> read_compute_plan(std::string_view log) {
  constexpr std::string_view kDevice = "Device Usage: ";
  constexpr std::string_view kCost = "Estimated Cost: ";
  std::map<std::string, double> costs;
  double total = 0;
  for (std::size_t at = log.find(kDevice); at != std::string_view::npos;
       at = log.find(kDevice, at + 1)) {
    const std::size_t end = log.find(kCost, at);
    if (end == std::string_view::npos) break;
    const std::string_view device = log.substr(at, end - at);
    const double cost =
        std::strtod(std::string(log.substr(end + kCost.size(), 16)).c_str(), nullptr);
    const char* other = contains(device, "GPU") ? "gpu" : "cpu";
    costs[contains(device, "NeuralEngine") ? "neural_engine" : other] += cost;
    total += cost;
  }
  for (auto& [device, cost] : costs) cost = total > 0 ? cost / total : 0;
  return costs;
}

void count_nodes(const Observation& seen, Placement& placement) {
  for (const NodeGroup& group : placement.operators) {
    share_for(placement, group.provider).nodes += group.nodes.size();
  }
  for (const NodeGroup& group : placement.shape_arithmetic) {
    share_for(placement, group.provider).nodes += group.nodes.size();
  }
  std::string_view last;
  std::set<std::string_view> counted;
  for (const NodeRun& node : seen.call.nodes) {
    const bool aside =
        is_copy(node) || (node.shape_sized && placement.providers.size() > 1 && !is_compiled(node));
    if (aside || !counted.insert(node.name).second) continue;
    ProviderShare& share = share_for(placement, node.provider);
    if (std::exchange(last, node.provider) != node.provider || is_compiled(node)) {
      ++share.partitions;
    }
    if (is_compiled(node) && seen.assigned.contains(node.provider)) {
      share.compiled_from = seen.assigned.at(node.provider);
    }
  }
}

}  // namespace

double Placement::share_of(std::string_view provider) const {
  auto found = std::ranges::find(providers, provider, &ProviderShare::provider);
  if (found == providers.end()) {
    const ProviderSpec& spec = find_provider(provider.substr(0, provider.find(':')));
    found = std::ranges::find_if(providers, [&](const ProviderShare& each) {
      return &spec == &kPlugin ? each.provider != kCpu.name : each.provider == spec.name;
    });
  }
  return found == providers.end() ? 0 : found->share;
}

Placement make_placement(const Observation& seen, const Providers& providers,
                         const std::vector<std::string>& open_dimensions) {
  Placement placement{.compute_plan = read_compute_plan(seen.log)};
  for (const ProviderChoice& provider : providers) {
    if (provider.spec != &kPlugin) share_for(placement, provider.spec->name);
  }
  double in_nodes = 0;
  double in_gaps = 0;
  std::string device(kCpu.name);
  for (const NodeRun& node : seen.call.nodes) {
    share_for(placement, node.provider).seconds += node.seconds + node.gap;
    in_nodes += node.seconds;
    in_gaps += node.gap;
    const bool left = node.provider == kCpu.name && !is_cpu_only(providers);
    if (device == kCpu.name) device = node.provider;
    if (is_copy(node)) {
      add_to(placement.copies, node);
    } else if (left && node.shape_sized) {
      add_to(placement.shape_arithmetic, node);
    } else {
      add_to(placement.operators, node);
      if (left) {
        add_to(placement.left_on_cpu, node, why_on_cpu(node, providers, open_dimensions, seen.log));
      }
    }
  }
  // A device runs its nodes asynchronously, and the call waits for it at the end.
  placement.seconds = std::max(seen.call.seconds, in_nodes + in_gaps);
  placement.unattributed_seconds = placement.seconds - in_nodes;
  share_for(placement, device).seconds += placement.unattributed_seconds - in_gaps;
  count_nodes(seen, placement);

  const auto share = [&](double seconds) {
    return placement.seconds > 0 ? seconds / placement.seconds : 0;
  };
  for (ProviderShare& each : placement.providers) each.share = share(each.seconds);
  for (auto* groups : {&placement.operators, &placement.copies, &placement.left_on_cpu,
                       &placement.shape_arithmetic}) {
    for (NodeGroup& group : *groups) group.share = share(group.seconds);
    std::ranges::stable_sort(*groups, std::greater{}, &NodeGroup::seconds);
  }
  return placement;
}

}  // namespace ortune
