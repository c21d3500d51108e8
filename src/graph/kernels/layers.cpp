#include "graph/kernels/layers.h"

#include <algorithm>

namespace ortune {
namespace {

/// A part's columns, with where each is stored.
struct Placed {
  const AffineLayer& layer;
  std::size_t first;
  std::vector<std::size_t> columns;
  std::vector<std::size_t> cells;  ///< Of their first steps.

  template <class T>
  [[nodiscard]] const T* row(std::size_t input) const {
    return &layer.weights.data<T>()[(input * layer.scales.size()) + first];
  }
};

void place_floats(const Placed& part, const PanelLayout& layout, const Tensor& weights) {
  const float* scales = &part.layer.scales[part.first];
  for (std::size_t input = 0; input < layout.steps; ++input) {
    const auto* from = part.row<float>(input);
    float* to = &weights.mutable_data<float>()[input * layout.width];
    for (std::size_t j = 0; j < part.cells.size(); ++j) to[part.cells[j]] = from[j] * scales[j];
  }
}

void place_bytes(const Placed& part, const PanelLayout& layout, PackedLayer& packed) {
  const auto inputs = static_cast<std::size_t>(part.layer.weights.shape()[0]);
  for (std::size_t input = 0; input < inputs; ++input) {
    const auto* from = part.row<std::int8_t>(input);
    std::int8_t* to =
        &packed.weights.mutable_data<std::int8_t>()[layout.place<std::int8_t>(input, 0)];
    for (std::size_t j = 0; j < part.cells.size(); ++j) {
      to[4 * part.cells[j]] = from[j];
      packed.sums[part.columns[j]] += from[j];
    }
  }
}

/// How many products always fit a sum of 16 bits.
std::int64_t terms_that_fit(std::span<const std::int8_t> weights, std::size_t panel, int top) {
  const auto fits = [room = weight_sum_limit(top)](std::span<const int> terms) {
    int above = 0;
    int below = 0;
    for (const int weight : terms) (weight > 0 ? above : below) += weight;
    return above <= room && -below <= room;
  };
  std::int64_t most = 4;
  const std::size_t step = 4 * panel;
  for (std::size_t first = 0; first < weights.size(); first += 2 * step) {
    for (std::size_t at = first; at < first + step; at += 2) {
      const std::array<int, 4> terms{weights[at], weights[at + 1], weights[at + step],
                                     weights[at + step + 1]};
      if (fits(terms)) continue;
      if (!fits(std::span(terms).first(2)) || !fits(std::span(terms).last(2))) return 1;
      most = 2;
    }
  }
  return most;
}

}  // namespace

PackedLayer pack_layer(std::span<const LayerPart> parts, std::size_t outputs, std::size_t panel) {
  const auto& int8 = parts[0].layer->int8;
  const auto inputs = static_cast<std::size_t>(parts[0].layer->weights.shape()[0]);
  const PanelLayout layout{panel, int8 ? round_up(inputs, kDepthStep) / 4 : inputs,
                           parts.size() == 2};
  const std::size_t stored = layout.stored(outputs);
  const auto cells = static_cast<std::int64_t>(stored * layout.steps);
  PackedLayer packed{
      int8 ? Tensor(DataType::int8, {4 * cells}) : Tensor(DataType::float32, {cells}),
      std::vector<float>(stored), std::vector<float>(stored), std::vector<std::int32_t>(stored)};
  for (std::size_t i = 0; i < parts.size(); ++i) {
    Placed part{*parts[i].layer, parts[i].first};
    for (std::size_t j = 0; j < outputs; ++j) {
      const std::size_t column = part.columns.emplace_back(layout.column_of(j) + (i * panel / 2));
      part.cells.push_back(layout.cell(0, column));
      packed.bias[column] = part.layer.bias[part.first + j];
      packed.scales[column] = part.layer.scales[part.first + j];
    }
    if (int8) {
      place_bytes(part, layout, packed);
    } else {
      place_floats(part, layout, packed.weights);
    }
  }
  if (int8) packed.terms = terms_that_fit(packed.weights.data<std::int8_t>(), panel, int8->top);
  return packed;
}

}  // namespace ortune
