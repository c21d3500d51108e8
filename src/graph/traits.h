#pragma once

namespace ortune {

/// What a graph has that some providers or releases are known to handle badly.
struct GraphTraits {
  /// An integer constant of over 127 bytes that decides a shape.
  bool large_shape_constant = false;
  bool int8_conv_integer = false;
  /// Products of unsigned activations and signed weights that use all 8 bits.
  bool full_range_int8 = false;
  bool control_flow = false;
};

}  // namespace ortune
