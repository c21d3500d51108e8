#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>

namespace ortune {

/// Implements an enum's `to_string`. `names` must be in the order of the enumerators.
template <class Enum>
constexpr std::string_view name_at(Enum value, std::initializer_list<std::string_view> names) {
  const auto index = static_cast<std::size_t>(value);
  return index < names.size() ? names.begin()[index] : std::string_view();
}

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
