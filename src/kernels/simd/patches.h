#pragma once

#include "kernels/simd/vectors.h"

namespace ortune::kernels {

/// The windows of a convolution as the rows of a GEMM (im2row).
template <class Isa, class T>
class Gatherer {
 public:
  static void gather(const Patches<T>& given) {
    const Patches<T> work = given;  // A copy cannot be changed by the stores.
    const Sweep y = work.input.y;
    const Sweep x = work.input.x;
    const MapPart<T> only = work.input.parts[0];
    const std::size_t run = x.kernel * work.input.channels;
    const bool is_dense = work.input.part_count == 1 && only.shift == 0 &&
                          (x.kernel == 1 || (x.dilation == 1 && only.stride == only.channels));
    for (std::size_t done = 0; done < work.count;) {
      const std::size_t column = (work.first + done) % x.count;
      const std::size_t line = (work.first + done) / x.count;
      T* const out = work.out + (done * work.out_stride);
      // A place in the padding before the picture wraps round, and so is past its end too.
      const std::size_t top = (line % y.count * y.stride) - y.before;
      const std::size_t left = (column * x.stride) - x.before;
      if (!is_dense || left >= x.size || left + x.extent() > x.size) {
        by_pixels(given, line / y.count, top, left, out);
        ++done;
        continue;
      }
      const std::size_t places = V::least(V::least(work.count - done, x.count - column),
                                          ((x.size - left - x.extent()) / x.stride) + 1);
      for (std::size_t tap = 0; tap < y.kernel; ++tap) {
        const std::size_t row = top + (tap * y.dilation);
        T* const to = out + (tap * run);
        if (row < y.size) {
          copy_runs(to, work.out_stride, work.input.pixel(only, line / y.count, row, left),
                    x.stride * only.stride, run, places);
        } else {
          fill_runs(to, work.out_stride, work.padding, run, places);
        }
      }
      done += places;
    }
    fill_runs(work.out + (y.kernel * run), work.out_stride, work.padding,
              work.out_stride - (y.kernel * run), work.count);
  }

 private:
  using V = Vectors<Isa>;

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

  [[gnu::noinline]] static void by_pixels(const Patches<T>& work, std::size_t picture,
                                          std::size_t top, std::size_t left, T* out) {
    const Maps<T> input = work.input;
    for (std::size_t down = 0; down < input.y.kernel; ++down) {
      const std::size_t row = top + (down * input.y.dilation);
      for (std::size_t across = 0; across < input.x.kernel; ++across) {
        const std::size_t column = left + (across * input.x.dilation);
        if (row >= input.y.size || column >= input.x.size) {
          fill_runs(out, 0, work.padding, input.channels, 1);
          out += input.channels;
          continue;
        }
        for (std::size_t i = 0; i < input.part_count; ++i) {
          const MapPart<T> part = input.parts[i];
          V::copy(out, input.pixel(part, picture, row, column), part.channels);
          out += part.channels;
        }
      }
    }
  }
};

}  // namespace ortune::kernels
