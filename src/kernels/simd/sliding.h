#pragma once

#include "kernels/simd/vectors.h"

namespace ortune::kernels {

/// Depthwise convolutions and poolings. Neighbouring places are computed together, which shares
/// each weight and hides the latency of the sums.
template <class Isa>
class Slider {
 public:
  static void slide(const Slide& work) {
    switch (work.kind) {
      case Kind::weighted: slide_row<Kind::weighted>(work); break;
      case Kind::largest: slide_row<Kind::largest>(work); break;
      default: slide_row<Kind::mean>(work);
    }
  }

 private:
  using V = Vectors<Isa>;
  using Floats = V::Floats;
  using Kind = Slide::Kind;

  static constexpr std::size_t kStrip = 8;

  /// The taps of a window that lie inside the picture.
  struct Taps {
    Taps(const Sweep& axis, std::size_t place) : start((place * axis.stride) - axis.before) {
      // A place in the padding before the picture wraps round, and so is past its end too.
      while (first < axis.kernel && start >= axis.size) ++first, start += axis.dilation;
      while (first + count < axis.kernel && start + (count * axis.dilation) < axis.size) ++count;
      if (count == 0) start = 0;
    }

    std::size_t start;  ///< The pixel of the first.
    std::size_t first = 0;
    std::size_t count = 0;
  };

  template <Kind How>
  static void slide_row(const Slide& work) {
    const Sweep& x = work.input.x;
    const Taps rows(work.input.y, work.row % work.input.y.count);
    // The places from `inner` to before `outer` have all of their columns.
    const std::size_t extent = x.extent();
    const std::size_t inner = V::least(x.count, (x.before + x.stride - 1) / x.stride);
    const std::size_t outer =
        x.size + x.before < extent
            ? 0
            : V::least(x.count, ((x.size + x.before - extent) / x.stride) + 1);
    const bool is_wide = work.input.channels >= 4 * V::kLanes;
    const auto alone = is_wide ? places<How, 1, 4> : places<How, 1, 1>;
    std::size_t place = 0;
    for (; place < inner; ++place) alone(work, rows, place);
    if (work.input.channels >= V::kLanes && outer >= inner + kStrip) {
      const auto strip = strip_for<How>(x);
      // The last strip may compute some places again.
      for (; place + 2 < outer; place = V::least(outer, place + kStrip)) {
        strip(work, rows, V::least(place, outer - kStrip));
      }
    }
    for (; place < x.count; ++place) alone(work, rows, place);
  }

  template <Kind How>
  static auto strip_for(const Sweep& x) {
    if constexpr (How == Kind::weighted) {
      const std::size_t dense = x.stride == 1 && x.dilation == 1 ? x.kernel : 0;
      if (dense == 3) return places<How, kStrip, 1, 3>;
      if (dense == 5) return places<How, kStrip, 1, 5>;
      if (dense == 7) return places<How, kStrip, 1, 7>;
    }
    return places<How, kStrip, 1>;
  }

  /// Adds a row of `Kernel` taps to places that lie side by side, reading each pixel once.
  template <std::size_t Count, std::size_t Kernel>
  [[gnu::always_inline]] static void add_row(Floats* results, const float* pixel,
                                             std::size_t stride, const float* weight,
                                             std::size_t channels) {
    Floats factors[Kernel];
#pragma GCC unroll 8
    for (std::size_t tap = 0; tap < Kernel; ++tap) {
      factors[tap] = V::load(weight + (tap * channels));
    }
    // In this order, each sum is added to once before any is added to again.
#pragma GCC unroll 8
    for (std::size_t first = 0; first < Kernel; ++first) {
#pragma GCC unroll 8
      for (std::size_t column = first; column + 1 < Count + Kernel; column += Kernel) {
        const Floats value = V::load(pixel + (column * stride));
#pragma GCC unroll 8
        for (std::size_t tap = 0; tap < Kernel; ++tap) {
          if (column - tap < Count) results[column - tap] += value * factors[tap];
        }
      }
    }
  }

