#pragma once

#include "kernels/simd/activations.h"
#include "kernels/simd/range.h"

namespace ortune::kernels {

/// The kernels that take the pixels of a feature map in any order.
template <class Isa>
class PixelKernels {
 public:
  [[gnu::noinline, gnu::flatten]] static void combine(const Combination& given) {
    const Combination work = given;  // A copy cannot be changed by the stores.
    const Rows input = work.input.rows;
    using Active = Activations<Isa>;
    Active::in_groups(work.input.count, [&](auto pixel_of) {
      V::along(work.input.channels, [&](std::size_t i, std::size_t count) {
        const Floats gain = work.gain == nullptr ? V::all(1) : V::load(work.gain + i, count);
        const Floats shift = work.shift == nullptr ? -Floats{} : V::load(work.shift + i, count);
        typename Active::Several values;
        Active::each([&](std::size_t k) {
          values[k] =
              (V::load(input.data + (pixel_of(k) * input.stride) + i, count) * gain) + shift;
        });
        Active::finish(work.epilogue, values, pixel_of, i, count);
        Active::each([&](std::size_t k) {
          V::store(work.out + (pixel_of(k) * work.out_stride) + i, values[k], count);
        });
      });
    });
  }

  static void add_up(const Pixels& input, float* out) {
    constexpr std::size_t kAtATime = 32;
    const std::size_t stride = input.rows.stride;
    for (std::size_t first = 0; first < input.count; first += kAtATime) {
      const std::size_t pixels = V::least(kAtATime, input.count - first);
      V::along(input.channels, [&](std::size_t i, std::size_t count) {
        const float* const from = input.rows.data + (first * stride) + i;
        Floats even = pixels % 2 == 0 ? Floats{} : V::load(from, count);
        Floats odd{};
        for (std::size_t pixel = pixels % 2; pixel < pixels; pixel += 2) {
          even += V::load(from + (pixel * stride), count);
          odd += V::load(from + ((pixel + 1) * stride), count);
        }
        V::store(out + i, even + odd + (first == 0 ? Floats{} : V::load(out + i, count)), count);
      });
    }
  }

  static float scale_of(const Pixels& given, const Quantisation& how) {
    const Pixels input = given;
    const float* const smoothing = how.smoothing;
    Range<Isa> range;
    for (std::size_t pixel = 0; pixel < input.count; ++pixel) {
      const float* const from = input.rows.data + (pixel * input.rows.stride);
      V::along(input.channels, [&](std::size_t i, std::size_t count) {
        range.add(smoothed(from, smoothing, i, count));
      });
    }
    return range.scale(how);
  }

  static void quantise(const Pixels& given, const Quantisation& how, float scale,
                       std::uint8_t* out) {
    const Pixels input = given;
    const float* const smoothing = how.smoothing;
    const float inverse = 1 / scale;
    const float rounder = V::kRounder + static_cast<float>(how.zero_point);
    for (std::size_t pixel = 0; pixel < input.count; ++pixel, out += input.channels) {
      const float* const from = input.rows.data + (pixel * input.rows.stride);
      V::along(input.channels, [=](std::size_t i, std::size_t count) {
        const auto bytes =
            Isa::narrow(V::bits((smoothed(from, smoothing, i, count) * inverse) + rounder));
        __builtin_memcpy(out + i, &bytes, count);
      });
    }
  }

 private:
  using V = Vectors<Isa>;
  using Floats = V::Floats;

  [[gnu::always_inline]] static Floats smoothed(const float* pixel, const float* smoothing,
                                                std::size_t i, std::size_t count) {
    const Floats value = V::load(pixel + i, count);
    return smoothing == nullptr ? value : value * V::load(smoothing + i, count);
  }
};

}  // namespace ortune::kernels
