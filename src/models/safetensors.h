#pragma once

#include <string>
#include <string_view>

#include "ortune/tensor.h"

namespace ortune {

/// A copy of one floating-point tensor out of a safetensors file. `label` names the file in an
/// Error (`invalid_model`).
Tensor read_safetensor(std::string_view content, const std::string& name, std::string_view label);

}  // namespace ortune
