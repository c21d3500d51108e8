#include "graph/precision/sensitivity.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <set>

#include "graph/precision/convolution.h"

namespace ortune {
namespace {

double inverse_variance(const Activations& seen) {
  double total = 0;
  for (std::size_t i = 0; i < seen.channels.size(); ++i) total += seen.variance(i);
  return total > 0 ? 1 / total : 0;
}

void carry_through(const Convolution& layer, const std::vector<double>& result,
                   std::vector<double>& input) {
  for (std::size_t filter = 0; filter < layer.filters; ++filter) {
    const float* window = layer.filter(filter).data();
    double* target = &input[layer.first_input(filter)];
    for (std::size_t channel = 0; channel < layer.depth; ++channel, window += layer.taps) {
      target[channel] +=
          result[filter] * std::inner_product(window, window + layer.taps, window, 0.F);
    }
  }
}

}  // namespace

double passed_share(const IntegerNode& node, const Activations& result, std::size_t channel) {
  constexpr double kLeast = 0.01;  // A channel that was silent in calibration need not stay so.
  if (node.activation == nullptr) return 1;
  return kLeast + (result.channels[channel].positives / result.count);
}

std::map<std::string, std::vector<double>> estimate_sensitivity(
    const Editor& editor, const std::vector<IntegerNode>& nodes, const Observed& observed) {
  std::set<const Node*> integers;
  for (const IntegerNode& each : nodes) integers.insert(each.node);
  std::map<std::string, std::vector<double>> sensitivity;
  for (const auto& [name, seen] : observed) {
    const bool leaves = editor.is_output(name) ||
                        std::ranges::any_of(editor.consumers(name), [&](const Node* user) {
                          return !integers.contains(user);
                        });
    sensitivity[name].assign(seen.channels.size(), leaves ? inverse_variance(seen) : 0);
  }
  for (const IntegerNode& each : std::views::reverse(nodes)) {
    std::vector<double> result = sensitivity[each.result()];
    for (std::size_t i = 0; i < result.size(); ++i) {
      result[i] *= passed_share(each, observed.at(each.result()), i);
    }
    if (const auto layer = Convolution::of(editor, *each.node)) {
      carry_through(*layer, result, sensitivity[each.inputs[0]]);
      continue;
    }
    // Inputs that are joined along the channels follow each other; all others start over.
    for (std::size_t at = 0; const std::string& name : each.inputs) {
      for (double& channel : sensitivity[name]) channel += result[at++ % result.size()];
    }
  }
  return sensitivity;
}

}  // namespace ortune
