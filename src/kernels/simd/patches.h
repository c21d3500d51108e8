#pragma once

#include "kernels/simd/vectors.h"

namespace ortune::kernels {

/// The windows of a convolution as the rows of a GEMM (im2row).
template <class Isa, class T>
class Gatherer {
 public:
  static void gather(const Patches<T>& work) {
    const Sweep& y = work.input.y;
    const Sweep& x = work.input.x;
    const std::size_t run = x.kernel * work.input.channels;
    for (std::size_t done = 0; done < work.count;) {
      const std::size_t column = (work.first + done) % x.count;
      const std::size_t line = (work.first + done) / x.count;
      // A place in the padding before the picture wraps round, and so is past its end too.
      const std::size_t top = (line % y.count * y.stride) - y.before;
      Strip strip{.picture = line / y.count, .left = (column * x.stride) - x.before};
      strip.inside = strip.left < x.size && strip.left + x.extent() <= x.size;
      if (strip.inside) {
        strip.places = V::least(V::least(work.count - done, x.count - column),
                                ((x.size - strip.left - x.extent()) / x.stride) + 1);
      }
      for (std::size_t tap = 0; tap < y.kernel; ++tap) {
        T* const out = work.out + (done * work.out_stride) + (tap * run);
        strip.row = top + (tap * y.dilation);
        if (strip.row < y.size) {
          gather_row(work, strip, out);
        } else {
          fill_runs(out, work.out_stride, work.padding, run, strip.places);
        }
      }
      done += strip.places;
    }
    fill_runs(work.out + (y.kernel * run), work.out_stride, work.padding,
              work.out_stride - (y.kernel * run), work.count);
  }

 private:
  using V = Vectors<Isa>;

  /// One row of the windows of some places that follow each other.
  struct Strip {
    std::size_t picture = 0;
    std::size_t row = 0;
    std::size_t left = 0;
    std::size_t places = 1;
    bool inside = false;  ///< No column is padding. Otherwise there is one place.
  };

  static void gather_row(const Patches<T>& work, const Strip& strip, T* out) {
    const Maps<T>& input = work.input;
    const Sweep& x = input.x;
    if (const MapPart<T>& only = input.parts[0]; strip.inside && input.part_count == 1 &&
                                                 only.shift == 0 && x.dilation == 1 &&
                                                 only.stride == only.channels) {
      copy_runs(out, work.out_stride, input.pixel(only, strip.picture, strip.row, strip.left),
                x.stride * only.stride, x.kernel * only.channels, strip.places);
      return;
    }
    for (std::size_t tap = 0; tap < x.kernel; ++tap) {
      const std::size_t column = strip.left + (tap * x.dilation);
      if (column >= x.size) {
        fill_runs(out, 0, work.padding, input.channels, 1);
        out += input.channels;
        continue;
      }
      for (std::size_t i = 0; i < input.part_count; ++i) {
        // In an enlarged part, every so many places have evenly spaced pixels.
        const MapPart<T>& part = input.parts[i];
        const std::size_t period = std::size_t{1} << part.shift;
        for (std::size_t first = 0; first < V::least(period, strip.places); ++first) {
          copy_runs(out + (first * work.out_stride), period * work.out_stride,
                    input.pixel(part, strip.picture, strip.row, column + (first * x.stride)),
                    x.stride * part.stride, part.channels,
                    (strip.places - first + period - 1) >> part.shift);
        }
        out += part.channels;
      }
    }
  }

  [[gnu::noinline]] static void copy_runs(T* to, std::size_t to_stride, const T* from,
                                          std::size_t from_stride, std::size_t run,
                                          std::size_t count) {
    // A first layer's runs are so short that a loop over each would cost more than the GEMM.
    if (run * sizeof(T) < 2 * sizeof(typename V::Floats)) {
      for (std::size_t i = 0; i < count; ++i) {
        V::template copy_few<sizeof(typename V::Floats)>(to + (i * to_stride),
                                                         from + (i * from_stride), run);
      }
      return;
    }
    for (std::size_t i = 0; i < count; ++i) {
      V::copy(to + (i * to_stride), from + (i * from_stride), run);
    }
  }

  static void fill_runs(T* to, std::size_t stride, T value, std::size_t run, std::size_t count) {
    constexpr std::size_t kAtATime = sizeof(typename V::Floats) / sizeof(T);
    T values[kAtATime];
    for (T& each : values) each = value;
    for (std::size_t i = 0; run > 0 && i < count; ++i) {
      for (std::size_t k = 0; k < run; k += kAtATime) {
        V::copy(to + (i * stride) + k, values, V::least(kAtATime, run - k));
      }
    }
  }
};

}  // namespace ortune::kernels
