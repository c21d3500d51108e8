#include "graph/precision/int8_fit.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/hadamard.h"

namespace ortune {
namespace {

constexpr std::size_t kSampleTokens = 512;
/// Smoothing costs a pass over the input, so it must cut the error to this fraction or less.
constexpr double kWorthSmoothing = 0.9;

/// Likewise for centring and rotating, which cost about a tenth of a small GEMM.
constexpr double kWorthRotating = 0.6;

double square(double value) { return value * value; }

/// Keeps a channel that happened to be quiet from being amplified without bound.
std::vector<float> floored(std::vector<float> sizes) {
  std::vector<float> sorted = sizes;
  std::ranges::sort(sorted);
  const float least = std::max({sorted[sorted.size() / 2] / 8, sorted.back() * 1e-4F, 1e-12F});
  for (float& size : sizes) size = std::max(size, least);
  return sizes;
}

/// Rounding to a step `s` adds noise of variance s²/12. That of the activations reaches the output
/// through the weights, and that of the weights through the activations.
class Noise {
 public:
  Noise(const Tensor& matrix, const LayerInputs& seen, int weight_bits, std::size_t taps = 1)
      : matrix_(matrix), seen_(seen), weight_bits_(weight_bits) {
    const auto width = static_cast<std::size_t>(matrix.shape()[1]);
    for (std::size_t i = 0; i < seen.largest.size(); ++i) {
      const auto row = matrix.data<float>().subspan(i * width, width);
      const double mean = seen.sums[i] / static_cast<double>(seen.count);
      const double power = seen.squares[i] / static_cast<double>(seen.count);
      variance_.push_back(std::max(0.0, power - square(mean)));
      energy_.push_back(std::transform_reduce(row.begin(), row.end(), row.begin(), 0.0));
      const auto [least, most] = std::ranges::minmax(row);
      weight_sizes_.push_back(std::max(most, -least));
      typical_.push_back(static_cast<float>(std::sqrt(std::sqrt(power) * seen.largest[i])));
    }
    const std::size_t channels = weight_sizes_.size() / taps;
    for (std::size_t i = channels; i < weight_sizes_.size(); ++i) {
      weight_sizes_[i % channels] = std::max(weight_sizes_[i % channels], weight_sizes_[i]);
    }
    for (std::size_t i = channels; i < weight_sizes_.size(); ++i) {
      weight_sizes_[i] = weight_sizes_[i % channels];
    }
    weight_sizes_ = floored(std::move(weight_sizes_));
    typical_ = floored(std::move(typical_));
  }

  /// SmoothQuant: moves the share `alpha` of each channel's range from activations to weights.
  [[nodiscard]] std::vector<float> smoothing(float alpha) const {
    std::vector<float> factors(typical_.size());
    for (std::size_t i = 0; i < factors.size(); ++i) {
      factors[i] = std::pow(typical_[i], alpha) / std::pow(weight_sizes_[i], 1 - alpha);
    }
    return factors;
  }

  /// About the variance of the output.
  [[nodiscard]] double signal() const {
    return std::inner_product(variance_.begin(), variance_.end(), energy_.begin(), 1e-30);
  }

  /// After a rotation the noise is the product of the two sides' energies, and this balances them.
  [[nodiscard]] std::vector<float> balancing() const {
    const auto roots = [](const std::vector<double>& squares) {
      std::vector<float> all(squares.size());
      std::ranges::transform(squares, all.begin(),
                             [](double each) { return static_cast<float>(std::sqrt(each)); });
      return floored(std::move(all));
    };
    std::vector<float> factors = roots(variance_);
    std::ranges::transform(factors, roots(energy_), factors.begin(),
                           [](float input, float weights) { return std::sqrt(input / weights); });
    return factors;
  }

  [[nodiscard]] Int8Fit fit(std::vector<float> factors) const {
    double gain = 0;
    double spread = 0;
    for (std::size_t i = 0; i < energy_.size(); ++i) {
      const double factor = factors.empty() ? 1 : square(factors[i]);
      gain += energy_[i] * factor;
      spread += variance_[i] / factor;  // The correction takes care of the mean.
    }
    const WeightSizes sizes(matrix_, factors);
    const auto [below_zero, range] = best_range(factors);
    Int8Fit best{{.narrow = weight_bits_ < 8, .smoothing = std::move(factors)}, INFINITY};
    // With 16-bit sums, fewer activation levels allow more weight levels. Try several splits.
    for (const int top : {255, 232, 210, 190, 172, 155, 140, 127}) {
      const std::vector<float> steps =
          sizes.steps({.activation_top = top, .narrow = best.layer.narrow});
      const double noise =
          (gain * range / square(top)) +
          (spread * std::transform_reduce(steps.begin(), steps.end(), steps.begin(), 0.0));
      if (noise / 12 >= best.error) continue;
      best.error = noise / 12;
      best.layer.activation_top = top;
    }
    best.layer.zero_point = static_cast<int>(std::lround(below_zero * best.layer.activation_top));
    return best;
  }

