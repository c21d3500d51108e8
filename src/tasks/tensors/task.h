#pragma once

#include "ortune/settings.h"

namespace ortune {

inline constexpr const char* kTensorsTask = "tensors";

/// Nothing is known about the model's rows, so each call runs whole, on all of the threads.
inline Settings tensor_defaults(int threads, Goal /*goal*/) { return {.threads = threads}; }

}  // namespace ortune
