#include <algorithm>
#include <cmath>
#include <vector>

#include "base/hadamard.h"
#include "kernels/reference_maps.h"

namespace ortune::kernels {
namespace {

float quantise_plainly(const float* token, std::size_t width, const Quantisation& how,
                       std::uint8_t* out, float* scratch) {
  const std::span values(scratch, width);
  for (std::size_t i = 0; i < width; ++i) {
    values[i] = (token[i] * (how.smoothing == nullptr ? 1 : how.smoothing[i])) +
                (how.offset == nullptr ? 0 : how.offset[i]);
  }
  hadamard(values, how.rotation);
  std::fill_n(out, round_up(width, kDepthStep), 0);
  float scale = kLeastScale;
  for (const float value : values) {
    if (!std::isfinite(value)) return NAN;
    const int steps = value < 0 ? -how.zero_point : how.top - how.zero_point;
    scale = std::max(scale, value / static_cast<float>(steps));
  }
  for (std::size_t i = 0; i < width; ++i) {
    out[i] = static_cast<std::uint8_t>(std::lrint(values[i] / scale) + how.zero_point);
  }
  return scale;
}

float quantise_int16_plainly(const float* token, std::size_t width, const float* factors,
                             std::int16_t* out) {
  std::vector<std::int16_t> levels(round_up(width, 2));
  double squares = 0;
  double scale = kLeastScale;
  for (std::size_t i = 0; i < width; ++i) {
    const double value = token[i] * factors[i];
    squares += value * value;
    scale = std::max(scale, std::abs(value) / INT16_MAX);
  }
  scale = std::isfinite(squares) ? std::max(scale, std::sqrt(squares) / kInt16Norm) : NAN;
  for (std::size_t i = 0; i < width && !std::isnan(scale); ++i) {
    levels[i] = static_cast<std::int16_t>(std::lrint(token[i] * factors[i] / scale));
  }
  std::ranges::copy(levels, out);
  return static_cast<float>(scale);
}

void normalise_plainly(const Normalisation& work) {
  const auto width = static_cast<double>(work.width);
  double mean = 0;
  for (std::size_t i = 0; i < work.width; ++i) {
    work.sum[i] = work.input[i] + (work.bias == nullptr ? 0 : work.bias[i]) +
                  (work.residual == nullptr ? 0 : work.residual[i]);
    if (!work.rms) mean += work.sum[i] / width;
  }
  double variance = work.epsilon;
  for (std::size_t i = 0; i < work.width; ++i) variance += std::pow(work.sum[i] - mean, 2) / width;
  for (std::size_t i = 0; i < work.width; ++i) {
    work.out[i] = static_cast<float>(((work.sum[i] - mean) / std::sqrt(variance) * work.gain[i]) +
                                     (work.shift == nullptr ? 0 : work.shift[i]));
  }
}

template <class Input, class Weight>
double integer_product(const Product& work, std::size_t row, std::size_t column) {
  const std::size_t depth = 4 / sizeof(Weight) * work.layout.steps;
  const auto* input =
      static_cast<const Input*>(work.input) + (row * work.input_stride * 4 / sizeof(Input));
  const auto* weights = static_cast<const Weight*>(work.weights);
  double sum = 0;
  for (std::size_t i = 0; i < depth; ++i) {
    sum += (input[i] - work.zero_point) * weights[work.layout.place<Weight>(i, column)];
  }
  return sum * work.row_scales[row] * work.column_scales[column];
}

double float32_product(const Product& work, std::size_t row, std::size_t column) {
  const auto* input = static_cast<const float*>(work.input) + (row * work.input_stride);
  const auto* weights = static_cast<const float*>(work.weights);
  double sum = 0;
  for (std::size_t i = 0; i < work.layout.steps; ++i) {
    sum += double{input[i]} * weights[work.layout.cell(i, column)];
  }
  return sum;
}

template <auto product>
void multiply_plainly(const Product& work) {
  for (std::size_t row = 0; row < work.rows; ++row) {
    const auto biased = [&](std::size_t at) { return product(work, row, at) + work.bias[at]; };
    for (std::size_t output = 0; output < work.outputs; ++output) {
      const std::size_t column = work.layout.column_of(output);
      double value = plainly::finished(work.epilogue, biased(column), row, output);
      if (work.layout.gated) value *= biased(column + (work.layout.width / 2));
      work.out[(row * work.out_stride) + output] = static_cast<float>(value);
    }
  }
}

float element(const Rows& rows, std::size_t row, std::size_t column) {
  return rows.data == nullptr ? 0 : rows.data[(row * rows.stride) + column];
}

/// A query or a key, normalised and rotated.
std::vector<float> prepared(const Head& work, const Rows& rows, std::size_t position,
                            const float* gain) {
  const float* from = rows.data + (position * rows.stride);
  std::vector<float> unit(from, from + work.width);
  if (gain != nullptr) {
    normalise_plainly({.width = work.width,
                       .input = from,
                       .gain = gain,
                       .epsilon = work.epsilon,
                       .rms = true,
                       .sum = unit.data(),
                       .out = unit.data()});
  }
  const Rotary& rotary = work.rotary;
  std::vector<float> result = unit;
  for (std::size_t i = 0; i < rotary.width; ++i) {
    const std::size_t other = rotary.interleaved ? i ^ 1U : (i + (rotary.width / 2)) % rotary.width;
    result[i] = (unit[i] * element(rotary.cosines, position, i)) +
                ((other > i ? -unit[other] : unit[other]) * element(rotary.sines, position, i));
  }
  return result;
}

void attend_plainly(const Head& work) {
  std::vector<std::vector<float>> keys(work.key_count);
  for (std::size_t i = 0; i < keys.size(); ++i) {
    keys[i] = prepared(work, work.keys, i, work.key_gain);
  }
  for (std::size_t query = work.first_query; query < work.end_query; ++query) {
    const std::vector<float> own = prepared(work, work.queries, query, work.query_gain);
    const std::size_t first = work.first_key(query);
    std::vector<double> weights;
    for (std::size_t key = first; key < work.end_key(query + 1); ++key) {
      double score = 0;
      for (std::size_t i = 0; i < work.width; ++i) score += double{own[i]} * keys[key][i];
      const auto distance = static_cast<double>(std::max(query, key) - std::min(query, key));
      weights.push_back(static_cast<float>((score * work.scale) + element(work.bias, query, key) -
                                           (work.slope * distance)));
    }
    const double largest = std::ranges::max(weights);
    double total = 0;
    for (double& weight : weights) total += weight = std::exp(weight - largest);
    for (std::size_t i = 0; i < work.width; ++i) {
      double mixed = 0;
      for (std::size_t key = 0; key < weights.size(); ++key) {
        mixed += weights[key] * element(work.values, first + key, i);
      }
      work.out[(query * work.out_stride) + i] = static_cast<float>(mixed / total);
    }
  }
}

}  // namespace

const KernelSet kReference{
    .name = "reference",
    .panel = 16,
    .int8_rows = 1,
    .float32_rows = 1,
    .saturates = false,
    .int16_pays = false,
    .quantise = quantise_plainly,
    .quantise_int16 = quantise_int16_plainly,
    .normalise = normalise_plainly,
    .multiply_int8 = multiply_plainly<integer_product<std::uint8_t, std::int8_t>>,
    .multiply_int16 = multiply_plainly<integer_product<std::int16_t, std::int16_t>>,
    .multiply_float32 = multiply_plainly<float32_product>,
    .attend = attend_plainly,
    .gather_floats = plainly::gather,
    .gather_bytes = plainly::gather,
    .convolve_tiles = plainly::convolve_tiles,
    .slide = plainly::slide,
    .combine = plainly::combine,
    .add_up = plainly::add_up,
    .scale_of = plainly::scale_of,
    .quantise_pixels = plainly::quantise};

}  // namespace ortune::kernels
