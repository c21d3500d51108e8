#pragma once

// Fits one INT8 layer to the activations that it will see.

#include <cstddef>
#include <random>
#include <span>
#include <vector>

#include "graph/precision/int8_layer.h"

namespace ortune {

/// Statistics of a layer's input, in bounded memory.
struct LayerInputs {
  explicit LayerInputs(std::size_t width);
  /// Whole tokens. Those that hold NaN or Inf are left out.
  void add(std::span<const float> tokens);

  std::size_t count = 0;
  // For each channel.
  std::vector<float> largest;
  std::vector<double> sums;
  std::vector<double> squares;
  /// A uniform (reservoir) sample of the tokens.
  std::vector<std::vector<float>> sample;
  std::minstd_rand random;
};

struct Int8Fit {
  Int8Layer layer;
  double error = 0;  ///< The expected squared error of the output, relative to its variance.
};

/// Picks the smoothing, the zero point and the number of levels that give the least expected error.
Int8Fit fit_int8(const Tensor& matrix, const LayerInputs& seen, int weight_bits);

}  // namespace ortune