 private:
  /// The best share of the levels to put below zero, and the mean squared range of a token with it.
  /// All tokens share one zero point, and after GELU nearly all values are positive.
  [[nodiscard]] std::pair<double, double> best_range(const std::vector<float>& factors) const {
    constexpr std::array kShares{0.03, 0.06, 0.1, 0.16, 0.24, 0.33, 0.42, 0.5, 0.58, 0.67, 0.8};
    std::array<double, kShares.size()> totals{};
    for (const std::vector<float>& token : seen_.sample) {
      float least = 0;
      float most = 0;
      for (std::size_t i = 0; i < token.size(); ++i) {
        const float value = factors.empty() ? token[i] : token[i] / factors[i];
        least = std::min(least, value);
        most = std::max(most, value);
      }
      for (std::size_t k = 0; k < totals.size(); ++k) {
        totals[k] += square(std::max(most / (1 - kShares[k]), -least / kShares[k]));
      }
    }
    const auto best = std::ranges::min_element(totals) - totals.begin();
    return {kShares[best], totals[best] / static_cast<double>(seen_.sample.size())};
  }

  const Tensor& matrix_;
  const LayerInputs& seen_;
  int weight_bits_;
  // For each input channel.
  std::vector<double> variance_;
  std::vector<double> energy_;
  std::vector<float> weight_sizes_;
  std::vector<float> typical_;  ///< The geometric mean of its peak and its RMS.
};

/// Centres, smooths and rotates the input, which spreads any outlier over a block of channels.
Int8Fit fit_rotated(const Tensor& matrix, const LayerInputs& seen, const Noise& noise,
                    int weight_bits) {
  std::size_t block = kMostRotation;
  while (block > 0 && !is_rotation(block, seen.sums.size())) block /= 2;
  if (block == 0) return {.error = INFINITY};
  std::vector<float> centre(seen.sums.size());
  std::ranges::transform(seen.sums, centre.begin(), [&](double sum) {
    return static_cast<float>(sum / static_cast<double>(seen.count));
  });
  Int8Layer layer{.smoothing = noise.balancing(),
                  .centre = centre,
                  .rotation = static_cast<std::int64_t>(block)};
  LayerInputs rotated(centre.size());
  for (std::vector<float> token : seen.sample) {
    for (std::size_t i = 0; i < token.size(); ++i) {
      token[i] = (token[i] - centre[i]) / layer.smoothing[i];
    }
    hadamard(std::span(token), block);
    rotated.add(token);
  }
  if (rotated.count == 0) return {.error = INFINITY};
  const Int8Fit levels = Noise(rotated_weights(matrix, layer), rotated, weight_bits).fit({});
  layer.activation_top = levels.layer.activation_top;
  layer.zero_point = levels.layer.zero_point;
  layer.narrow = levels.layer.narrow;
  return {layer, levels.error};
}

}  // namespace

void LayerInputs::add(std::span<const float> tokens) {
  const std::size_t width = largest.size();
  for (; tokens.size() >= width; tokens = tokens.subspan(width)) {
    const auto token = tokens.first(width);
    if (!std::ranges::all_of(token, [](float value) { return std::isfinite(value); })) continue;
    for (std::size_t i = 0; i < width; ++i) {
      largest[i] = std::max(largest[i], std::abs(token[i]));
      sums[i] += token[i];
      squares[i] += square(token[i]);
    }
    if (++count <= kSampleTokens) {
      sample.emplace_back(token.begin(), token.end());
    } else if (const std::size_t place = random() % count; place < kSampleTokens) {
      sample[place].assign(token.begin(), token.end());
    }
  }
}

std::vector<float> correction_for(const Tensor& matrix, const LayerInputs& seen,
                                  const Int8Layer& layer, const Int8Weights& rounded) {
  const auto weights = matrix.data<float>();
  const auto values = rounded.values.data<std::int8_t>();
  std::vector<float> correction(rounded.scales.size());
  for (std::size_t i = 0; i < seen.sums.size(); ++i) {
    const auto mean = static_cast<float>(seen.sums[i] / static_cast<double>(seen.count));
    const float inverse = layer.smoothing.empty() ? 1 : 1 / layer.smoothing[i];
    for (std::size_t j = 0, at = i * correction.size(); j < correction.size(); ++j, ++at) {
      correction[j] +=
          mean * (weights[at] - (static_cast<float>(values[at]) * rounded.scales[j] * inverse));
    }
  }
  return correction;
}

Int8Fit fit_int8(const Tensor& matrix, const LayerInputs& seen, int weight_bits, std::size_t taps) {
  const Noise noise(matrix, seen, weight_bits, taps);
  Int8Fit best = noise.fit({});
  double to_beat = best.error * kWorthSmoothing;
  for (const float alpha : {0.3F, 0.45F, 0.6F, 0.75F}) {
    Int8Fit fit = noise.fit(noise.smoothing(alpha));
    if (fit.error >= to_beat) continue;
    to_beat = fit.error;
    best = std::move(fit);
  }
  Int8Fit rotated = taps == 1 ? fit_rotated(matrix, seen, noise, weight_bits) : best;
  if (rotated.error < best.error * kWorthRotating) best = std::move(rotated);
  best.error /= noise.signal();
  return best;
}

}  // namespace ortune
