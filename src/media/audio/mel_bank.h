#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

namespace ortune {

/// Triangular filters on Slaney's mel scale, up to half the sample rate, as librosa makes them.
class MelBank {
 public:
  /// Fills the frame with that number, windowed. What it leaves alone is 0.
  using Cut = std::function<void(std::size_t frame, std::span<float> samples)>;

  MelBank(std::size_t bands, std::size_t fft_size);

  /// Writes the power in each band, as `[bands, stride]`.
  void compute(std::size_t frames, const Cut& cut, std::span<float> powers,
               std::size_t stride) const;

  [[nodiscard]] std::size_t bands() const { return filters_.size(); }

 private:
  struct Filter {
    std::size_t first_bin = 0;
    std::vector<float> weights;
  };

  std::size_t size_;
  std::vector<Filter> filters_;
};

/// A Hann window of `size` samples that would come back to 0 after `period`.
std::vector<float> hann_window(std::size_t size, std::size_t period);

}  // namespace ortune
