#pragma once

// Winograd's F(side x side, 3 x 3), for a side of 2 or 4. A tile of the result is the product of
// two polynomials, which are multiplied at `side + 2` points along each axis. The points are 0,
// these pairs of opposite sign, and infinity.
//
// The transformed weights lie as `[panel][point of y][point of x][input][column of the panel]`.

#include <array>
#include <cstddef>

#include "base/window.h"

namespace ortune::winograd {

/// For a side of 4. They leave about a third of the rounding error that 1 and 2 would.
inline constexpr float kNear = 0.625F;
inline constexpr float kFar = 1.5F;

/// Each part of the input needs a whole vector of channels, on any instruction set.
inline constexpr std::size_t kLeastChannels = 16;

[[gnu::always_inline]] constexpr std::size_t positions(std::size_t side) {
  return (side + 2) * (side + 2);
}

constexpr bool suits(const Window& window) {
  const auto is_plain = [](const WindowAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  return is_plain(window.y) && is_plain(window.x);
}

/// A finite point.
constexpr double point(std::size_t side, std::size_t index) {
  constexpr std::array<double, 5> kFour{0, kNear, -kNear, kFar, -kFar};
  constexpr std::array<double, 3> kTwo{0, 1, -1};
  return side == 4 ? kFour.at(index) : kTwo.at(index);
}

/// What a tap of the filter adds to its value at a point.
constexpr double filter_factor(std::size_t side, std::size_t index, std::size_t tap) {
  if (index == side + 1) return tap == 2 ? 1 : 0;
  double factor = 1;
  for (std::size_t i = 0; i < tap; ++i) factor *= point(side, index);
  for (std::size_t other = 0; other <= side; ++other) {
    if (other != index) factor /= point(side, index) - point(side, other);
  }
  return factor;
}

}  // namespace ortune::winograd
