#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace ortune {

/// A token, and the bytes of a text that it stands for, without the spaces around them. Tokens that
/// share a character each cover all of it.
struct PlacedToken {
  std::int32_t id = 0;
  std::size_t start = 0;
  std::size_t stop = 0;
  std::string special;  ///< Its name, if it is one of those that frame a text. They have no place.
};

}  // namespace ortune
