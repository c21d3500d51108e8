#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "kernels/kernels.h"

namespace ortune::kernels {
namespace {

float quantise_plainly(const float* token, std::size_t width, const Quantisation& how,
                       std::uint8_t* out) {
  const auto at = [&](std::size_t i) {
    return how.smoothing == nullptr ? token[i] : token[i] * how.smoothing[i];
  };
  std::fill_n(out, round_up(width, kDepthStep), 0);
  float scale = kLeastScale;
  for (std::size_t i = 0; i < width; ++i) {
    if (!std::isfinite(at(i))) return NAN;
    const int steps = at(i) < 0 ? -how.zero_point : how.top - how.zero_point;
    scale = std::max(scale, at(i) / static_cast<float>(steps));
  }
  for (std::size_t i = 0; i < width; ++i) {
    out[i] = static_cast<std::uint8_t>(std::lrint(at(i) / scale) + how.zero_point);
  }
  return scale;
}

void normalise_plainly(const Normalisation& work) {
  const auto width = static_cast<double>(work.width);
  double mean = 0;
  for (std::size_t i = 0; i < work.width; ++i) {
    work.sum[i] = work.input[i] + (work.bias == nullptr ? 0 : work.bias[i]) +
                  (work.residual == nullptr ? 0 : work.residual[i]);
    mean += work.sum[i] / width;
  }
  double variance = work.epsilon;
  for (std::size_t i = 0; i < work.width; ++i) variance += std::pow(work.sum[i] - mean, 2) / width;
  for (std::size_t i = 0; i < work.width; ++i) {
    work.out[i] = static_cast<float>(((work.sum[i] - mean) / std::sqrt(variance) * work.gain[i]) +
                                     work.shift[i]);
  }
}

void multiply_plainly(const Product& work) {
  for (std::size_t row = 0; row < work.rows; ++row) {
    for (std::size_t column = 0; column < work.columns; ++column) {
      double value = 0;
      for (std::size_t i = 0; i < work.depth; ++i) {
        value += (work.input[(row * work.depth) + i] - work.zero_point) *
                 work.weights[panel_offset(i, column, work.depth)];
      }
      value = (value * work.row_scales[row] * work.column_scales[column]) + work.bias[column];
      if (work.gelu) value *= std::erfc(-value / std::numbers::sqrt2) / 2;
      work.out[(row * work.out_stride) + column] = static_cast<float>(value);
    }
  }
}

float element(const Rows& rows, std::size_t row, std::size_t column) {
  return rows.data == nullptr ? 0 : rows.data[(row * rows.stride) + column];
}

void attend_plainly(const Head& work) {
  std::vector<double> weights(work.key_count);
  for (std::size_t query = 0; query < work.query_count; ++query) {
    for (std::size_t key = 0; key < work.key_count; ++key) {
      double score = 0;
      for (std::size_t i = 0; i < work.width; ++i) {
        score += double{element(work.queries, query, i) + element({work.query_bias}, 0, i)} *
                 element(work.keys, key, i);
      }
      weights[key] = static_cast<float>((score * work.scale) + element(work.mask, query, key));
    }
    const double largest = std::ranges::max(weights);
    double total = 0;
    for (double& weight : weights) total += weight = std::exp(weight - largest);
    for (std::size_t i = 0; i < work.width; ++i) {
      double mixed = 0;
      for (std::size_t key = 0; key < work.key_count; ++key) {
        mixed += weights[key] * element(work.values, key, i);
      }
      work.out[(query * work.out_stride) + i] = static_cast<float>(mixed / total);
    }
  }
}

}  // namespace

const KernelSet kReference{"reference", quantise_plainly, normalise_plainly, multiply_plainly,
                           attend_plainly};

}  // namespace ortune::kernels
