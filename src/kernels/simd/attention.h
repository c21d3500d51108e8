#pragma once

#include "kernels/simd/tokens.h"

namespace ortune::kernels {

/// Each lane is one query, so the softmax needs no sums across lanes, and keys and values need no
/// transposing. The softmax runs over one block of keys at a time, and rescales what came before.
template <class Isa>
class Attention {
 public:
  static void attend(const Head& work) {
    const Attention attention(work);
    attention.gather_keys();
    for (std::size_t first = work.first_query; first < work.end_query; first += kMostQueries) {
      attention.block<Isa::kVectors>(first, V::least(kMostQueries, work.end_query - first));
    }
  }

 private:
  using V = Vectors<Isa>;
  using Floats = V::Floats;

  static constexpr std::size_t kLanes = V::kLanes;
  static constexpr std::size_t kMostQueries = Isa::kVectors * kLanes;
  static_assert(kQueryBlock % kMostQueries == 0 && kKeyBlock % kLanes == 0);

  explicit Attention(const Head& work)
      : work_(work),
        first_key_(work.first_key(work.first_query)),
        key_count_(work.end_key(work.end_query) - first_key_),
        columns_(round_up(work.width, kLanes)),
        scores_(work.scratch),
        queries_(scores_ + (kKeyBlock * kMostQueries)),
        mixed_(queries_ + (columns_ * kMostQueries)),
        rows_(mixed_ + (columns_ * kMostQueries)),
        keys_(rows_ + (columns_ * kLanes)),
        values_(keys_ + (key_count_ * work.width)) {}

  static void copy(const float* from, float* to, std::size_t width) {
    V::along(width, [=](std::size_t i, std::size_t count) {
      V::store(to + i, V::load(from + i, count), count);
    });
  }

  /// `to` may be `from`.
  void rotate(const float* from, float* to, std::size_t position) const {
    const Rotary& rotary = work_.rotary;
    const float* cosines = rotary.cosines.data + (position * rotary.cosines.stride);
    const float* sines = rotary.sines.data + (position * rotary.sines.stride);
    const auto mix = [=](std::size_t i, std::size_t count, Floats own, Floats turned) {
      V::store(to + i, (own * V::load(cosines + i, count)) + (turned * V::load(sines + i, count)),
               count);
    };
    if (rotary.interleaved) {
      V::along(rotary.width, [=](std::size_t i, std::size_t count) {
        const Floats own = V::load(from + i, count);
        mix(i, count, own, V::template swapped<1>(own * V::template signs<1>()));
      });
      return;
    }
    const std::size_t half = rotary.width / 2;
    V::along(half, [=](std::size_t i, std::size_t count) {
      const Floats a = V::load(from + i, count);
      const Floats b = V::load(from + half + i, count);
      mix(i, count, a, -b);
      mix(half + i, count, b, a);
    });
  }

  /// Normalises and rotates a query or a key.
  void prepare(const Rows& rows, std::size_t position, const float* gain, float* to) const {
    const float* from = rows.data + (position * rows.stride);
    if (gain != nullptr) {
      Tokens<Isa>::normalise({.width = work_.width,
                              .input = from,
                              .gain = gain,
                              .epsilon = work_.epsilon,
                              .rms = true,
                              .sum = to,
                              .out = to});
      from = to;
    }
    const std::size_t rotated = work_.rotary.width;
    if (rotated > 0) rotate(from, to, position);
    copy(from + rotated, to + rotated, work_.width - rotated);
  }

  /// A head's rows lie so far apart that they would evict each other from the cache.
  void gather_keys() const {
    const std::size_t width = work_.width;
    for (std::size_t i = 0; i < key_count_; ++i) {
      const std::size_t key = first_key_ + i;
      prepare(work_.keys, key, work_.key_gain, keys_ + (i * width));
      copy(work_.values.data + (key * work_.values.stride), values_ + (i * width), width);
    }
  }

  /// Calls `use(column, vector)` with each column of up to kLanes rows, padded with zeros.
  template <class Use>
  [[gnu::always_inline]] static void for_columns(Rows from, std::size_t rows, std::size_t width,
                                                 Use use) {
    V::along(width, [&](std::size_t i, std::size_t count) {
      Floats square[kLanes];
#pragma GCC unroll 16
      for (std::size_t r = 0; r < kLanes; ++r) {
        square[r] = r < rows ? V::load(from.data + (r * from.stride) + i, count) : Floats{};
      }
      V::transpose(square);
#pragma GCC unroll 16
      for (std::size_t c = 0; c < kLanes; ++c) use(i + c, square[c]);
    });
  }

