#pragma once

#include <string>
#include <string_view>

namespace ortune {

/// Whisper's code for a language that is given as `de`, `de-AT`, `<|de|>` or `German`. Anything
/// else comes back in lower case.
std::string language_code(std::string_view given);

}  // namespace ortune
