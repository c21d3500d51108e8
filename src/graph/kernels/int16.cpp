// The `int16` rewrite: Dense nodes become Dense16.

#include <algorithm>
#include <cmath>

#include "base/panels.h"
#include "graph/kernels/kernels.h"
#include "graph/precision/linear.h"

namespace ortune {
namespace {

struct Int16Weights {
  Tensor levels;
  std::vector<float> factors;  ///< For each input.
  std::vector<float> scales;   ///< For each stored column.
};

/// Calls `visit(input, column, weight)` for each packed float32 weight.
template <class Visit>
void for_each_weight(std::span<const float> weights, const PanelLayout& layout, Visit visit) {
  for (std::size_t first = 0; first * layout.steps < weights.size(); first += layout.width) {
    for (std::size_t input = 0; input < layout.steps; ++input) {
      const float* row = &weights[layout.cell(input, first)];
      for (std::size_t j = 0; j < layout.width; ++j) visit(input, first + j, row[j]);
    }
  }
}

/// Each input's weights get the same norm, and the input is scaled to make up for it. An outlier
/// with small weights then costs the other inputs no levels. Nothing if a weight is not finite.
std::optional<Int16Weights> quantise_to_int16(std::span<const float> weights,
                                              const PanelLayout& layout) {
  const std::size_t columns = weights.size() / layout.steps;
  const PanelLayout halved{layout.width, round_up(layout.steps, 2) / 2};
  Int16Weights result{
      Tensor(DataType::int16, {static_cast<std::int64_t>(2 * halved.steps * columns)})};
  std::vector<double> inverses(layout.steps);
  for_each_weight(weights, layout, [&](std::size_t input, std::size_t, double weight) {
    inverses[input] += weight * weight;
  });
  for (double& each : inverses) {
    const float norm = result.factors.emplace_back(std::sqrt(each));
    if (!std::isfinite(norm)) return std::nullopt;
    each = norm > 0 ? 1 / double{norm} : 0;
  }
  std::vector<double> squares(columns);
  std::vector<double> largest(columns);
  for_each_weight(weights, layout, [&](std::size_t input, std::size_t column, double weight) {
    weight *= inverses[input];
    squares[column] += weight * weight;
    largest[column] = std::max(largest[column], std::abs(weight));
  });
  for (std::size_t column = 0; column < columns; ++column) {
    const auto scale = static_cast<float>(
        std::max(std::sqrt(squares[column]) / kInt16Norm, largest[column] / INT16_MAX));
    result.scales.push_back(std::isnormal(scale) ? scale : 1);
  }
  const auto levels = result.levels.mutable_data<std::int16_t>();
  for_each_weight(weights, layout, [&](std::size_t input, std::size_t column, double weight) {
    const double level = weight * inverses[input] / result.scales[column];
    levels[halved.place<std::int16_t>(input, column)] =
        static_cast<std::int16_t>(level + std::copysign(0.5, level));
  });
  return result;
}

/// The operands that stand for a Dense node's weights; none if it is to stay as it is.
Operands int16_operands(Editor& editor, const Node& dense) {
  const auto weights = editor.constant(dense.input("weights"), DataType::float32);
  const auto bias = editor.constant(dense.input("bias"), DataType::float32);
  const auto panel = static_cast<std::size_t>(dense.integer("panel", 0));
  if (!weights || !bias || panel == 0 || bias->size() == 0 || bias->size() % panel != 0 ||
      weights->size() % bias->size() != 0) {
    return {};
  }
  const std::size_t inputs = weights->size() / bias->size();
  if (inputs * dense.integer("columns", 0) < kLeastWeights || inputs > kMostDepth) return {};
  const auto quantised = quantise_to_int16(weights->data<float>(), {panel, inputs});
  if (!quantised) return {};
  const NodeBuilder make{editor, dense.output()};
  return {{"weights", make.constant(quantised->levels)},
          {"input_factors", make.constant(tensor_of(quantised->factors))},
          {"weight_scales", make.constant(tensor_of(quantised->scales))}};
}

}  // namespace

void use_int16(Document& document) {
  edit_main(document, [](Editor& editor) {
    std::map<std::string, Operands> made;  // Layers that share their weights go on doing so.
    for (Node* node : editor.nodes()) {
      if (!node->is(fused::kDense.name, kKernelDomain)) continue;
      const auto [known, is_new] = made.try_emplace(node->input("weights"));
      if (is_new) known->second = int16_operands(editor, *node);
      Operands inputs = known->second;
      if (inputs.empty()) continue;
      for (const fused::Operand& each : fused::kDense.inputs) {
        inputs.try_emplace(each.name, node->input(each.name));
      }
      Node changed = *node;
      changed.op = fused::kDense16.name;
      changed.inputs.clear();
      for (const fused::Operand& each : fused::kDense16.inputs) {
        changed.inputs.push_back(inputs.at(each.name));
      }
      editor.replace(*node, std::move(changed));
    }
  });
}

}  // namespace ortune
