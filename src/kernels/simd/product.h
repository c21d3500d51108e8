#pragma once

#include <type_traits>

#include "kernels/simd/activations.h"

namespace ortune::kernels {

/// A GEMM on weights of one type. A block of one panel's weights stays in the first-level cache
/// while all rows pass over it, and they take turns to prefetch the next block.
template <class Isa, class Weight, int Terms = 4>
class Multiplier {
 public:
  static void multiply(const Product& work) {
    const std::size_t steps = work.layout.steps;
    const std::size_t blocks = (steps + kBlockSteps - 1) / kBlockSteps;
    const std::size_t block_steps = round_up((steps + blocks - 1) / blocks, 2);
    const std::size_t tiles = round_up(work.rows, kRows) / kRows;
    const std::size_t outputs_a_panel = width_of(work);
    Tile tile{.stride = steps,
              .weights = static_cast<const float*>(work.weights),
              .fetch_step = V::least(kLine, ((kColumns * kStepsATurn * 4) + tiles - 1) / tiles)};
    for (std::size_t panel = 0; panel * outputs_a_panel < work.outputs; ++panel) {
      for (std::size_t step = 0; step < steps; step += block_steps) {
        tile.steps = V::least(block_steps, steps - step);
        tile.resumes = step > 0;
        tile.fetch = reinterpret_cast<std::uintptr_t>(tile.weights + (tile.steps * kColumns));
        for (std::size_t row = 0; row < work.rows; row += kRows) {
          const std::size_t rows = V::least(kRows, work.rows - row);
          tile.input = static_cast<const float*>(work.input) + (row * steps) + step;
          const std::size_t waiting = row % kRowsAFinish;
          tile.sums = work.scratch + ((blocks > 1 ? row : waiting) * kColumns);
          accumulate_up_to<kRows>(tile, rows);
          if (step + tile.steps == steps &&
              (waiting + rows == kRowsAFinish || row + rows == work.rows)) {
            finish(work, tile.sums - (waiting * kColumns), row - waiting, waiting + rows, panel);
          }
        }
        tile.weights += tile.steps * kColumns;
      }
    }
  }

 private:
  using V = Vectors<Isa>;
  using Floats = V::Floats;
  using Ints = V::Ints;

  static constexpr bool kInt8 = sizeof(Weight) == 1;
  static constexpr bool kScaled = std::is_integral_v<Weight>;
  using Cells = std::conditional_t<kScaled, Ints, Floats>;

  static constexpr std::size_t kRows = kInt8 ? Isa::kInt8Rows : Isa::kFloatRows;
  static constexpr std::size_t kVectors = Isa::kVectors;
  static constexpr std::size_t kColumns = kVectors * V::kLanes;
  /// A narrow tile has too few values to hide the epilogue's latency, so several wait for it.
  static constexpr std::size_t kRowsAFinish = kVectors < 4 ? round_up(24, kRows) : kRows;
  static constexpr std::size_t kLine = 64;
  static constexpr std::size_t kBlockSteps = 24 * std::size_t{1024} / (4 * kColumns);
  static constexpr std::size_t kStepsATurn = kInt8 && !Isa::kExactSums ? 2 : 1;

  /// Cells are addressed as floats, whatever they hold.
  struct Tile {
    const float* input = nullptr;
    std::size_t stride = 0;
    const float* weights = nullptr;
    std::size_t steps = 0;
    float* sums = nullptr;
    bool resumes = false;      ///< `sums` holds those of the earlier blocks.
    std::uintptr_t fetch = 0;  ///< It may lie past the end of the weights.
    std::size_t fetch_step = 0;
  };

  /// The outputs of a panel. Code for one instruction set must not call PanelLayout's functions,
  /// since the linker could keep its copy of them for all.
  static std::size_t width_of(const Product& work) {
    return work.layout.gated ? kColumns / 2 : kColumns;
  }

  static Cells cells(const float* from) { return V::template load_as<Cells>(from); }
  static Cells spread(const float* cell) {
    return __builtin_bit_cast(Cells, V::all(V::template load_as<float>(cell)));
  }

  template <std::size_t Count>
  static void accumulate_up_to(Tile& tile, std::size_t rows) {
    if constexpr (Count > 1) {
      if (rows < Count) {
        accumulate_up_to<Count - 1>(tile, rows);
        return;
      }
    }
    accumulate<Count>(tile);
  }

