#pragma once

// The numbers of one layer of the `int8` rewrite.

#include <cstdint>
#include <vector>

#include "base/json.h"
#include "ortune/tensor.h"

namespace ortune {

struct Int8Layer {
  /// Throws Json::exception for numbers that do not fit a layer of this size.
  static Int8Layer parse(const Json& json, std::size_t inputs, std::size_t outputs);
  [[nodiscard]] Json to_json() const;

  int activation_top = 255;  ///< Activations become 0 to this.
  int zero_point = 128;
  /// Whether the weights are small enough for the 16-bit sums of x86 without VNNI; see panels.h.
  bool narrow = true;
  /// Each input channel is divided by its factor, and its weights are multiplied. May be empty.
  std::vector<float> smoothing;
  /// What rounding the weights takes from each output on average. May be empty.
  std::vector<float> correction;
};

/// What decides the steps of a layer's smoothed weights.
class WeightSizes {
 public:
  /// `matrix` is float32 `[inputs, outputs]`.
  WeightSizes(const Tensor& matrix, const std::vector<float>& smoothing);

  /// For each output.
  [[nodiscard]] std::vector<float> steps(const Int8Layer& layer) const;

 private:
  std::vector<float> largest_;
  std::vector<float> largest_sum_;  ///< Of the weights of one sign that share 16 bits.
};

struct Int8Weights {
  Tensor values;              ///< int8 `[inputs, outputs]`.
  std::vector<float> scales;  ///< For each output.
};

Int8Weights quantise_weights(const Tensor& matrix, const Int8Layer& layer);

}  // namespace ortune
