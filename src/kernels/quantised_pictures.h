#pragma once

#include "kernels/map_call.h"

namespace ortune::kernels {

/// An operator's input in uint8, with one scale for all parts of a picture. It lies in the calling
/// thread's Scratch::inputs.
class QuantisedPictures {
 public:
  QuantisedPictures(const Call& call, const MapCall& maps, const Quantisation& how);

  [[nodiscard]] Maps<std::uint8_t> bytes() const {
    return {parts_.data(), input_.part_count, input_.channels, input_.y, input_.x};
  }
  [[nodiscard]] float scale(std::size_t picture) const { return scales_[picture]; }

 private:
  [[nodiscard]] std::size_t pixels_of(const MapPart<float>& part) const;
  /// Calls `visit(pixels, quantisation, bytes)` for each part of a piece.
  template <class Visit>
  void for_each_part(std::size_t piece, Visit visit) const;
  void find_range(std::size_t piece) const;
  void quantise(std::size_t piece) const;

  const KernelSet& kernels_;
  const Maps<float>& input_;
  Quantisation how_;
  std::size_t pieces_;  ///< Of a picture, so that threads can share one.
  float* piece_scales_ = nullptr;
  float* scales_ = nullptr;
  std::array<MapPart<std::uint8_t>, fused::kMostParts> parts_;
};

}  // namespace ortune::kernels
