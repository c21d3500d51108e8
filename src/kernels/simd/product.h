#pragma once

#include <type_traits>

#include "kernels/simd/activations.h"

namespace ortune::kernels {

/// Turns the sums of one vector of stored columns into the layer's values.
template <class Isa, class Weight>
struct Rescaler {
  using V = Vectors<Isa>;
  using Floats = V::Floats;
  using Ints = V::Ints;

  Rescaler() = default;
  Rescaler(const Product& work, std::size_t column) : bias(V::load(work.bias + column)) {
    if constexpr (sizeof(Weight) == 1) {
      offset = V::template load_as<Ints>(work.weight_sums + column) *
               (Isa::kInputShift - work.zero_point);
    }
    if constexpr (std::is_integral_v<Weight>) scales = V::load(work.column_scales + column);
  }

  [[gnu::always_inline]] Floats operator()(Floats sums, float /*row_scale*/) const {
    return sums + bias;
  }
  [[gnu::always_inline]] Floats operator()(Ints sums, float row_scale) const {
    return (__builtin_convertvector(sums + offset, Floats) * row_scale * scales) + bias;
  }

  Floats bias{};
  Ints offset{};
  Floats scales{};
};

/// A GEMM on weights of one type. A block of one panel's weights stays in the first-level cache
/// while all rows pass over it, and they take turns to prefetch the next block.
template <class Isa, class Weight, int Terms = 4>
class Multiplier {
 public:
  /// The sums of one panel. Cells are addressed as floats, whatever they hold.
  struct Panel {
    std::size_t rows = 0;
    std::size_t columns = 0;  ///< Sums after these may be left unwritten.
    std::size_t steps = 0;
    const float* input = nullptr;
    std::size_t input_stride = 0;
    const float* weights = nullptr;
    float* sums = nullptr;
    std::size_t sums_stride = 0;
    /// With these, one for each vector, the tiles apply them and a simple `epilogue` as they store.
    const Rescaler<Isa, Weight>* rescalers = nullptr;
    const float* row_scales = nullptr;
    Epilogue epilogue;
    Rows results;  ///< Where they will go. Those lines are fetched ahead, as the residual's are.
  };

  static void sum_panel(const Panel& panel) {
    walk(panel, panel.rows,
         [](const float* /*sums*/, std::size_t /*row*/, std::size_t /*rows*/) {});
  }

  static void multiply(const Product& work) {
    const std::size_t steps = work.layout.steps;
    const std::size_t width = width_of(work);
    Panel panel{.rows = work.rows,
                .steps = steps,
                .input = static_cast<const float*>(work.input),
                .input_stride = work.input_stride,
                .weights = static_cast<const float*>(work.weights),
                .sums = work.scratch,
                .sums_stride = kColumns,
                .row_scales = work.row_scales};
    for (std::size_t index = 0; index * width < work.outputs; ++index) {
      panel.columns = work.layout.gated ? kColumns : work.outputs - (index * width);
      panel.epilogue = work.epilogue.from(0, index * width);
      panel.results = {work.out + (index * width), work.out_stride};
      if (!work.layout.gated && panel.columns >= kColumns && work.epilogue.is_simple()) {
        Panel direct = panel;
        direct.sums = work.out + (index * kColumns);
        direct.sums_stride = work.out_stride;
        Rescale rescalers[kVectors];
        for (std::size_t v = 0; v < kVectors; ++v) {
          rescalers[v] = {work, (index * kColumns) + (v * V::kLanes)};
        }
        direct.rescalers = rescalers;
        sum_panel(direct);
      } else {
        walk(panel, kRowsAFinish, [&](const float* sums, std::size_t row, std::size_t rows) {
          finish(work, sums, row, rows, index);
        });
      }
      panel.weights += steps * kColumns;
    }
  }

 private:
  using V = Vectors<Isa>;
  using Floats = V::Floats;
  using Ints = V::Ints;

  static constexpr bool kInt8 = sizeof(Weight) == 1;
  static constexpr bool kScaled = std::is_integral_v<Weight>;
  using Rescale = Rescaler<Isa, Weight>;
  using Cells = std::conditional_t<kScaled, Ints, Floats>;

