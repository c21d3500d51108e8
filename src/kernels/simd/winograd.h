#pragma once

#include "kernels/simd/pixels.h"
#include "kernels/simd/product.h"

namespace ortune::kernels {

/// The tiles' inputs are transformed once. Each panel of outputs then takes a GEMM for each
/// position, and is transformed back while its sums are still in cache.
template <class Isa, std::size_t Side>
class Winograd {
 public:
  static void convolve(const Tiles& work) {
    const std::size_t channels = work.input.channels;
    const std::size_t stride = work.position_stride();
    float* const zeros = work.scratch + (kPositions * stride);
    float* const sums = zeros + stride;
    __builtin_memset(zeros, 0, channels * sizeof(float));
    for_each_tile(work, [&](std::size_t tile, const Place& place) {
      transform_input(work, place, zeros, work.scratch + (tile * channels));
    });
    const Epilogue& end = work.epilogue;
    const bool at_once = end.is_simple();
    const float* weights = work.weights;
    for (std::size_t first = 0; first < work.outputs; first += kColumns) {
      const std::size_t outputs = V::least(kColumns, work.outputs - first);
      for (std::size_t at = 0; at < kPositions; ++at, weights += channels * kColumns) {
        Multiplier<Isa, float>::sum_panel({.rows = work.count,
                                           .columns = outputs,
                                           .steps = channels,
                                           .input = work.scratch + (at * stride),
                                           .input_stride = channels,
                                           .weights = weights,
                                           .sums = sums + (at * kColumns),
                                           .sums_stride = kSumsStride});
      }
      for_each_tile(work, [&](std::size_t tile, const Place& place) {
        transform_sums(work, place, sums + (tile * kSumsStride), first, at_once ? end : Epilogue());
      });
    }
    if (at_once) return;
    for_each_tile(work, [&](std::size_t /*tile*/, const Place& place) {
      for (std::size_t row = 0; row < place.rows; ++row) {
        const std::size_t pixel = place.pixel + (row * work.input.x.count);
        float* const out = work.out + (pixel * work.out_stride);
        PixelKernels<Isa>::combine({.input = {{out, work.out_stride}, place.columns, work.outputs},
                                    .epilogue = end.from(pixel, 0),
                                    .out = out,
                                    .out_stride = work.out_stride});
      }
    });
  }

 private:
  using V = Vectors<Isa>;
  using Floats = V::Floats;

  static constexpr std::size_t kPoints = Side + 2;
  static constexpr std::size_t kPositions = kPoints * kPoints;
  static constexpr std::size_t kColumns = Isa::kVectors * V::kLanes;
  static constexpr std::size_t kSumsStride = (kPositions * kColumns) + 16;
  static constexpr float kA = winograd::kNear;
  static constexpr float kB = winograd::kFar;

  /// A tile of the result.
  struct Place {
    std::size_t picture = 0;
    std::size_t top = 0;
    std::size_t left = 0;
    std::size_t pixel = 0;  ///< Its first, counted through all pictures.
    std::size_t rows = 0;
    std::size_t columns = 0;
  };

  template <class Visit>
  [[gnu::always_inline]] static void for_each_tile(const Tiles& work, Visit visit) {
    const std::size_t height = work.input.y.count;
    const std::size_t width = work.input.x.count;
    Place place{.picture = work.first / work.across() / work.down(),
                .top = work.first / work.across() % work.down() * Side,
                .left = work.first % work.across() * Side};
    for (std::size_t tile = 0; tile < work.count; ++tile) {
      place.pixel = (((place.picture * height) + place.top) * width) + place.left;
      place.rows = V::least(Side, height - place.top);
      place.columns = V::least(Side, width - place.left);
      visit(tile, place);
      place.left += Side;
      if (place.left < width) continue;
      place.left = 0;
      place.top += Side;
      if (place.top < height) continue;
      place.top = 0;
      ++place.picture;
    }
  }

  /// From kPoints pixels to the values at the points. `get(i)` and `put(i, value)` access them.
  template <class Get, class Put>
  [[gnu::always_inline]] static void forward(Get get, Put put) {
    const Floats d1 = get(1);
    const Floats d2 = get(2);
    const Floats d3 = get(3);
    if constexpr (Side == 2) {
      put(0, d2 - get(0));
      put(1, d2 + d1);
      put(2, d2 - d1);
      put(3, d3 - d1);
    } else {
      constexpr float kProduct = kA * kA * kB * kB;
      constexpr float kSum = (kA * kA) + (kB * kB);
      const Floats d4 = get(4);
      const Floats near_even = d4 - (kB * kB * d2);
      const Floats near_odd = d3 - (kB * kB * d1);
      const Floats far_even = d4 - (kA * kA * d2);
      const Floats far_odd = d3 - (kA * kA * d1);
      put(0, (kProduct * get(0)) + (d4 - (kSum * d2)));
      put(1, near_even + (kA * near_odd));
      put(2, near_even - (kA * near_odd));
      put(3, far_even + (kB * far_odd));
      put(4, far_even - (kB * far_odd));
      put(5, (kProduct * d1) + (get(5) - (kSum * d3)));
    }
  }

