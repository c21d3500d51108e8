#pragma once

// Chooses a GEMM's quantisation parameters from the inputs that it will see.

#include <random>
#include <span>

#include "graph/precision/int8_layer.h"

namespace ortune {

/// Statistics of a layer's input, in bounded memory.
struct LayerInputs {
  explicit LayerInputs(std::size_t width) : largest(width), sums(width), squares(width) {}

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
  double error = 0;  ///< The expected squared error of the output.
};

/// Picks the parameters that give the least expected error, relative to the output's variance. With
/// several `taps`, the inputs are so many runs of the same channels, and each run is smoothed
/// alike.
Int8Fit fit_int8(const Tensor& matrix, const LayerInputs& seen, int weight_bits,
                 std::size_t taps = 1);

/// The mean error that the `rounded` weights cause in each output.
std::vector<float> correction_for(const Tensor& matrix, const LayerInputs& seen,
                                  const Int8Layer& layer, const Int8Weights& rounded);

}  // namespace ortune
