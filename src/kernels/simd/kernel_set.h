#pragma once

#include "kernels/simd/attention.h"
#include "kernels/simd/peak.h"
#include "kernels/simd/product.h"
#include "kernels/simd/tokens.h"

namespace ortune::kernels {

template <class Isa>
consteval KernelSet kernels_for(const char* name) noexcept {
  return {name,
          Tokens<Isa>::quantise,
          Tokens<Isa>::normalise,
          Multiplier<Isa>::multiply,
          Attention<Isa>::attend,
          Peak<Isa>::int8,
          Peak<Isa>::float32};
}

}  // namespace ortune::kernels