  /// From the products at the points to Side pixels.
  template <class Get, class Put>
  [[gnu::always_inline]] static void backward(Get get, Put put) {
    const Floats near_even = get(1) + get(2);
    const Floats near_odd = get(1) - get(2);
    if constexpr (Side == 2) {
      put(0, get(0) + near_even);
      put(1, near_odd + get(3));
    } else {
      const Floats far_even = get(3) + get(4);
      const Floats far_odd = get(3) - get(4);
      put(0, get(0) + near_even + far_even);
      put(1, (kA * near_odd) + (kB * far_odd));
      put(2, (kA * kA * near_even) + (kB * kB * far_even));
      put(3, (kA * kA * kA * near_odd) + ((kB * kB * kB * far_odd) + get(5)));
    }
  }

  [[gnu::noinline, gnu::flatten]] static void transform_input(const Tiles& work, const Place& place,
                                                              const float* zeros, float* out) {
    const Maps<float>& input = work.input;
    const std::size_t stride = work.position_stride();
    for (std::size_t index = 0; index < input.part_count; ++index) {
      const MapPart<float> part = input.parts[index];
      const float* pixels[kPositions];
      for (std::size_t y = 0; y < kPoints; ++y) {
        // A place in the padding before the picture wraps round, and so is past its end too.
        const std::size_t row = place.top + y - input.y.before;
        const float* const line =
            row < input.y.size ? input.pixel(part, place.picture, row, 0) : nullptr;
#pragma GCC unroll 6
        for (std::size_t x = 0; x < kPoints; ++x) {
          const std::size_t column = place.left + x - input.x.before;
          pixels[(y * kPoints) + x] = line != nullptr && column < input.x.size
                                          ? line + ((column >> part.shift) * part.stride)
                                          : zeros;
        }
      }
      // The last vector may compute some channels again.
      for (std::size_t next = 0; next < part.channels; next += V::kLanes) {
        const std::size_t i = V::least(next, part.channels - V::kLanes);
        Floats half[kPositions];
        for (std::size_t y = 0; y < kPoints; ++y) {
          forward([&](std::size_t x) { return V::load(pixels[(y * kPoints) + x] + i); },
                  [&](std::size_t x, Floats value) { half[(y * kPoints) + x] = value; });
        }
        for (std::size_t x = 0; x < kPoints; ++x) {
          float* const to = out + i + (x * stride);
          forward(
              [&](std::size_t y) { return half[(y * kPoints) + x]; },
              [&](std::size_t y, Floats value) { V::store(to + (y * kPoints * stride), value); });
        }
      }
      out += part.channels;
    }
  }

  /// For the panel that starts at the output `first`. `given` is simple.
  [[gnu::noinline, gnu::flatten]] static void transform_sums(const Tiles& work, const Place& tile,
                                                             const float* sums, std::size_t first,
                                                             const Epilogue& given) {
    const Place place = tile;  // A copy cannot be changed by the stores.
    const Epilogue end = given.from(place.pixel, first);
    const std::size_t width = work.input.x.count;
    const std::size_t stride = work.out_stride;
    float* const out = work.out + (place.pixel * stride) + first;
    const Floats least = V::all(end.least());
    V::along(V::least(kColumns, work.outputs - first), [&](std::size_t i, std::size_t count) {
      Floats half[Side * kPoints];
      for (std::size_t x = 0; x < kPoints; ++x) {
        backward(
            [&](std::size_t y) { return V::load(sums + (((y * kPoints) + x) * kColumns) + i); },
            [&](std::size_t y, Floats value) { half[(y * kPoints) + x] = value; });
      }
      const Floats bias = V::load(work.bias + first + i);
      for (std::size_t y = 0; y < place.rows; ++y) {
        const float* const residual = end.from(y * width, i).residual.data;
        float* const to = out + (y * width * stride) + i;
        backward([&](std::size_t x) { return half[(y * kPoints) + x]; },
                 [&](std::size_t x, Floats value) {
                   if (x >= place.columns) return;
                   value += bias;
                   if (residual != nullptr) {
                     value += V::load(residual + (x * end.residual.stride), count);
                   }
                   V::store(to + (x * stride), V::max(least, value), count);
                 });
      }
    });
  }
};

template <class Isa>
void convolve_tiles(const Tiles& work) {
  (work.side == 4 ? Winograd<Isa, 4>::convolve : Winograd<Isa, 2>::convolve)(work);
}

}  // namespace ortune::kernels
