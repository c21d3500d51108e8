#pragma once

#include "kernels/simd/attention.h"
#include "kernels/simd/peak.h"
#include "kernels/simd/product.h"
#include "kernels/simd/tokens.h"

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
          .spin_int8 = Peak<Isa>::int8,
          .spin_float32 = Peak<Isa>::float32};
}

}  // namespace ortune::kernels
