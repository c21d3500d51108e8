#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "ortune/error.h"

namespace ortune {

/// The error `message`, if `content` is what a failed download leaves in the place of a file.
std::optional<Error> failed_download(const std::string& message, std::string_view content);

/// The error for `content` that is no ONNX model, which says what it is instead.
Error not_a_model(std::string_view name, std::string_view content);

Error bad_tensor(std::string_view model, std::string_view tensor, std::string_view problem);

}  // namespace ortune
