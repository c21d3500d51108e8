#pragma once

// The rewrites that change precision. `int8` has its own header.

#include "graph/document.h"
#include "graph/precision/calibration.h"

namespace ortune {

/// Computes in float16 wherever an operator has such a form and its weights fit. The inputs and
/// outputs of the graph and of its subgraphs keep their types.
///
/// With `layers`, only the nodes of the main graph whose first output is among them are converted.
/// `residual_shift` divides pre-norm residual streams by that power of two.
void fp16(Document& document, const Json& parameters);

/// Lists the nodes whose values stay well within float16's range on the calibration inputs.
Calibration calibrate_fp16(const Document& document, const Observe& observe,
                           const CalibrationOptions& options);

/// INT8 convolutions with fixed activation scales, as QuantizeLinear and DequantizeLinear pairs.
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

/// 8-bit weights for MatMulNBits, with a scale for each block of a column. It needs no calibration,
/// and helps where a call has one token and is memory-bound.
void weight_only(Document& document);

/// Turns dynamically quantised layers back into float32 ones, with the same rounded weights. That
/// removes the scale that each takes over its whole batch.
void dequantize(Document& document);

}  // namespace ortune
