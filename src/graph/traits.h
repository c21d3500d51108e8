#pragma once

namespace ortune {

/// What a graph has that some providers or releases are known to handle badly.
struct GraphTraits {
  /// An integer constant of over 127 bytes that decides a shape.
  bool large_shape_constant = false;
  bool int8_conv_integer = false;
  /// Integer products that may have signed weights of all 8 bits. Weights are not read to tell.
  bool full_range_int8 = false;
  /// An int8 constant has several users.
  bool shares_int8 = false;
  bool control_flow = false;
};

}  // namespace ortune
