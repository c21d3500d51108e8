#pragma once

#include <optional>
#include <string_view>

namespace ortune {

/// The inverse of `to_string`, for an enum that counts from 0 and whose `to_string` is empty past
/// the last enumerator.
template <class Enum>
std::optional<Enum> from_name(std::string_view name) {
  for (int value = 0;; ++value) {
    const auto candidate = static_cast<Enum>(value);
    const std::string_view known = to_string(candidate);
    if (known.empty()) return std::nullopt;
    if (known == name) return candidate;
  }
}

}  // namespace ortune
