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
    std::size_t place = 0;
    for (; place < inner; ++place) places<How, 1>(work, rows, place);
    if (work.input.channels >= V::kLanes && outer >= inner + 4) {
      for (; place + 8 <= outer; place += 8) places<How, 8>(work, rows, place);
      // The last strip may compute some places again.
      for (; place + 1 < outer; place = V::least(outer, place + 4)) {
        places<How, 4>(work, rows, V::least(place, outer - 4));
      }
    }
    for (; place < x.count; ++place) places<How, 1>(work, rows, place);
  }

  template <Kind How, std::size_t Count>
  [[gnu::noinline]] static void places(const Slide& work, const Taps& rows, std::size_t place) {
    const Maps<float>& input = work.input;
    const std::size_t channels = input.channels;
    const std::size_t stride = input.parts[0].stride;
    const Taps columns(input.x, place);
    const float* const corner =
        input.pixel(input.parts[0], work.row / input.y.count, rows.start, columns.start);
    const std::size_t to_place = input.x.stride * stride;
    const std::size_t to_column = input.x.dilation * stride;
    const std::size_t to_row = input.y.dilation * input.x.size * stride;
    const std::size_t kernel = input.x.kernel;
    const std::size_t taps =
        work.kind == Kind::mean ? rows.count * columns.count : input.y.kernel * kernel;
    float* const out = work.out + (place * channels);
    // Likewise, the last vector may compute some channels again.
    const std::size_t count = Count > 1 ? V::kLanes : V::least(V::kLanes, channels);
    for (std::size_t next = 0; next < channels; next += V::kLanes) {
      const std::size_t i = V::least(next, channels - count);
      Floats results[Count];
#pragma GCC unroll 8
      for (Floats& result : results) {
        result = How == Kind::weighted ? V::load(work.bias + i, count)
                                       : V::all(How == Kind::largest ? -V::kInfinity : 0);
      }
      for (std::size_t row = 0; row < rows.count; ++row) {
        std::size_t at = (row * to_row) + i;
        std::size_t weight = ((((rows.first + row) * kernel) + columns.first) * channels) + i;
        for (std::size_t left = columns.count; left > 0; --left) {
          const Floats factor =
              How == Kind::weighted ? V::load(work.weights + weight, count) : Floats{};
#pragma GCC unroll 8
          for (std::size_t k = 0; k < Count; ++k) {
            results[k] =
                taken<How>(results[k], V::load(corner + at + (k * to_place), count), factor);
          }
          at += to_column;
          weight += channels;
        }
      }
#pragma GCC unroll 8
      for (std::size_t k = 0; k < Count; ++k) {
        if (How == Kind::mean) results[k] *= 1 / static_cast<float>(taps);
        V::store(out + (k * channels) + i, results[k], count);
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
