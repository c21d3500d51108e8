// The part of ImageSpec that runs for each picture.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/half.h"
#include "ortune/error.h"
#include "tasks/classify/image_spec.h"

namespace ortune {
namespace {

/// Replaces red by the luma of ITU-R 601, rounded as in Pillow.
void make_grey(std::vector<std::uint8_t>& rgb) {
  for (std::size_t at = 0; at < rgb.size(); at += 3) {
    rgb[at] = static_cast<std::uint8_t>(
        ((rgb[at] * 19595U) + (rgb[at + 1] * 38470U) + (rgb[at + 2] * 7471U) + 0x8000U) >> 16U);
  }
}

template <class Encode>
void lay_out(const ImageSpec& spec, const std::vector<std::uint8_t>& rgb, const Tensor& row,
             Encode encode) {
  using Element = decltype(encode(0.F));
  auto* target = reinterpret_cast<Element*>(row.mutable_bytes().data());
  const auto channels = static_cast<std::size_t>(spec.graph.channels);
  const std::size_t pixels = rgb.size() / 3;
  const std::size_t step = spec.graph.channels_last ? channels : 1;
  for (std::size_t channel = 0; channel < channels; ++channel) {
    const std::size_t source = spec.preprocessing.bgr ? channels - 1 - channel : channel;
    std::array<Element, 256> values{};
    for (std::size_t level = 0; level < values.size(); ++level) {
      values[level] = encode(spec.preprocessing.normalized(source, level));
    }
    Element* plane = target + (spec.graph.channels_last ? channel : channel * pixels);
    for (std::size_t i = 0; i < pixels; ++i) plane[i * step] = values[rgb[(i * 3) + source]];
  }
}

bool is_distribution(std::span<const double> values) {
  constexpr double kSlack = 0.02;  // Enough for a softmax in half precision.
  return std::ranges::min(values) >= 0 &&
         std::abs(std::accumulate(values.begin(), values.end(), 0.0) - 1) < kSlack;
}

std::vector<double> scores_of(const ImageSpec& spec, std::span<const double> outputs) {
  std::vector<double> scores(outputs.begin(), outputs.end());
  // The second covers a softmax that more arithmetic follows, as in an ensemble.
  if (spec.probabilities || (spec.graph.may_give_probabilities && is_distribution(outputs))) {
    return scores;
  }
  if (spec.multi_label || scores.size() == 1) {
    for (double& score : scores) score = 1 / (1 + std::exp(-score));
    return scores;
  }
  const double largest = std::ranges::max(outputs);
  for (double& score : scores) score = std::exp(score - largest);
  const double sum = std::accumulate(scores.begin(), scores.end(), 0.0);
  for (double& score : scores) score /= sum;
  return scores;
}

}  // namespace

Tensor ImageSpec::allocate(std::size_t rows) const {
  return {graph.type, graph.shape(graph.rows > 0 ? graph.rows : static_cast<std::int64_t>(rows),
                                  preprocessing.size)};
}

void ImageSpec::write(const Tensor& image, const Tensor& input, std::size_t row) const {
  std::vector<std::uint8_t> rgb = preprocessing.frame(image);
  if (graph.channels == 1) make_grey(rgb);
  const Tensor target = input.rows(row, 1);
  if (graph.type == DataType::float32) {
    lay_out(*this, rgb, target, [](float value) { return value; });
  } else if (graph.type == DataType::float16) {
    lay_out(*this, rgb, target, to_half);
  } else {
    lay_out(*this, rgb, target, [](float value) { return static_cast<std::uint8_t>(value); });
  }
}

Predictions ImageSpec::rank(std::span<const double> outputs, std::size_t top) const {
  if (!std::ranges::all_of(outputs, [](double each) { return std::isfinite(each); })) {
    throw Error(ErrorCode::invalid_model, "the model gives no class for an image",
                "its output has NaN or Inf",
                "check `--mean` and `--std`, or use a variant of it with more precision");
  }
  const std::vector<double> scores = scores_of(*this, outputs);
  std::vector<std::size_t> order(outputs.size());
  std::iota(order.begin(), order.end(), 0);
  const auto best = std::span(order).first(std::min(top, order.size()));
  std::partial_sort(order.begin(), order.begin() + std::ssize(best), order.end(),
                    [&](std::size_t a, std::size_t b) {
                      return outputs[a] != outputs[b] ? outputs[a] > outputs[b] : a < b;
                    });
  Predictions predictions;
  predictions.reserve(best.size());
  for (const std::size_t index : best) {
    predictions.push_back({.index = index,
                           .label = labels.size() == outputs.size() ? labels[index] : "",
                           .score = static_cast<float>(scores[index]),
                           .logit = static_cast<float>(outputs[index])});
  }
  return predictions;
}

}  // namespace ortune