  template <Kind How>
  [[gnu::always_inline]] static Floats initial(const Slide& work, std::size_t channel,
                                               std::size_t count) {
    return How == Kind::weighted ? V::load(work.bias + channel, count)
                                 : V::all(How == Kind::largest ? -V::kInfinity : 0);
  }

  template <Kind How>
  [[gnu::always_inline]] static Floats factor_at(const Slide& work, std::size_t weight,
                                                 std::size_t count) {
    return How == Kind::weighted ? V::load(work.weights + weight, count) : Floats{};
  }

  /// Takes `Count` places, or else `Width` vectors of channels, at a time. `Kernel` is 0, or the
  /// window's width if its stride and its dilation are 1.
  template <Kind How, std::size_t Count, std::size_t Width, std::size_t Kernel = 0>
  [[gnu::noinline]] static void places(const Slide& work, const Taps& rows, std::size_t place) {
    const Maps<float>& input = work.input;
    const std::size_t channels = input.channels;
    const std::size_t stride = input.parts[0].stride;
    const Taps columns(input.x, place);
    const float* const corner =
        input.pixel(input.parts[0], work.row / input.y.count, rows.start, columns.start);
    // From one result to the next.
    const std::size_t to_input = Count > 1 ? input.x.stride * stride : V::kLanes;
    const std::size_t to_output = Count > 1 ? channels : V::kLanes;
    constexpr std::size_t kToWeight = Count > 1 ? 0 : V::kLanes;
    const std::size_t to_column = input.x.dilation * stride;
    const std::size_t to_row = input.y.dilation * input.x.size * stride;
    const std::size_t kernel = input.x.kernel;
    const std::size_t taps =
        work.kind == Kind::mean ? rows.count * columns.count : input.y.kernel * kernel;
    float* const out = work.out + (place * channels);
    const std::size_t count = Count * Width > 1 ? V::kLanes : V::least(V::kLanes, channels);
    for (std::size_t next = 0; next < channels; next += Width * V::kLanes) {
      // Likewise, the last vectors may compute some channels again.
      const std::size_t i = V::least(next, channels - (Width * count));
      Floats results[Count * Width];
#pragma GCC unroll 8
      for (std::size_t k = 0; k < Count * Width; ++k) {
        results[k] = initial<How>(work, i + (k * kToWeight), count);
      }
      for (std::size_t row = 0; row < rows.count; ++row) {
        std::size_t at = (row * to_row) + i;
        std::size_t weight = ((((rows.first + row) * kernel) + columns.first) * channels) + i;
        if constexpr (Kernel > 0) {
          add_row<Count, Kernel>(results, corner + at, stride, work.weights + weight, channels);
          continue;
        }
        for (std::size_t left = columns.count; left > 0; --left) {
#pragma GCC unroll 8
          for (std::size_t k = 0; k < Count * Width; ++k) {
            const Floats factor = factor_at<How>(work, weight + (k * kToWeight), count);
            results[k] =
                taken<How>(results[k], V::load(corner + at + (k * to_input), count), factor);
          }
          at += to_column;
          weight += channels;
        }
      }
#pragma GCC unroll 8
      for (std::size_t k = 0; k < Count * Width; ++k) {
        if (How == Kind::mean) results[k] *= 1 / static_cast<float>(taps);
        V::store(out + (k * to_output) + i, results[k], count);
      }
    }
  }

  template <Kind How>
  [[gnu::always_inline]] static Floats taken(Floats result, Floats value, Floats factor) {
    if constexpr (How == Kind::largest) {
      // The comparison sets every bit for a NaN, and max() keeps that.
      // NOLINTNEXTLINE(misc-redundant-expression)
      return V::floats(V::bits(V::max(value, result)) | (value != value));
    } else {
      return result + (How == Kind::weighted ? value * factor : value);
    }
  }
};

}  // namespace ortune::kernels
