#pragma once

#include "kernels/call.h"

namespace ortune::kernels {

/// The input and the result of an operator for feature maps, checked against each other.
class MapCall {
 public:
  /// With `window`, the result has a pixel for each of its places; see WindowAxis::over().
  MapCall(const Call& call, const Window& window, bool may_jut = false);
  MapCall(const MapCall&) = delete;
  MapCall& operator=(const MapCall&) = delete;
  ~MapCall() = default;

  /// Of all pictures.
  [[nodiscard]] std::size_t places() const { return pictures * input.y.count * input.x.count; }
  /// The attribute `columns`.
  [[nodiscard]] std::size_t outputs() const;
  /// For the operators that take one part, as it is.
  [[nodiscard]] Rows only_part() const;

  [[nodiscard]] float* output(std::size_t channels) const {
    return output(input.y.count, input.x.count, channels);
  }
  [[nodiscard]] float* output(std::size_t height, std::size_t width, std::size_t channels) const;
  /// For a result with a pixel for each place.
  [[nodiscard]] Epilogue epilogue(std::size_t channels) const;

  /// Calls `each(first, end)` for runs of `count` things, on several threads if there are enough
  /// numbers in all.
  void in_runs(std::size_t count, std::size_t numbers_each,
               const std::function<void(std::size_t, std::size_t)>& each) const;
  /// Calls `each(row, first, count)` to cover so many rows. Only those of a signal are cut.
  void in_strips(std::size_t rows, std::size_t width, std::size_t numbers_each,
                 const std::function<void(std::size_t, std::size_t, std::size_t)>& each) const;

  Maps<float> input;
  std::size_t pictures = 0;

 private:
  [[nodiscard]] Shape shape_of(std::size_t height, std::size_t width, std::size_t channels) const;

  void apply_row_gains();

  const Call& call_;
  std::vector<float> scaled_;
  std::array<MapPart<float>, fused::kMostParts> parts_;
  bool is_signal_ = false;
};

}  // namespace ortune::kernels
