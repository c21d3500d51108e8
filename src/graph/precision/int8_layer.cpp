#include "graph/precision/int8_layer.h"

#include <algorithm>
#include <cmath>

#include "base/base64.h"
#include "base/hadamard.h"
#include "base/panels.h"

namespace ortune {
namespace {

constexpr float kLargestStep = 127;

/// Calls `visit(output, weights, inputs)` for each four smoothed weights that share a sum. Those
/// past the last input are 0.
template <class Visit>
void for_each_sum(const Tensor& matrix, const std::vector<float>& smoothing, Visit visit) {
  const auto weights = matrix.data<float>();
  const auto depth = static_cast<std::size_t>(matrix.shape()[0]);
  const auto width = static_cast<std::size_t>(matrix.shape()[1]);
  for (std::size_t sum = 0; input_of_term(sum, 0) < depth; ++sum) {
    std::array<std::size_t, 4> inputs{};
    std::array<float, 4> factors{};
    std::array<const float*, 4> rows{};
    for (std::size_t term = 0; term < inputs.size(); ++term) {
      const std::size_t input = inputs[term] = input_of_term(sum, term);
      rows[term] = &weights[std::min(input, depth - 1) * width];
      if (input < depth) factors[term] = smoothing.empty() ? 1 : smoothing[input];
    }
    for (std::size_t j = 0; j < width; ++j) {
      visit(j,
            std::array{rows[0][j] * factors[0], rows[1][j] * factors[1], rows[2][j] * factors[2],
                       rows[3][j] * factors[3]},
            inputs);
    }
  }
}

/// The sum of the positive or of the negative weights, whichever has the larger magnitude.
float one_sided(const std::array<float, 4>& x) {
  return (std::abs(x[0]) + std::abs(x[1]) + std::abs(x[2]) + std::abs(x[3]) +
          std::abs(x[0] + x[1] + x[2] + x[3])) /
         2;
}

}  // namespace

Int8Layer Int8Layer::parse(const Json& json, std::size_t inputs, std::size_t outputs) {
  Int8Layer layer{json.at("activation_top"), json.at("zero_point"), json.at("narrow")};
  if (const auto text = optional_member<std::string>(json, "smoothing")) {
    layer.smoothing = unpack_floats(*text, inputs);
  }
  if (const auto text = optional_member<std::string>(json, "correction")) {
    layer.correction = unpack_floats(*text, outputs);
  }
  if (const auto text = optional_member<std::string>(json, "centre")) {
    layer.centre = unpack_floats(*text, inputs);
  }
  layer.rotation = optional_member<std::int64_t>(json, "rotation").value_or(0);
  if ((layer.rotation != 0 && !is_rotation(layer.rotation, inputs)) || layer.zero_point < 1 ||
      layer.zero_point >= layer.activation_top || layer.activation_top > 255 ||
      std::ranges::any_of(layer.smoothing, [](float factor) { return factor <= 0; })) {
    reject_json("a layer's quantisation parameters are out of range");
  }
  return layer;
}

Json Int8Layer::to_json() const {
  Json json{{"activation_top", activation_top}, {"zero_point", zero_point}, {"narrow", narrow}};
  if (!smoothing.empty()) json["smoothing"] = pack_floats(smoothing);
  if (!correction.empty()) json["correction"] = pack_floats(correction);
  if (!centre.empty()) json["centre"] = pack_floats(centre);
  if (rotation != 0) json["rotation"] = rotation;
  return json;
}

WeightSizes::WeightSizes(const Tensor& matrix, const std::vector<float>& smoothing)
    : largest_(static_cast<std::size_t>(matrix.shape()[1])), largest_sum_(largest_.size()) {
  for_each_sum(matrix, smoothing, [&](std::size_t j, const auto& weights, const auto& /*inputs*/) {
    for (const float weight : weights) largest_[j] = std::max(largest_[j], std::abs(weight));
    largest_sum_[j] = std::max(largest_sum_[j], one_sided(weights));
  });
}

std::vector<float> WeightSizes::steps(const Int8Layer& layer, float rounding) const {
  const float room = static_cast<float>(weight_sum_limit(layer.activation_top)) - (4 * rounding);
  std::vector<float> steps(largest_.size());
  for (std::size_t j = 0; j < steps.size(); ++j) {
    steps[j] = std::max(largest_[j] / kLargestStep, layer.narrow ? largest_sum_[j] / room : 0);
  }
  return steps;
}

Tensor rotated_weights(const Tensor& matrix, const Int8Layer& layer) {
  const auto width = static_cast<std::size_t>(matrix.shape()[1]);
  const Tensor result(DataType::float32, matrix.shape());
  const float* from = matrix.data<float>().data();
  const auto to = result.mutable_data<float>();
  for (std::size_t i = 0; i * width < to.size(); ++i) {
    const float factor =
        (layer.smoothing.empty() ? 1 : layer.smoothing[i]) / static_cast<float>(layer.rotation);
    for (std::size_t at = i * width; at < (i + 1) * width; ++at) to[at] = from[at] * factor;
  }
  hadamard(to, layer.rotation, width);
  return result;
}

std::vector<float> output_shift(const Tensor& matrix, const Int8Layer& layer) {
  if (layer.centre.empty()) return layer.correction;
  std::vector<double> sums(layer.correction.begin(), layer.correction.end());
  sums.resize(matrix.shape()[1]);
  const float* weight = matrix.data<float>().data();
  for (const double centre : layer.centre) {
    for (double& sum : sums) sum += centre * *weight++;
  }
  return {sums.begin(), sums.end()};
}

Int8Weights quantise_weights(const Tensor& matrix, const Int8Layer& layer) {
  if (layer.rotation != 0) {
    return quantise_weights(rotated_weights(matrix, layer),
                            {.activation_top = layer.activation_top, .narrow = layer.narrow});
  }
  Int8Weights result{Tensor(DataType::int8, matrix.shape()),
                     WeightSizes(matrix, layer.smoothing).steps(layer)};
  for (float& scale : result.scales) scale = std::isnormal(scale) ? scale : 1;
  const auto values = result.values.mutable_data<std::int8_t>();
  for_each_sum(
      matrix, layer.smoothing, [&](std::size_t j, const auto& weights, const auto& inputs) {
        for (std::size_t term = 0; term < weights.size(); ++term) {
          const std::size_t at = (inputs[term] * result.scales.size()) + j;
          // In this order the limits also catch NaN.
          const float steps =
              std::min(kLargestStep, std::max(-kLargestStep, weights[term] / result.scales[j]));
          if (at < values.size()) {
            values[at] = static_cast<std::int8_t>(steps + std::copysign(0.5F, steps));
          }
        }
      });
  return result;
}

}  // namespace ortune