  // Each of these three handles one vector of queries, in a block that is `stride` queries wide.

  [[gnu::noinline]] void take_queries(std::size_t first, std::size_t rows, float* to,
                                      std::size_t stride) const {
    Rows from{work_.queries.data + (first * work_.queries.stride), work_.queries.stride};
    if (work_.query_gain != nullptr || work_.rotary.width > 0) {
      for (std::size_t r = 0; r < rows; ++r) {
        prepare(work_.queries, first + r, work_.query_gain, rows_ + (r * columns_));
      }
      from = {rows_, columns_};
    }
    for_columns(from, rows, work_.width, [=, scale = work_.scale](std::size_t i, Floats column) {
      V::store(to + (i * stride), column * scale);
    });
  }

  [[gnu::noinline]] void mask(std::size_t first, std::size_t rows, std::size_t key,
                              std::size_t keys, float* scores, std::size_t stride) const {
    if (const Rows bias = work_.bias; bias.data != nullptr) {
      for_columns({bias.data + (first * bias.stride) + key, bias.stride}, rows, keys,
                  [=](std::size_t i, Floats column) {
                    if (i < keys) {
                      V::store(scores + (i * stride), V::load(scores + (i * stride)) + column);
                    }
                  });
    }
    const float slope = work_.slope;
    if (slope == 0 && work_.first_key(first + rows - 1) <= key &&
        work_.end_key(first + 1) >= key + keys) {
      return;
    }
    const auto back = static_cast<int>(work_.back);
    const auto ahead = static_cast<int>(work_.ahead);
    auto behind = V::lanes() + (static_cast<int>(first) - static_cast<int>(key));
    for (std::size_t i = 0; i < keys; ++i, behind -= 1, scores += stride) {
      const Floats distance = __builtin_convertvector(behind < 0 ? -behind : behind, Floats);
      const Floats near =
          behind < back ? V::load(scores) - (distance * slope) : V::all(-V::kInfinity);
      V::store(scores, behind > -ahead ? near : V::all(-V::kInfinity));
    }
  }

  [[gnu::noinline]] void give_results(std::size_t first, std::size_t rows, const float* mixed,
                                      std::size_t stride, Floats total) const {
    const Floats inverse = 1 / total;
    const std::size_t out_stride = work_.out_stride;
    float* out = work_.out + (first * out_stride);
    V::along(work_.width, [=](std::size_t i, std::size_t count) {
      Floats square[kLanes];
#pragma GCC unroll 16
      for (std::size_t c = 0; c < kLanes; ++c) {
        square[c] = c < count ? V::load(mixed + ((i + c) * stride)) * inverse : Floats{};
      }
      V::transpose(square);
#pragma GCC unroll 16
      for (std::size_t r = 0; r < kLanes; ++r) {
        if (r < rows) V::store(out + (r * out_stride) + i, square[r], count);
      }
    });
  }

  /// The left operand of a product, which is read one number at a time.
  struct Factors {
    const float* data;
    std::size_t row_stride;
    std::size_t step_stride;
  };

  /// `out = out * kept + left × right`, for `Count` rows. A null `kept` is 0.
  template <std::size_t Width, std::size_t Count>
  [[gnu::noinline]] static void tile(const Factors& given, const float* right, std::size_t depth,
                                     float* out, const Floats* kept) {
    Factors left = given;
    Floats sums[Count * Width];
#pragma GCC unroll 32
    for (std::size_t i = 0; i < Count * Width; ++i) {
      sums[i] = kept != nullptr ? V::load(out + (i * kLanes)) * kept[i % Width] : Floats{};
    }
    do {
      Floats own[Width];
#pragma GCC unroll 4
      for (std::size_t v = 0; v < Width; ++v) own[v] = V::load(right + (v * kLanes));
#pragma GCC unroll 8
      for (std::size_t r = 0; r < Count; ++r) {
        const Floats factor = V::all(left.data[r * left.row_stride]);
#pragma GCC unroll 4
        for (std::size_t v = 0; v < Width; ++v) sums[(r * Width) + v] += factor * own[v];
      }
      left.data += left.step_stride;
      right += Width * kLanes;
    } while (--depth > 0);
#pragma GCC unroll 32
    for (std::size_t i = 0; i < Count * Width; ++i) V::store(out + (i * kLanes), sums[i]);
  }