  static constexpr std::size_t kRows = kInt8 ? Isa::kInt8Rows : Isa::kFloatRows;
  static constexpr std::size_t kVectors = Isa::kVectors;
  static constexpr std::size_t kColumns = kVectors * V::kLanes;
  /// A tile has too few values to hide the epilogue's latency, so several wait for it.
  static constexpr std::size_t kRowsAFinish = round_up(kVectors < 4 ? 24 : 12, kRows);
  static constexpr std::size_t kLine = 64;
  static constexpr std::size_t kBlockSteps = 24 * std::size_t{1024} / (4 * kColumns);
  static constexpr std::size_t kStepsATurn = kInt8 && !Isa::kExactSums ? 2 : 1;

  struct Tile {
    const float* input = nullptr;
    std::size_t stride = 0;
    const float* weights = nullptr;
    std::size_t steps = 0;
    float* sums = nullptr;
    std::size_t sums_stride = 0;
    bool resumes = false;      ///< `sums` holds those of the earlier blocks.
    std::uintptr_t fetch = 0;  ///< It may lie past the end of the weights.
    std::size_t fetch_step = 0;
    const Rescale* rescalers =
        nullptr;  ///< Null unless these sums are the last, and to be finished.
    const float* row_scales = nullptr;
    Rows residual;
    float least = 0;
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

  /// Calls `done(sums, row, rows)` for each `together` rows. Later ones may overwrite their sums.
  template <class Done>
  [[gnu::always_inline]] static void walk(const Panel& panel, std::size_t together, Done done) {
    const std::size_t steps = panel.steps;
    const std::size_t blocks = (steps + kBlockSteps - 1) / kBlockSteps;
    const std::size_t block_steps =
        blocks == 1 ? steps : round_up((steps + blocks - 1) / blocks, 2);
    const auto tiles = static_cast<unsigned>(round_up(panel.rows, kRows) / kRows);
    constexpr auto kTurnBytes = static_cast<unsigned>(kColumns * kStepsATurn * 4);
    Tile tile{.stride = panel.input_stride,
              .weights = panel.weights,
              .sums_stride = panel.sums_stride,
              .fetch_step = V::least(kLine, (kTurnBytes + tiles - 1) / tiles),
              .least = panel.epilogue.least()};
    for (std::size_t step = 0; step < steps; step += block_steps) {
      tile.steps = V::least(block_steps, steps - step);
      tile.resumes = step > 0;
      if (step + tile.steps == steps) tile.rescalers = panel.rescalers;
      tile.fetch = reinterpret_cast<std::uintptr_t>(tile.weights + (tile.steps * kColumns));
      for (std::size_t first = 0; first < panel.rows; first += together) {
        const std::size_t count = V::least(together, panel.rows - first);
        float* const sums = panel.sums + (blocks > 1 ? first * panel.sums_stride : 0);
        for (std::size_t row = 0; row < count; row += kRows) {
          tile.input = panel.input + ((first + row) * panel.input_stride) + step;
          tile.sums = sums + (row * panel.sums_stride);
          if (panel.results.data != nullptr && step + tile.steps == steps) {
            prepare_results(tile, panel, first + row);
          }
          accumulate_rows(tile, count - row, panel.columns);
        }
        if (step + tile.steps == steps) done(sums, first, count);
      }
      tile.weights += tile.steps * kColumns;
    }
  }

  [[gnu::always_inline]] static void accumulate_rows(Tile& tile, std::size_t rows,
                                                     std::size_t columns) {
    if (rows >= kRows) {
      accumulate_narrow<kVectors>(tile, columns);
    } else {
      accumulate_up_to<kRows - 1>(tile, rows);
    }
  }

  [[gnu::always_inline]] static void prepare_results(Tile& tile, const Panel& panel,
                                                     std::size_t row) {
    if (kScaled) tile.row_scales = panel.row_scales + row;
    tile.residual = panel.epilogue.from(row, 0).residual;
    fetch_tile(panel.results.data + (row * panel.results.stride), panel.results.stride);
    if (tile.residual.data != nullptr) fetch_tile(tile.residual.data, tile.residual.stride);
  }

