#pragma once

#include "kernels/simd/attention.h"
#include "kernels/simd/patches.h"
#include "kernels/simd/peak.h"
#include "kernels/simd/sliding.h"
#include "kernels/simd/tokens.h"
#include "kernels/simd/winograd.h"

namespace ortune::kernels {

template <class Isa>
consteval KernelSet kernels_for(const char* name) noexcept {
  return {.name = name,
          .panel = Isa::kVectors * Vectors<Isa>::kLanes,
          .int8_rows = Isa::kInt8Rows,
          .float32_rows = Isa::kFloatRows,
          .saturates = !Isa::kExactSums,
          .int16_pays = Isa::kInt16Pays,
          .quantise = Tokens<Isa>::quantise,
          .quantise_int16 = Tokens<Isa>::quantise_int16,
          .normalise = Tokens<Isa>::normalise,
          .multiply_int8 = multiply_bytes<Isa>,
          .multiply_int16 = Multiplier<Isa, std::int16_t>::multiply,
          .multiply_float32 = Multiplier<Isa, float>::multiply,
          .attend = Attention<Isa>::attend,
          .gather_floats = Gatherer<Isa, float>::gather,
          .gather_bytes = Gatherer<Isa, std::uint8_t>::gather,
          .convolve_tiles = convolve_tiles<Isa>,
          .slide = Slider<Isa>::slide,
          .combine = PixelKernels<Isa>::combine,
          .add_up = PixelKernels<Isa>::add_up,
          .scale_of = PixelKernels<Isa>::scale_of,
          .quantise_pixels = PixelKernels<Isa>::quantise,
          .spin_int8 = Peak<Isa>::int8,
          .spin_float32 = Peak<Isa>::float32};
}

}  // namespace ortune::kernels
