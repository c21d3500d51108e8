#pragma once

// The quantisation parameters of the `int8_conv` rewrite, whose operators are in graph/kernels.

#include "graph/precision/calibration.h"
#include "graph/precision/convolution.h"
#include "graph/precision/int8_layer.h"

namespace ortune {

struct Int8Convolution {
  /// Throws Json::exception for numbers that do not fit the layer.
  static Int8Convolution parse(const Json& json, const Convolution& of);
  [[nodiscard]] Json to_json() const;

  /// Its inputs are the channels. Only a window of one pixel is centred or rotated.
  Int8Layer layer;
  double correlation = 0;  ///< Between neighbouring pixels of the input.
};

/// The weights as Convolution::matrix() lays them out.
Int8Weights quantise_filters(const Convolution& layer, const Int8Convolution& numbers);

/// It leaves out the layers that are as fast in FP32.
Calibration calibrate_int8_convolutions(const Document& document, const Observe& observe,
                                        const CalibrationOptions& options);

}  // namespace ortune
