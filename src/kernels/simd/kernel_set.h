#pragma once

#include "kernels/simd/attention.h"
#include "kernels/simd/product.h"
#include "kernels/simd/tokens.h"

namespace ortune::kernels {

template <class Isa>
consteval KernelSet kernels_for(const char* name) {
  return {name, Tokens<Isa>::quantise, Tokens<Isa>::normalise, Multiplier<Isa>::multiply,
          Attention<Isa>::attend};
}

}  // namespace ortune::kernels