  template <std::size_t Count>
  [[gnu::noinline]] static void accumulate(Tile& tile) {
    Cells sums[Count * kVectors];
#pragma GCC unroll 32
    for (std::size_t i = 0; i < Count * kVectors; ++i) {
      sums[i] = tile.resumes ? cells(tile.sums + (i * V::kLanes)) : Cells{};
    }
    const float* input = tile.input;
    const float* weights = tile.weights;
    const float* const end = input + tile.steps;
    const std::size_t stride = tile.stride;
    const std::size_t fetch_step = tile.fetch_step;
    std::uintptr_t fetch = tile.fetch;
    do {
      __builtin_prefetch(reinterpret_cast<const void*>(fetch), 0, 2);  // NOLINT(*-no-int-to-ptr)
      fetch += fetch_step;
      Cells own[kStepsATurn * kVectors];
#pragma GCC unroll 8
      for (std::size_t v = 0; v < kStepsATurn * kVectors; ++v) {
        own[v] = cells(weights + (v * V::kLanes));
      }
#pragma GCC unroll 8
      for (std::size_t r = 0; r < Count; ++r) {
        const Cells first = spread(input + (r * stride));
        [[maybe_unused]] const Cells second = spread(input + (r * stride) + kStepsATurn - 1);
#pragma GCC unroll 4
        for (std::size_t v = 0; v < kVectors; ++v) {
          Cells& sum = sums[(r * kVectors) + v];
          if constexpr (!kScaled) {
            sum += first * own[v];
          } else if constexpr (!kInt8) {
            sum = Isa::dot16(sum, first, own[v]);
          } else if constexpr (Isa::kExactSums) {
            sum = Isa::dot(sum, first, own[v]);
          } else {
            sum = Isa::template dot<Terms>(sum, first, own[v], second, own[kVectors + v]);
          }
        }
      }
      input += kStepsATurn;
      weights += kStepsATurn * kColumns;
    } while (input != end);
    tile.fetch = fetch;
    float* const out = tile.sums;
#pragma GCC unroll 32
    for (std::size_t i = 0; i < Count * kVectors; ++i) {
      V::store(out + (i * V::kLanes), __builtin_bit_cast(Floats, sums[i]));
    }
  }

  /// Turns the sums of one vector of stored columns into the layer's values.
  struct Rescaler {
    Rescaler(const Product& work, std::size_t column) : bias(V::load(work.bias + column)) {
      if constexpr (kInt8) {
        offset = V::template load_as<Ints>(work.weight_sums + column) *
                 (Isa::kInputShift - work.zero_point);
      }
      if constexpr (kScaled) scales = V::load(work.column_scales + column);
    }

    [[gnu::always_inline]] Floats operator()(const float* sums, float row_scale) const {
      if constexpr (kScaled) {
        return (__builtin_convertvector(cells(sums) + offset, Floats) * row_scale * scales) + bias;
      } else {
        return cells(sums) + bias;
      }
    }

    Floats bias;
    Ints offset{};
    Floats scales{};
  };

  [[gnu::noinline, gnu::flatten]] static void finish(const Product& work, const float* sums,
                                                     std::size_t row, std::size_t rows,
                                                     std::size_t panel) {
    const bool gated = work.layout.gated;
    const std::size_t width = width_of(work);
    const std::size_t stride = work.out_stride;
    const float* const row_scales = kScaled ? work.row_scales + row : nullptr;
    float* const out = work.out + (row * stride) + (panel * width);
    Activations<Isa>::with(work.activation, work.slope, [&](auto activate) {
      V::along(V::least(width, work.outputs - (panel * width)),
               [&](std::size_t i, std::size_t count) {
                 const std::size_t beside = gated ? i + width : i;
                 const Rescaler gate(work, (panel * kColumns) + i);
                 const Rescaler other(work, (panel * kColumns) + beside);
                 for (std::size_t r = 0; r < rows; ++r) {
                   const float scale = kScaled ? row_scales[r] : 1;
                   Floats value = activate(gate(sums + (r * kColumns) + i, scale));
                   if (gated) value *= other(sums + (r * kColumns) + beside, scale);
                   V::store(out + (r * stride) + i, value, count);
                 }
               });
    });
  }
};

template <class Isa>
void multiply_bytes(const Product& work) {
  if (Isa::kExactSums || work.terms == 4) {
    Multiplier<Isa, std::int8_t>::multiply(work);
  } else if constexpr (!Isa::kExactSums) {
    (work.terms == 2 ? Multiplier<Isa, std::int8_t, 2>::multiply
                     : Multiplier<Isa, std::int8_t, 1>::multiply)(work);
  }
}

}  // namespace ortune::kernels
