#pragma once

#include "kernels/simd/vectors.h"

namespace ortune::kernels {

/// Keys and values are laid out in strips once, and the scores of only one block of queries exist
/// at a time, so that long sequences stay in the cache.
template <class Isa>
class Attention {
 public:
  static void attend(const Head& work) {
    const Attention attention(work);
    attention.lay_out();
    for (std::size_t first = 0; first < work.query_count; first += kQueryBlock) {
      attention.block(first, V::least(kQueryBlock, work.query_count - first));
    }
  }

 private:
  using V = Vectors<Isa>;
  using Floats = V::Floats;

  static constexpr std::size_t kVectors = Isa::kVectors;
  static constexpr std::size_t kStrip = kVectors * V::kLanes;
  static constexpr std::size_t kTileRows = 6;
  static constexpr std::size_t kKeyBlock = 128;
  static constexpr std::size_t kAhead = 8;

  explicit Attention(const Head& work)
      : work_(work),
        keys_(round_up(work.key_count, kStrip)),
        columns_(round_up(work.width, kStrip)),
        score_stride_(keys_ + kPanelColumns),
        key_strips_(work.scratch),
        value_strips_(key_strips_ + (keys_ * columns_)),
        scores_(value_strips_ + (keys_ * columns_)),
        queries_(scores_ + (kQueryBlock * score_stride_)),
        mixed_(queries_ + (kQueryBlock * columns_)),
        totals_(mixed_ + (kQueryBlock * columns_)) {}

  /// A head's rows are too far apart for the hardware prefetcher.
  void fetch(const Rows& rows, std::size_t row) const {
    for (std::size_t i = 0; i < work_.width; i += 16) {
      __builtin_prefetch(rows.data + (row * rows.stride) + i);
    }
  }

  void lay_out() const {
    const std::size_t width = work_.width;
    __builtin_memset(key_strips_ + ((keys_ - kStrip) * width), 0, kStrip * width * sizeof(float));
    for (std::size_t key = 0; key < work_.key_count; ++key) {
      if (key + kAhead < work_.key_count) {
        fetch(work_.keys, key + kAhead);
        fetch(work_.values, key + kAhead);
      }
      const float* from = work_.keys.data + (key * work_.keys.stride);
      float* to = key_strips_ + (key / kStrip * kStrip * width) + (key % kStrip);
#pragma GCC unroll 8
      for (std::size_t i = 0; i < width; ++i) to[i * kStrip] = from[i];
      from = work_.values.data + (key * work_.values.stride);
      for (std::size_t i = 0; i < columns_; i += V::kLanes) {
        V::store(value_strips_ + (i / kStrip * kStrip * keys_) + (key * kStrip) + (i % kStrip),
                 i < width ? V::load(from + i, width - i) : Floats{});
      }
    }
  }

  /// `out (+)= left × strip`, for up to `Count` rows.
  template <std::size_t Count = kTileRows>
  static void tile(std::size_t rows, Rows left, const float* strip, std::size_t depth, float* out,
                   std::size_t out_stride, bool add) {
    if constexpr (Count > 1) {
      if (rows < Count) {
        tile<Count - 1>(rows, left, strip, depth, out, out_stride, add);
        return;
      }
    }
    Floats sums[Count][kVectors] = {};
    for (std::size_t i = 0; i < depth; ++i, strip += kStrip) {
#pragma GCC unroll 8
      for (std::size_t r = 0; r < Count; ++r) {
        const Floats factor = V::all(left.data[(r * left.stride) + i]);
#pragma GCC unroll 4
        for (std::size_t v = 0; v < kVectors; ++v) {
          sums[r][v] += factor * V::load(strip + (v * V::kLanes));
        }
      }
    }
#pragma GCC unroll 32
    for (std::size_t each = 0; each < Count * kVectors; ++each) {
      float* at = out + (each / kVectors * out_stride) + (each % kVectors * V::kLanes);
      const Floats sum = sums[each / kVectors][each % kVectors];
      V::store(at, add ? V::load(at) + sum : sum);
    }
  }

  /// Leaves the weights unscaled, and returns their sum.
  static float softmax(float* scores, const float* mask, std::size_t keys) {
    constexpr float kLog2E = 1.44269504F;
    constexpr float kNegligible = -80;  // Smaller weights would give denormals, which are slow.
    Floats high = V::all(-V::kInfinity);
    V::along(keys, [&](std::size_t i, std::size_t count) {
      Floats score = V::load(scores + i);
      if (mask != nullptr) score += V::load(mask + i, count);
      score = V::first(count, score, -V::kInfinity);
      V::store(scores + i, score);
      high = V::max(high, score);
    });
    const float largest = V::largest(high);
    Floats sums{};
    for (std::size_t i = 0; i < keys; i += V::kLanes) {
      const Floats power = (V::load(scores + i) - largest) * kLog2E;
      const Floats weight = power < kNegligible ? Floats{} : V::exp2(power);
      V::store(scores + i, weight);
      sums += weight;
    }
    return V::total(sums);
  }

  void score(std::size_t first, std::size_t rows) const {
    const Head work = work_;
    for (std::size_t row = 0; row < rows; ++row) {
      if (first + row + kAhead < work.query_count) fetch(work.queries, first + row + kAhead);
      const float* from = work.queries.data + ((first + row) * work.queries.stride);
      float* to = queries_ + (row * columns_);
      V::along(work.width, [&](std::size_t i, std::size_t count) {
        Floats query = V::load(from + i, count);
        if (work.query_bias != nullptr) query += V::load(work.query_bias + i, count);
        V::store(to + i, query * work.scale);
      });
    }
    for (std::size_t key = 0; key < keys_; key += kStrip) {
      for (std::size_t row = 0; row < rows; row += kTileRows) {
        tile(rows - row, {queries_ + (row * columns_), columns_}, key_strips_ + (key * work.width),
             work.width, scores_ + (row * score_stride_) + key, score_stride_, false);
      }
    }
    for (std::size_t row = 0; row < rows; ++row) {
      const float* mask = work.mask.data;
      if (mask != nullptr) mask += (first + row) * work.mask.stride;
      totals_[row] = softmax(scores_ + (row * score_stride_), mask, work.key_count);
    }
  }

  void block(std::size_t first, std::size_t rows) const {
    score(first, rows);
    for (std::size_t key = 0; key < work_.key_count; key += kKeyBlock) {
      const std::size_t depth = V::least(kKeyBlock, work_.key_count - key);
      for (std::size_t column = 0; column < columns_; column += kStrip) {
        for (std::size_t row = 0; row < rows; row += kTileRows) {
          tile(rows - row, {scores_ + (row * score_stride_) + key, score_stride_},
               value_strips_ + (column * keys_) + (key * kStrip), depth,
               mixed_ + (row * columns_) + column, columns_, key > 0);
        }
      }
    }
    for (std::size_t row = 0; row < rows; ++row) {
      const float* from = mixed_ + (row * columns_);
      float* to = work_.out + ((first + row) * work_.out_stride);
      const float inverse = 1 / totals_[row];
      V::along(work_.width, [=](std::size_t i, std::size_t count) {
        V::store(to + i, V::load(from + i) * inverse, count);
      });
    }
  }

  Head work_;
  std::size_t keys_;
  std::size_t columns_;
  std::size_t score_stride_;  ///< Never a multiple of a page, to avoid cache conflicts.
  float* key_strips_;
  float* value_strips_;
  float* scores_;
  float* queries_;
  float* mixed_;
  float* totals_;
};

}  // namespace ortune::kernels
