#pragma once

// The numbers of one layer of the `int8` rewrite.

#include <cstdint>
#include <vector>

#include "base/json.h"
#include "ortune/tensor.h"

namespace ortune {

/// Without VNNI, x86 adds two products of an unsigned activation and a signed weight in 16 bits, so
/// the two may have 15 bits between them.
inline constexpr int kLargestSafeProduct = 16383;

struct Int8Layer {
  /// Throws Json::exception for numbers that do not fit a layer of this size.
  static Int8Layer parse(const Json& json, std::size_t inputs, std::size_t outputs);
  [[nodiscard]] Json to_json() const;

  int activation_top = 255;  ///< Activations become 0 to this.
  int zero_point = 128;
  int weight_top = kLargestSafeProduct / 255;  ///< Weights become this at most, of either sign.
  /// Each input channel is divided by its factor, and its weights are multiplied. May be empty.
  std::vector<float> smoothing;
  /// What rounding the weights takes from each output on average. May be empty.
  std::vector<float> correction;
};

struct Int8Weights {
  Tensor values;              ///< int8 `[inputs, outputs]`.
  std::vector<float> scales;  ///< For each output.
};

/// The largest smoothed weight of each output. `matrix` is float32 `[inputs, outputs]`.
std::vector<float> largest_weights(const Tensor& matrix, const std::vector<float>& smoothing);

Int8Weights quantise_weights(const Tensor& matrix, const Int8Layer& layer);

}  // namespace ortune
