#include "kernels/map_call.h"

#include <algorithm>
#include <utility>

namespace ortune::kernels {

MapCall::MapCall(const Call& call, const Window& window, bool may_jut) : call_(call) {
  const auto parts = call.input<std::int32_t>("parts");
  Call::require(parts.width() == 4 && parts.rows() > 0 && parts.rows() <= parts_.size(),
                "the list of parts has the wrong size");
  std::array<std::int64_t, 3> sizes{};
  for (std::size_t i = 0; i < parts.rows(); ++i) {
    const auto tensor = call.input<float>(fused::kPartNames.at(i));
    const Shape& shape = tensor.shape;
    const std::int64_t start = parts.row(i)[1];
    const std::int64_t channels = parts.row(i)[2];
    const std::int32_t shift = parts.row(i)[3];
    if (i == 0) is_signal_ = shape.size() == 3;
    Call::require(shape.size() == (is_signal_ ? 3 : 4), "a feature map has the wrong rank");
    Call::require(shape.back() == parts.row(i)[0],
                  "a feature map has the wrong number of channels");
    Call::require(start >= 0 && channels > 0 && start + channels <= shape.back() && shift >= 0 &&
                      shift <= (is_signal_ ? 0 : fused::kMostShift),
                  "a part does not fit its tensor");
    Call::require(std::ranges::max(shape) <= INT32_MAX, "a feature map is too large");
    const std::array own{shape[0], is_signal_ ? 1 : shape[1] << shift, shape.end()[-2] << shift};
    Call::require(i == 0 || own == sizes, "the feature maps that are joined differ in size");
    sizes = own;
    parts_.at(i) = {tensor.size == 0 ? nullptr : tensor.data + start, tensor.width(),
                    static_cast<std::size_t>(channels), static_cast<std::size_t>(shift)};
    input.channels += parts_.at(i).channels;
  }
  const auto y = window.y.over(sizes[1], may_jut);
  const auto x = window.x.over(sizes[2], may_jut);
  if (!y || !x) throw std::invalid_argument("the feature map is smaller than the window");
  Call::require(!is_signal_ || y->count == 1, "a signal's window has several rows");
  Call::require(window.taps() <= INT32_MAX / input.channels, "the window is too large");
  pictures = static_cast<std::size_t>(sizes[0]);
  input = {parts_.data(), parts.rows(), input.channels, *y, *x};
  if (fused::find(call.signature.inputs, "row_gains")) apply_row_gains();
}

void MapCall::apply_row_gains() {
  const auto gains = call_.input<float>("row_gains");
  if (gains.shape == Shape{0}) return;
  const auto fits = [&](std::size_t axis, std::size_t size) {
    return gains.shape[axis] == 1 || std::cmp_equal(gains.shape[axis], size);
  };
  const std::size_t rows = input.y.size;
  Call::require(
      gains.shape.size() == 4 && fits(0, pictures) && fits(1, 1) && fits(2, rows) && fits(3, 1),
      "the mask does not fit the feature map");
  const Rows from = only_part();
  if (std::all_of(gains.data, gains.data + gains.size, [](float each) { return each == 1; })) {
    return;
  }
  const std::size_t channels = input.channels;
  const std::size_t width = input.x.size;
  scaled_.resize(pictures * rows * width * channels);
  for (std::size_t pixel = 0; pixel * channels < scaled_.size(); ++pixel) {
    const std::size_t row = pixel / width;
    const float gain =
        gains.data[(row / rows % gains.shape[0] * gains.shape[2]) + (row % gains.shape[2])];
    const float* own = from.data + (pixel * from.stride);
    std::transform(own, own + channels, &scaled_[pixel * channels],
                   [gain](float value) { return value * gain; });
  }
  parts_[0] = {scaled_.data(), channels, channels};
}

std::size_t MapCall::outputs() const {
  const std::int64_t columns = call_.attributes.columns;
  Call::require(columns > 0 && columns <= WindowAxis::kLimit, "the layer's sizes are out of range");
  return static_cast<std::size_t>(columns);
}

Rows MapCall::only_part() const {
  Call::require(input.part_count == 1 && parts_[0].shift == 0, "it takes one plain part");
  return {parts_[0].data, parts_[0].stride};
}

Shape MapCall::shape_of(std::size_t height, std::size_t width, std::size_t channels) const {
  Shape shape{static_cast<std::int64_t>(pictures), static_cast<std::int64_t>(height),
              static_cast<std::int64_t>(width), static_cast<std::int64_t>(channels)};
  Call::require(!is_signal_ || height == 1, "a signal's window has several rows");
  if (is_signal_) shape.erase(shape.begin() + 1);
  return shape;
}

float* MapCall::output(std::size_t height, std::size_t width, std::size_t channels) const {
  return call_.output<float>("output", shape_of(height, width, channels));
}

Epilogue MapCall::epilogue(std::size_t channels) const {
  Epilogue end = call_.activation();
  const auto residual = call_.input<float>("residual");
  if (residual.shape == Shape{0}) return end;
  const std::int64_t start = call_.attributes.residual_start;
  Call::require(residual.shape == shape_of(input.y.count, input.x.count, residual.width()) &&
                    start >= 0 && channels + start <= residual.width(),
                "the residual does not fit the result");
  if (residual.size > 0) end.residual = {residual.data + start, residual.width()};
  end.residual_last = call_.attributes.residual_last != 0;
  return end;
}

void MapCall::in_strips(
    std::size_t rows, std::size_t width, std::size_t numbers_each,
    const std::function<void(std::size_t, std::size_t, std::size_t)>& each) const {
  const std::size_t cuts =
      rows < call_.threads && input.y.size == 1 ? std::min(width, call_.threads) : 1;
  in_runs(rows * cuts, width / cuts * numbers_each, [&](std::size_t strip, std::size_t end) {
    for (; strip < end; ++strip) {
      const std::size_t first = width * (strip % cuts) / cuts;
      each(strip / cuts, first, (width * ((strip % cuts) + 1) / cuts) - first);
    }
  });
}

void MapCall::in_runs(std::size_t count, std::size_t numbers_each,
                      const std::function<void(std::size_t, std::size_t)>& each) const {
  constexpr std::size_t kWorthAThread = 16384;
  const std::size_t runs = std::min(
      count, std::clamp<std::size_t>(count * numbers_each / kWorthAThread, 1, call_.threads));
  call_.parallel(runs,
                 [&](std::size_t run) { each(count * run / runs, count * (run + 1) / runs); });
}

}  // namespace ortune::kernels
