#pragma once

// How a rewrite that lowers precision learns its parameters from real inputs.

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/json.h"
#include "ortune/tensor.h"

namespace ortune {

struct Document;

/// Runs `document` on the CPU, once for each calibration input, and passes `visit` the float
/// tensors that `values` name in its main graph, in that order. A graph input may be among them.
/// Each call sees the same inputs in the same order: one text, image or row at a time, unpadded.
using Observe = std::function<void(const Document& document, const std::vector<std::string>& values,
                                   const std::function<void(const Tensors&)>& visit)>;

struct CalibrationOptions {
  /// 7 where the processor adds pairs of 8-bit products in 16 bits, and would saturate.
  int weight_bits = 8;
  bool symmetric = false;  ///< Signed activations with no zero point, as TensorRT wants them.
};

struct Calibration {
  /// For the rewrite. `layers` is an object; a layer that is taken out of it stays in FP32.
  Json parameters;
  /// For each of `layers`, an estimate of its share of the model's squared error, in any unit.
  std::map<std::string, double> errors;
};

using Calibrator = Calibration (*)(const Document& document, const Observe& observe,
                                   const CalibrationOptions& options);

}  // namespace ortune
