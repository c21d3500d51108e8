#pragma once

// INT8 products with a scale for each token, so that no input's answer depends on its batch.

#include <optional>
#include <string>
#include <vector>

#include "graph/document.h"
#include "graph/passes/match.h"
#include "graph/precision/calibration.h"

namespace ortune {

/// With no `layers`, it quantises every layer without calibration, to weights that cannot saturate.
void int8(Document& document, const Json& parameters);

Calibration calibrate_int8(const Document& document, const Observe& observe,
                           const CalibrationOptions& options);

/// How a layer's input is quantised: `hadamard(input * smoothing + offset)`, to uint8 levels.
struct Int8Input {
  friend bool operator==(const Int8Input&, const Int8Input&) = default;

  std::vector<float> smoothing;  ///< May be empty.
  std::vector<float> offset;     ///< May be empty.
  std::int64_t rotation = 0;
  int top = 0;
  int zero_point = 0;
};

/// A layer as int8() has left it.
struct Int8Product {
  std::string input;
  Int8Input how;
  Tensor weights;  ///< int8 `[inputs, outputs]`.
  Tensor scales;
};

/// `node` is a MatMulIntegerToFloat. Nothing unless it ends such a layer.
std::optional<Int8Product> match_int8(const Matcher& match, const Node& node);

inline constexpr const char* kSwitches = "ortune_switches";

/// Gives each layer both precisions, and the graph a Boolean input `kSwitches` that picks INT8.
/// Returns the layers in the order of that input.
std::vector<std::string> add_int8_switches(Document& document, const Json& parameters);

}  // namespace ortune
