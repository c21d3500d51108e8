#include "kernels/relative_scores.h"

#include <algorithm>
#include <array>

#include "kernels/call.h"

namespace ortune::kernels {
namespace {

/// Each query needs one distance that its neighbour does not, so a larger block wastes products.
constexpr std::size_t kDistanceBlock = 48;

/// Packs the rows as the columns of a GEMM's weights. The last one fills the last panel.
void pack_distances(Rows from, std::size_t count, const PanelLayout& layout, float* to) {
  constexpr std::size_t kTogether = 4;  // The compiler transposes such squares in registers.
  for (std::size_t first = 0; first < layout.stored(count); first += kTogether) {
    std::array<const float*, kTogether> rows{};
    for (std::size_t i = 0; i < kTogether; ++i) {
      rows[i] = from.data + (std::min(first + i, count - 1) * from.stride);
    }
    float* cell = to + layout.cell(0, first);
    for (std::size_t step = 0; step < layout.steps; ++step, cell += layout.width) {
      const std::array values{rows[0][step], rows[1][step], rows[2][step], rows[3][step]};
      std::ranges::copy(values, cell);
    }
  }
}

void shift_queries(const Head& work, const float* bias, float scale, float* to) {
  for (std::size_t query = work.first_query; query < work.end_query; ++query) {
    const float* from = work.queries.data + (query * work.queries.stride);
    to = std::transform(from, from + work.width, bias, to,
                        [scale](float value, float added) { return (value + added) * scale; });
  }
}

}  // namespace

Head with_distances(const Head& work, const Distances& distances, const KernelSet& kernels) {
  const std::size_t count = work.end_query - work.first_query;
  const std::size_t keys = work.key_count;
  const PanelLayout layout{kernels.panel, work.width};
  const std::size_t used = count + keys - 1;
  const std::size_t widest = layout.stored(keys + kDistanceBlock) + layout.width;
  const std::size_t packed_size = layout.stored(used) * work.width;
  float* const packed =
      scratch_floats(packed_size + ((kDistanceBlock + 1) * widest) +
                         (kDistanceBlock * layout.width) + (count * (work.width + keys)),
                     Scratch::inputs);
  float* const zeros = packed + packed_size;
  float* const products = zeros + widest;
  float* const scratch = products + (kDistanceBlock * widest);
  float* const queries = scratch + (kDistanceBlock * layout.width);
  float* const scores = queries + (count * work.width);

  const auto [positions, stride] = distances.positions;
  pack_distances({positions + ((keys - work.end_query) * stride), stride}, used, layout, packed);
  std::fill_n(zeros, widest, 0.0F);
  shift_queries(work, distances.position_bias, work.scale, queries);
  for (std::size_t first = 0; first < count; first += kDistanceBlock) {
    const std::size_t end = std::min(count, first + kDistanceBlock);
    const std::size_t column = (count - end) / layout.width * layout.width;
    kernels.multiply_float32({.rows = end - first,
                              .outputs = layout.stored(used - first - column),
                              .layout = layout,
                              .input = queries + (first * work.width),
                              .input_stride = work.width,
                              .weights = packed + layout.cell(0, column),
                              .bias = zeros,
                              .out = products,
                              .out_stride = widest,
                              .scratch = scratch});
    for (std::size_t row = first; row < end; ++row) {
      const float* own = products + ((row - first) * widest) + (count - 1 - row - column);
      const float* mask = work.bias.data == nullptr
                              ? zeros
                              : work.bias.data + ((work.first_query + row) * work.bias.stride);
      std::transform(own, own + keys, mask, scores + (row * keys), std::plus{});
    }
  }
  shift_queries(work, distances.content_bias, 1, queries);

  Head plain = work;
  plain.first_query = 0;
  plain.end_query = count;
  plain.queries = {queries, work.width};
  plain.bias = {scores, keys};
  plain.out += work.first_query * work.out_stride;
  return plain;
}

}  // namespace ortune::kernels