  [[gnu::always_inline]] static void fetch_tile(const float* first, std::size_t stride) {
#pragma GCC unroll 8
    for (std::size_t row = 0; row < kRows; ++row) {
      const auto line = reinterpret_cast<std::uintptr_t>(first) + (4 * row * stride);
#pragma GCC unroll 4
      for (std::size_t byte = 0; byte < 4 * kColumns; byte += kLine) {
        __builtin_prefetch(reinterpret_cast<const void*>(line + byte));  // NOLINT(*-no-int-to-ptr)
      }
    }
  }

  /// A layer may have far fewer outputs than a panel.
  template <std::size_t Width>
  static void accumulate_narrow(Tile& tile, std::size_t columns) {
    if constexpr (Width > 1) {
      if (columns <= (Width - 1) * V::kLanes) {
        accumulate_narrow<Width - 1>(tile, columns);
        return;
      }
    }
    accumulate<kRows, Width>(tile);
  }

  template <std::size_t Count>
  static void accumulate_up_to(Tile& tile, std::size_t rows) {
    if constexpr (Count > 1) {
      if (rows < Count) {
        accumulate_up_to<Count - 1>(tile, rows);
        return;
      }
    }
    accumulate<Count, kVectors>(tile);
  }

  template <std::size_t Count, std::size_t Width>
  [[gnu::noinline, gnu::flatten]] static void accumulate(Tile& tile) {
    const auto place = [](const Tile& of, std::size_t i) {
      return of.sums + (i / Width * of.sums_stride) + (i % Width * V::kLanes);
    };
    Cells sums[Count * Width];
#pragma GCC unroll 32
    for (std::size_t i = 0; i < Count * Width; ++i) {
      sums[i] = tile.resumes ? cells(place(tile, i)) : Cells{};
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
        for (std::size_t v = 0; v < Width; ++v) {
          Cells& sum = sums[(r * Width) + v];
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
    const Tile done = tile;  // A copy cannot be changed by the stores.
    const auto store_all = [&](auto value_of) {
#pragma GCC unroll 32
      for (std::size_t i = 0; i < Count * Width; ++i) V::store(place(done, i), value_of(i));
    };
    const auto rescaled = [&](std::size_t i) {
      return done.rescalers[i % Width](sums[i], kScaled ? done.row_scales[i / Width] : 1);
    };
    const Floats least = V::all(done.least);
    if (done.rescalers == nullptr) {
      store_all([&](std::size_t i) { return __builtin_bit_cast(Floats, sums[i]); });
    } else if (done.residual.data == nullptr) {
      store_all([&](std::size_t i) { return V::max(least, rescaled(i)); });
    } else {
      store_all([&](std::size_t i) {
        const float* row = done.residual.data + (i / Width * done.residual.stride);
        return V::max(least, rescaled(i) + V::load(row + (i % Width * V::kLanes)));
      });
    }
  }

  [[gnu::noinline, gnu::flatten]] static void finish(const Product& work, const float* sums,
                                                     std::size_t row, std::size_t rows,
                                                     std::size_t panel) {
    const bool gated = work.layout.gated;
    const std::size_t width = width_of(work);
    const std::size_t stride = work.out_stride;
    const float* const row_scales = kScaled ? work.row_scales + row : nullptr;
    float* const out = work.out + (row * stride) + (panel * width);
    const Epilogue end = work.epilogue.from(row, panel * width);
    using Active = Activations<Isa>;
    V::along(
        V::least(width, work.outputs - (panel * width)), [&](std::size_t i, std::size_t count) {
          const std::size_t beside = gated ? i + width : i;
          const Rescale gate(work, (panel * kColumns) + i);
          const Rescale other(work, (panel * kColumns) + beside);
          Active::in_groups(rows, [&](auto row_of) {
            const auto rescaled = [&](const Rescale& by, std::size_t k, std::size_t column) {
              return by(cells(sums + (row_of(k) * kColumns) + column),
                        kScaled ? row_scales[row_of(k)] : 1);
            };
            typename Active::Several values;
            Active::each([&](std::size_t k) { values[k] = rescaled(gate, k, i); });
            Active::finish(end, values, row_of, i, count);
            if (gated) {
              Active::each([&](std::size_t k) { values[k] *= rescaled(other, k, beside); });
            }
            Active::each(
                [&](std::size_t k) { V::store(out + (row_of(k) * stride) + i, values[k], count); });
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
