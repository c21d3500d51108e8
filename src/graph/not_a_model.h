#pragma once

#include <string_view>

#include "ortune/error.h"

namespace ortune {

/// The error for `content` that is no ONNX model, which says what it is instead.
Error not_a_model(std::string_view name, std::string_view content);

}  // namespace ortune
