#pragma once

// The window of a convolution or a pooling. A signal is a picture of one row.

#include <algorithm>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>

namespace ortune {

/// How a window moves along an axis of known size.
struct Sweep {
  [[gnu::always_inline]] [[nodiscard]] constexpr std::size_t extent() const {
    return ((kernel - 1) * dilation) + 1;
  }

  std::size_t size = 1;
  std::size_t count = 1;  ///< Of its places.
  std::size_t kernel = 1;
  std::size_t stride = 1;
  std::size_t dilation = 1;
  std::size_t before = 0;  ///< The padding.
};

struct WindowAxis {
  friend auto operator<=>(const WindowAxis&, const WindowAxis&) = default;

  /// In `same`, these stand for ONNX's `auto_pad`: the padding is what gives a place for each
  /// stride, and an odd pixel of it goes after the picture or before it.
  static constexpr std::int64_t kSameUpper = 1;
  static constexpr std::int64_t kSameLower = 2;
  static constexpr std::int64_t kLimit = std::int64_t{1} << 20U;

  [[nodiscard]] constexpr bool is_valid() const {
    return std::min({kernel, stride, dilation}) >= 1 && std::min(before, after) >= 0 &&
           std::max({kernel, stride, dilation, before, after}) <= kLimit;
  }
  [[nodiscard]] constexpr std::int64_t extent() const { return ((kernel - 1) * dilation) + 1; }
  /// There are `(size + slack()) / stride + 1` places.
  [[nodiscard]] constexpr std::int64_t slack() const {
    return same != 0 ? -1 : before + after - extent();
  }

  /// Nothing if the window does not fit. With `may_jut`, as in ONNX Runtime's poolings, its only
  /// place may stick out by less than a stride.
  [[nodiscard]] constexpr std::optional<Sweep> over(std::int64_t size, bool may_jut = false) const {
    if (!is_valid() || size < 0 || size + slack() <= (may_jut ? -stride : -1)) return std::nullopt;
    const std::int64_t steps = (size + slack()) / stride;
    const std::int64_t padding = std::max<std::int64_t>(0, (steps * stride) + extent() - size);
    const std::int64_t first = same == 0 ? before : (padding + (same == kSameLower ? 1 : 0)) / 2;
    return Sweep{static_cast<std::size_t>(size),     static_cast<std::size_t>(steps + 1),
                 static_cast<std::size_t>(kernel),   static_cast<std::size_t>(stride),
                 static_cast<std::size_t>(dilation), static_cast<std::size_t>(first)};
  }

  std::int64_t kernel = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t before = 0;
  std::int64_t after = 0;
  std::int64_t same = 0;
};

struct Window {
  friend auto operator<=>(const Window&, const Window&) = default;

  [[nodiscard]] constexpr std::size_t taps() const {
    return static_cast<std::size_t>(y.kernel * x.kernel);
  }

  WindowAxis y;
  WindowAxis x;
};

}  // namespace ortune
