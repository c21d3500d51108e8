#pragma once

// INT8 convolutions with fixed activation scales, as QuantizeLinear and DequantizeLinear pairs.

#include "graph/document.h"
#include "graph/precision/calibration.h"

namespace ortune {

/// Its parameters are:
/// - `weight_bits` and `symmetric`, as in CalibrationOptions;
/// - `equalization`: the scales of each ChannelGroup, in whose terms the rest is given;
/// - `ranges`: `[low, high]` for each value that may be rounded;
/// - `layers`: an InputProfile for each convolution, by the name of its output.
void static_int8(Document& document, const Json& parameters);

/// Gives no layers for a graph whose opset is too old: under 10, or under 13 if symmetric.
Calibration calibrate_static_int8(const Document& document, const Observe& observe,
                                  const CalibrationOptions& options);

/// The first opset with a scale for each channel. Before it, ONNX Runtime's own operators serve.
inline constexpr std::int64_t kPerChannelOpset = 13;

}  // namespace ortune
