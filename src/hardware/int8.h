#pragma once

#include <algorithm>

#include "ortune/machine.h"

namespace ortune {

/// Whether ONNX Runtime's uint8 x int8 GEMM uses 16-bit intermediate sums here, which can saturate.
inline bool saturates_int8(const Machine& machine) {
  const auto has = [&](const char* feature) {
    return std::ranges::count(machine.features, feature) > 0;
  };
  return has("avx2") && !has("avx_vnni") && !has("avx512_vnni");
}

}  // namespace ortune
