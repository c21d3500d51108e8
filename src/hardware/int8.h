#pragma once

#include <algorithm>

#include "ortune/machine.h"

namespace ortune {

/// Whether ONNX Runtime's products of unsigned and signed bytes go through 16-bit sums here.
inline bool saturates_int8(const Machine& machine) {
  const auto has = [&](const char* feature) {
    return std::ranges::count(machine.features, feature) > 0;
  };
  return has("avx2") && !has("avx_vnni") && !has("avx512_vnni");
}

}  // namespace ortune
