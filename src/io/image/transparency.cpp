#include <algorithm>
#include <array>
#include <cstdlib>
#include <optional>

#include "io/image/codecs.h"

namespace ortune {
namespace {

/// The grey level of the background to composite the image on, if it needs one.
std::optional<unsigned> backdrop_for(std::span<const std::uint8_t> rgba) {
  constexpr int kLeastContrast = 16;
  std::array<std::size_t, 3> sums{};
  std::size_t hidden = 0;
  for (std::size_t at = 0; at < rgba.size(); at += 4) {
    if (rgba[at + 3] != 0) continue;
    ++hidden;
    for (std::size_t channel = 0; channel < 3; ++channel) sums[channel] += rgba[at + channel];
  }
  if (hidden == 0) return std::nullopt;
  std::array<int, 3> behind{};
  std::ranges::transform(sums, behind.begin(),
                         [&](std::size_t sum) { return static_cast<int>(sum / hidden); });

  std::size_t visible = 0;
  std::size_t lost = 0;
  for (std::size_t at = 0; at < rgba.size(); at += 4) {
    const bool blends = std::ranges::equal(rgba.subspan(at, 3), behind, [](int own, int other) {
      return std::abs(own - other) < kLeastContrast;
    });
    visible += rgba[at + 3];
    lost += blends ? rgba[at + 3] : 0;
  }
  if (2 * lost <= visible) return std::nullopt;
  return behind[0] + behind[1] + behind[2] < 3 * 128 ? 255 : 0;
}

}  // namespace

void drop_alpha(std::span<const std::uint8_t> rgba, const Tensor& rgb) {
  std::uint8_t* target = rgb.mutable_data<std::uint8_t>().data();
  const std::optional<unsigned> backdrop = backdrop_for(rgba);
  for (std::size_t at = 0; at < rgba.size(); at += 4) {
    if (!backdrop) {
      target = std::copy_n(&rgba[at], 3, target);
      continue;
    }
    const unsigned alpha = rgba[at + 3];
    for (const unsigned colour : rgba.subspan(at, 3)) {
      *target++ =
          static_cast<std::uint8_t>(((colour * alpha) + (*backdrop * (255 - alpha)) + 127) / 255);
    }
  }
}

}  // namespace ortune
