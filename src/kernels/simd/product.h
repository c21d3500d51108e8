#pragma once

#include "kernels/simd/vectors.h"

namespace ortune::kernels {

/// A strip of the weights stays in the first-level cache while all rows pass over it.
template <class Isa>
class Multiplier {
 public:
  static void multiply(const Product& work) {
    if (Isa::kExactSums || work.terms == 4) {
      strips<4>(work);
    } else if constexpr (!Isa::kExactSums) {
      (work.terms == 2 ? strips<2> : strips<1>)(work);
    }
  }

 private:
  using V = Vectors<Isa>;
  using Floats = V::Floats;
  using Ints = V::Ints;

  static constexpr std::size_t kVectors = Isa::kVectors;
  static constexpr std::size_t kColumns = kVectors * V::kLanes;
  static constexpr std::size_t kQuadBytes = 4 * kPanelColumns;
  static constexpr std::size_t kFetchTurns = 2;
  static_assert(kColumnStep % kColumns == 0 && kColumns % kPanelColumns == 0);

  template <int Terms>
  static void strips(const Product& work) {
    for (std::size_t column = 0; column < work.columns; column += kColumns) {
      for (std::size_t row = 0; row < work.rows; row += Isa::kRows) {
        tile_of<Terms, Isa::kRows>(work, row, column);
      }
    }
    // GELU is a separate loop, because a tile uses all of the registers.
    for (std::size_t row = 0; work.gelu && row < work.rows; ++row) {
      float* out = work.out + (row * work.out_stride);
      V::along(work.columns, [out](std::size_t i, std::size_t count) {
        V::store(out + i, V::gelu(V::load(out + i, count)), count);
      });
    }
  }

  template <int Terms, std::size_t Count>
  static void tile_of(const Product& work, std::size_t row, std::size_t column) {
    if constexpr (Count > 1) {
      if (work.rows - row < Count) {
        tile_of<Terms, Count - 1>(work, row, column);
        return;
      }
    }
    tile<Terms, Count>(work, row, column);
  }

  /// Broadcasts four bytes. Loaded as a float, that takes one instruction.
  static Ints quad(const std::uint8_t* input) {
    return V::bits(V::all(V::template load_as<float>(input)));
  }

  template <int Terms, std::size_t Count>
  [[gnu::noinline]] static void tile(const Product& work, std::size_t row, std::size_t column) {
    const std::size_t depth = work.depth;
    const std::uint8_t* input = work.input + (row * depth);
    const std::int8_t* weights = work.weights + (column * depth);
    Ints sums[Count][kVectors] = {};
    // The tiles of a strip take turns to prefetch the next strip from memory.
    const std::size_t turn = row / Isa::kRows % kFetchTurns;
    const std::uintptr_t ahead = (kColumns * depth) + (turn * kQuadBytes);
    for (const std::uint8_t* end = input + depth; input != end; input += kDepthStep) {
      Ints low[kVectors];
      Ints high[kVectors];
#pragma GCC unroll 4
      for (std::size_t v = 0; v < kVectors; ++v) {
        const std::size_t lane = v * V::kLanes;
        const std::int8_t* at =
            weights + (lane / kPanelColumns * kPanelColumns * depth) + (lane % kPanelColumns * 4);
        low[v] = V::template load_as<Ints>(at);
        high[v] = V::template load_as<Ints>(at + kQuadBytes);
      }
      weights += 2 * kQuadBytes;
      const std::uintptr_t next =
          reinterpret_cast<std::uintptr_t>(weights) + ahead;    // May be past the end.
      __builtin_prefetch(reinterpret_cast<const void*>(next));  // NOLINT(*-no-int-to-ptr)
#pragma GCC unroll 16
      for (std::size_t r = 0; r < Count; ++r) {
        const Ints first = quad(input + (r * depth));
        const Ints second = quad(input + (r * depth) + 4);
#pragma GCC unroll 4
        for (std::size_t v = 0; v < kVectors; ++v) {
          sums[r][v] = Isa::template dot<Terms>(sums[r][v], first, low[v], second, high[v]);
        }
      }
    }
#pragma GCC unroll 4
    for (std::size_t v = 0; v < kVectors; ++v) {
      const std::size_t at = column + (v * V::kLanes);
      if (at >= work.columns) break;
      const Ints offset =
          V::template load_as<Ints>(work.weight_sums + at) * (Isa::kInputShift - work.zero_point);
      const Floats scales = V::load(work.column_scales + at);
      const Floats bias = V::load(work.bias + at);
      const float* row_scales = work.row_scales + row;
      const std::size_t stride = work.out_stride;
      const std::size_t count = work.columns - at;
      float* out = work.out + (row * stride) + at;
#pragma GCC unroll 16
      for (std::size_t r = 0; r < Count; ++r) {
        const Floats steps = __builtin_convertvector(sums[r][v] + offset, Floats);
        V::store(out + (r * stride), (steps * row_scales[r] * scales) + bias, count);
      }
    }
  }
};

}  // namespace ortune::kernels
