#pragma once

#include <functional>
#include <optional>

#include "ortune/tensor.h"

namespace ortune {

/// Gives the next picture or recording, or nothing at the end. A picture is uint8
/// `[height, width, 3]`, and a recording is float32 `[samples]` at 16 kHz.
using MediaSource = std::function<std::optional<Tensor>()>;

}  // namespace ortune
