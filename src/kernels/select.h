#pragma once

#include "kernels/kernels.h"

namespace ortune::kernels {

/// The fastest set that this processor runs, or the one that ORTUNE_KERNELS names. Throws Error
/// (`invalid_argument`) if the processor cannot run that one.
const KernelSet& chosen_kernels();

inline bool has_fast_kernels() { return &chosen_kernels() != &kReference; }

}  // namespace ortune::kernels
