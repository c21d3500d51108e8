#pragma once

#include "kernels/call.h"

namespace ortune::kernels {

/// How the node quantises rows of this width. Its `top` is 0 if it does not.
Quantisation quantisation_of(const Call& call, std::size_t width);

/// The outputs `quantised` and `scales`. They are empty unless the node has a `quantised_max`.
class Quantised {
 public:
  /// `shape` is that of the floats.
  Quantised(const Call& call, Shape shape);

  /// `scratch` has room for the token, and may be the token.
  void set(std::size_t row, const float* token, float* scratch) const {
    if (!wanted()) return;
    scales_[row] = kernels_.quantise(token, width_, how_, bytes_ + (row * depth_), scratch);
  }
  [[nodiscard]] bool wanted() const { return how_.top != 0; }

 private:
  const KernelSet& kernels_;
  std::size_t width_;
  std::size_t depth_;
  Quantisation how_;
  std::uint8_t* bytes_;
  float* scales_;
};

}  // namespace ortune::kernels
