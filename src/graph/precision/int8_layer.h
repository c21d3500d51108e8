#pragma once

// The quantisation parameters of one layer of the `int8` rewrite.

#include <vector>

#include "base/json.h"
#include "ortune/tensor.h"

namespace ortune {

struct Int8Layer {
  /// Throws Json::exception for numbers that do not fit a layer of this size.
  static Int8Layer parse(const Json& json, std::size_t inputs, std::size_t outputs);
  [[nodiscard]] Json to_json() const;

  int activation_top = 255;  ///< The highest quantisation level of the uint8 activations.
  int zero_point = 128;
  /// Whether the weights are small enough for the 16-bit sums of x86 without VNNI; see panels.h.
  bool narrow = true;
  /// Each input channel is divided by its factor, and its weights are multiplied. May be empty.
  std::vector<float> smoothing;
  /// Bias correction: the mean error that weight rounding causes in each output. May be empty.
  std::vector<float> correction;
  /// It is subtracted from the input first, and its product is added to the output. May be empty.
  std::vector<float> centre;
  /// The smoothed input and the weights are rotated in blocks of this size; 0 for not at all.
  std::int64_t rotation = 0;
};

/// The magnitudes that decide the scales of a layer's smoothed weights.
class WeightSizes {
 public:
  /// `matrix` is float32 `[inputs, outputs]`.
  WeightSizes(const Tensor& matrix, const std::vector<float>& smoothing);

  /// The scale of each output channel, if rounding moves a weight by up to `rounding` steps.
  [[nodiscard]] std::vector<float> steps(const Int8Layer& layer, float rounding = 0.5F) const;

 private:
  std::vector<float> largest_;
  std::vector<float> largest_sum_;  ///< Of the same-sign weights in one 16-bit sum.
};

struct Int8Weights {
  Tensor values;              ///< int8 `[inputs, outputs]`.
  std::vector<float> scales;  ///< For each output.
};

/// The weights that go with an input that is smoothed and rotated.
Tensor rotated_weights(const Tensor& matrix, const Int8Layer& layer);

/// What has to be added to the layer's output; empty for nothing.
std::vector<float> output_shift(const Tensor& matrix, const Int8Layer& layer);

Int8Weights quantise_weights(const Tensor& matrix, const Int8Layer& layer);

}  // namespace ortune
