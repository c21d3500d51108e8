#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ortune {

/// A serialised ONNX model with only the first few bytes of each tensor. The rest is skipped and
/// not read, so that describing a large model takes little time or memory. Nothing if `model` is
/// not well-formed protobuf.
std::optional<std::string> strip_tensor_data(std::string_view model);

}  // namespace ortune
