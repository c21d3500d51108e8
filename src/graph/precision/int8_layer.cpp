#include "graph/precision/int8_layer.h"

#include <algorithm>
#include <cmath>

#include "base/base64.h"

namespace ortune {

Int8Layer Int8Layer::parse(const Json& json, std::size_t inputs, std::size_t outputs) {
  Int8Layer layer{json.at("activation_top"), json.at("zero_point"), json.at("weight_top")};
  if (const auto text = optional_member<std::string>(json, "smoothing")) {
    layer.smoothing = unpack_floats(*text, inputs);
  }
  if (const auto text = optional_member<std::string>(json, "correction")) {
    layer.correction = unpack_floats(*text, outputs);
  }
  if (layer.zero_point < 1 || layer.zero_point >= layer.activation_top ||
      layer.activation_top > 255 || layer.weight_top < 1 || layer.weight_top > 127 ||
      std::ranges::any_of(layer.smoothing, [](float factor) { return factor <= 0; })) {
    reject_json("a layer's numbers are out of range");
  }
  return layer;
}

Json Int8Layer::to_json() const {
  Json json{
      {"activation_top", activation_top}, {"zero_point", zero_point}, {"weight_top", weight_top}};
  if (!smoothing.empty()) json["smoothing"] = pack_floats(smoothing);
  if (!correction.empty()) json["correction"] = pack_floats(correction);
  return json;
}

std::vector<float> largest_weights(const Tensor& matrix, const std::vector<float>& smoothing) {
  const auto weights = matrix.data<float>();
  std::vector<float> largest(static_cast<std::size_t>(matrix.shape()[1]));
  for (std::size_t i = 0; i * largest.size() < weights.size(); ++i) {
    const float factor = smoothing.empty() ? 1 : smoothing[i];
    const auto row = weights.subspan(i * largest.size(), largest.size());
    for (std::size_t j = 0; j < row.size(); ++j) {
      largest[j] = std::max(largest[j], std::abs(row[j] * factor));
    }
  }
  return largest;
}

Int8Weights quantise_weights(const Tensor& matrix, const Int8Layer& layer) {
  Int8Weights result{Tensor(DataType::int8, matrix.shape()),
                     largest_weights(matrix, layer.smoothing)};
  const auto top = static_cast<float>(layer.weight_top);
  for (float& scale : result.scales) scale = std::isnormal(scale / top) ? scale / top : 1;
  const auto weights = matrix.data<float>();
  const auto values = result.values.mutable_data<std::int8_t>();
  const std::size_t width = result.scales.size();
  for (std::size_t i = 0; i * width < weights.size(); ++i) {
    const float factor = layer.smoothing.empty() ? 1 : layer.smoothing[i];
    for (std::size_t j = 0; j < width; ++j) {
      // In this order the limits also catch NaN.
      const float steps =
          std::min(top, std::max(-top, weights[(i * width) + j] * factor / result.scales[j]));
      values[(i * width) + j] = static_cast<std::int8_t>(steps + std::copysign(0.5F, steps));
    }
  }
  return result;
}

}  // namespace ortune
