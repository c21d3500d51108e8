#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "ortune/tensor.h"

namespace ortune {

/// The largest of the positive numbers that it was shown.
class Peaks {
 public:
  static constexpr std::size_t kKept = 64;

  void add(float value) {
    if (value > floor_) keep(value);
  }
  /// In no order.
  [[nodiscard]] std::span<const float> values() const { return heap_; }
  /// No number that was not kept is above it.
  [[nodiscard]] float floor() const { return floor_; }
  [[nodiscard]] float largest() const;

 private:
  void keep(float value);

  float floor_ = 0;
  std::vector<float> heap_;
};

struct ChannelStatistics {
  double sum = 0;
  double squares = 0;
  double neighbours = 0;  ///< The sum of each element times the next.
  double positives = 0;
  Peaks highs;
  Peaks lows;  ///< Negated.
};

/// What calibration keeps of a value shaped `[batch, channels, ...]`.
struct Activations {
  void add(const Tensor& tensor);

  [[nodiscard]] double mean(std::size_t channel) const { return channels[channel].sum / count; }
  [[nodiscard]] double variance(std::size_t channel) const;
  /// Between neighbours along the last axis, from 0 to 1.
  [[nodiscard]] double correlation() const;

  std::vector<ChannelStatistics> channels;
  double count = 0;      ///< The elements seen in each channel.
  double positions = 0;  ///< The most that one input had in a channel.
  bool finite = true;
};

}  // namespace ortune
