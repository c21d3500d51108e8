#include "workflows/placement.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <set>
#include <utility>

#include "base/strings.h"
#include "workflows/cpu_reasons.h"

namespace ortune {
namespace {

bool is_copy(const NodeRun& node) { return node.op.starts_with("Memcpy"); }

bool is_compiled(const NodeRun& node) {
  return std::ranges::any_of(all_providers(), [&](const ProviderSpec* spec) {
    return spec->name == node.provider && spec->compiles;
  });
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
  // A device works on after its nodes have returned, and the call then waits for it.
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
