#pragma once

#include <vector>

#include "kernels/kernels.h"

namespace ortune::kernels {

/// Those that this processor runs, the fastest first and the reference last.
const std::vector<const KernelSet*>& usable_kernels();

inline bool has_fast_kernels() { return usable_kernels().size() > 1; }

}  // namespace ortune::kernels