  template <std::size_t Width,
            std::size_t Count = (2 * Width <= Isa::kVectors ? 8 : Isa::kFloatRows)>
  static void product(Factors left, std::size_t rows, const float* right, std::size_t depth,
                      float* out, const Floats* kept) {
    for (; rows >= Count; rows -= Count) {
      tile<Width, Count>(left, right, depth, out, kept);
      left.data += Count * left.row_stride;
      out += Count * Width * kLanes;
    }
    if constexpr (Count > 1) {
      if (rows > 0) {
        product<Width, (Count > 4 ? 4 : Count - 1)>(left, rows, right, depth, out, kept);
      }
    }
  }

  /// `e^x` for x up to 0. Tiny weights are 0, because denormals are slow.
  [[gnu::always_inline]] static Floats weight(Floats x) {
    const Floats power = x * V::kLog2E;
    return power < -80 ? Floats{} : V::exp2(power);
  }

  /// Turns the scores into unscaled weights. `kept` gets the factor for all earlier ones.
  template <std::size_t Width>
  void softmax(std::size_t keys, Floats* highest, Floats* totals, Floats* kept) const {
    float* const end = scores_ + (keys * Width * kLanes);
    Floats high[Width];
    Floats sums[Width];
#pragma GCC unroll 4
    for (std::size_t v = 0; v < Width; ++v) high[v] = highest[v];
    for (const float* row = scores_; row != end; row += Width * kLanes) {
#pragma GCC unroll 4
      for (std::size_t v = 0; v < Width; ++v) {
        high[v] = V::max(V::load(row + (v * kLanes)), high[v]);
      }
    }
#pragma GCC unroll 4
    for (std::size_t v = 0; v < Width; ++v) {
      kept[v] = weight(highest[v] - high[v]);
      highest[v] = high[v];
      sums[v] = Floats{};
    }
    for (float* row = scores_; row != end; row += Width * kLanes) {
#pragma GCC unroll 4
      for (std::size_t v = 0; v < Width; ++v) {
        const Floats each = weight(V::load(row + (v * kLanes)) - high[v]);
        V::store(row + (v * kLanes), each);
        sums[v] += each;
      }
    }
#pragma GCC unroll 4
    for (std::size_t v = 0; v < Width; ++v) totals[v] = (totals[v] * kept[v]) + sums[v];
  }

  /// Up to `Width` vectors of queries.
  template <std::size_t Width>
  void block(std::size_t first, std::size_t rows) const {
    constexpr std::size_t kStride = Width * kLanes;
    if constexpr (Width > 1) {
      if (rows <= kStride - kLanes) {
        block<Width - 1>(first, rows);
        return;
      }
    }
    const std::size_t width = work_.width;
    const auto rows_from = [=](std::size_t lane) { return V::least(kLanes, rows - lane); };
    Floats highest[Width];
    Floats totals[Width] = {};
    Floats kept[Width];
    for (std::size_t lane = 0; lane < kStride; lane += kLanes) {
      take_queries(first + lane, rows_from(lane), queries_ + lane, kStride);
      highest[lane / kLanes] = V::all(-__FLT_MAX__);  // So that a hidden block gives no NaN.
    }
    const std::size_t start = work_.first_key(first);
    const std::size_t end = work_.end_key(first + rows);
    for (std::size_t key = start; key < end; key += kKeyBlock) {
      const std::size_t keys = V::least(kKeyBlock, end - key);
      const std::size_t offset = (key - first_key_) * width;
      product<Width>({keys_ + offset, width, 1}, keys, queries_, width, scores_, nullptr);
      for (std::size_t lane = 0; lane < kStride; lane += kLanes) {
        mask(first + lane, rows_from(lane), key, keys, scores_ + lane, kStride);
      }
      softmax<Width>(keys, highest, totals, kept);
      product<Width>({values_ + offset, 1, width}, width, scores_, keys, mixed_,
                     key > start ? kept : nullptr);
    }
    for (std::size_t lane = 0; lane < kStride; lane += kLanes) {
      give_results(first + lane, rows_from(lane), mixed_ + lane, kStride, totals[lane / kLanes]);
    }
  }

  Head work_;
  std::size_t first_key_;
  std::size_t key_count_;
  std::size_t columns_;
  float* scores_;   ///< `[key][query]`.
  float* queries_;  ///< `[column][query]`.
  float* mixed_;    ///< `[column][query]`.
  float* rows_;     ///< Queries on their way to `queries_`.
  float* keys_;
  float* values_;
};

}  // namespace ortune::kernels
