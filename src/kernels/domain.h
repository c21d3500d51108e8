#pragma once

#include <memory>

#include "ort/library.h"

namespace ortune::kernels {

/// Lets sessions with these options use the fused operators, on `threads` threads a call. The
/// result must outlive those sessions, and `library` the result.
[[nodiscard]] std::shared_ptr<const void> add_operators(const ort::Library& library,
                                                        ort::OrtSessionOptions* options,
                                                        int threads);

}  // namespace ortune::kernels
