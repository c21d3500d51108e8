#pragma once

#include <functional>
#include <optional>

#include "ortune/tensor.h"

namespace ortune {

/// Returns the next image or recording, or nullopt at the end. An image is uint8 `[height, width,
/// 3]`, and a recording is float32 `[samples]` at 16 kHz.
using MediaSource = std::function<std::optional<Tensor>()>;

}  // namespace ortune
