#include "graph/precision/int8_convolution.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/panels.h"
#include "graph/precision/int8_fit.h"

namespace ortune {
namespace {

/// A number for each channel, once for each tap.
template <class T>
std::vector<T> for_all_taps(const std::vector<T>& channels, std::size_t taps) {
  std::vector<T> all;
  for (std::size_t tap = 0; tap < taps; ++tap) {
    all.insert(all.end(), channels.begin(), channels.end());
  }
  return all;
}

/// What calibration keeps of a value shaped `[pictures, channels, ...]`.
struct MapInputs {
  explicit MapInputs(std::size_t channels) : pixels(channels) {}

  void add(const Tensor& tensor) {
    constexpr std::size_t kPixelsAPicture = 128;
    const std::size_t channels = pixels.sums.size();
    if (tensor.size() == 0 || tensor.shape().size() < 3 ||
        std::cmp_not_equal(tensor.shape()[1], channels)) {
      return;
    }
    const std::size_t plane = tensor.size() / tensor.shape()[0] / channels;
    area = std::max(area, plane);
    width = std::max<std::size_t>(width, tensor.shape().back());
    for (auto rest = tensor.data<float>(); !rest.empty(); rest = rest.subspan(plane * channels)) {
      add_extremes(rest, plane);
      std::vector<float> pixel(channels);
      for (std::size_t i = 0; i < std::min(plane, kPixelsAPicture); ++i) {
        const std::size_t at = plane <= kPixelsAPicture ? i : pixels.random() % plane;
        for (std::size_t k = 0; k < channels; ++k) {
          pixel[k] = rest[(k * plane) + at];
          const double step = pixel[k] - rest[(k * plane) + std::min(at + 1, plane - 1)];
          if (std::isfinite(step)) steps += step * step;
        }
        pixels.add(pixel);
      }
    }
  }

  void add_extremes(std::span<const float> picture, std::size_t plane) {
    constexpr std::size_t kMostPictures = 256;
    const std::size_t channels = pixels.sums.size();
    if (extremes.size() == kMostPictures) return;
    std::vector<float> both(2 * channels);
    for (std::size_t k = 0; k < channels; ++k) {
      float least = 0;
      float most = 0;
      for (const float value : picture.subspan(k * plane, plane)) {
        least = std::min(least, value);
        most = std::max(most, value);
      }
      if (!std::isfinite(most - least)) return;
      both[k] = least;
      both[channels + k] = most;
    }
    extremes.push_back(std::move(both));
  }

  [[nodiscard]] double correlation() const {
    double spread = 0;
    for (std::size_t k = 0; k < pixels.sums.size(); ++k) {
      spread +=
          pixels.squares[k] - (pixels.sums[k] * pixels.sums[k] / static_cast<double>(pixels.count));
    }
    return spread > 0 ? std::clamp(1 - (steps / spread / 2), 0.0, 1.0) : 0;
  }

  /// As the inputs of a GEMM on windows. A picture has one scale, so a token of the sample holds a
  /// picture's extremes.
  [[nodiscard]] LayerInputs windows(std::size_t taps) const {
    const std::size_t channels = pixels.sums.size();
    LayerInputs all(taps * channels);
    std::vector<float> largest = pixels.largest;
    for (std::vector<float> both : extremes) {
      for (std::size_t i = 0; i < both.size(); ++i) {
        largest[i % channels] = std::max(largest[i % channels], std::abs(both[i]));
      }
      both.resize(taps * channels);
      all.sample.push_back(std::move(both));
    }
    all.count = pixels.count;
    all.largest = for_all_taps(largest, taps);
    all.sums = for_all_taps(pixels.sums, taps);
    all.squares = for_all_taps(pixels.squares, taps);
    return all;
  }

  LayerInputs pixels;
  std::vector<std::vector<float>> extremes;  ///< Of each picture: all least, and then all greatest.
  double steps = 0;  ///< The squared differences between those pixels and the next ones.
  std::size_t area = 0;
  std::size_t width = 0;
};

/// Without VNNI, INT8 is under 2.5 times as fast as FP32, and Winograd's tiles are about 3 times.
/// Only on a small picture that does not fill them are they slower.
bool is_as_fast_in_float32(const Convolution& layer, const MapInputs& seen, int weight_bits) {
  if (weight_bits == 8 || !layer.suits_winograd()) return false;
  const std::size_t covered = round_up(seen.width, 4) * round_up(seen.area / seen.width, 4);
  return covered > 144 || 5 * seen.area >= 4 * covered;
}

void fit_convolution(const Convolution& layer, const MapInputs& seen, int weight_bits,
                     Calibration& result) {
  const Tensor matrix = layer.matrix();
  const LayerInputs windows = layer.taps == 1 ? LayerInputs(0) : seen.windows(layer.taps);
  const LayerInputs& inputs = layer.taps == 1 ? seen.pixels : windows;
  const Int8Fit fit = fit_int8(matrix, inputs, weight_bits, layer.taps);
  Int8Convolution numbers{fit.layer, layer.taps == 1 ? 0 : seen.correlation()};
  if (!fit.layer.smoothing.empty()) numbers.layer.smoothing.resize(layer.depth);
  if (fit.layer.centre.empty()) {
    numbers.layer.correction =
        correction_for(matrix, inputs, fit.layer, quantise_filters(layer, numbers));
  }
  result.parameters["layers"][layer.node->output()] = numbers.to_json();
  result.errors[layer.node->output()] = fit.error;
}

bool can_quantise(const Convolution& layer) {
  return layer.groups == 1 && layer.window() && layer.taps * layer.depth <= kMostDepth;
}

}  // namespace

Int8Convolution Int8Convolution::parse(const Json& json, const Convolution& of) {
  Int8Convolution numbers{Int8Layer::parse(json, of.depth, of.filters),
                          std::clamp(json.value("correlation", 0.0), 0.0, 1.0)};
  if (!can_quantise(of) ||
      (of.taps > 1 && (numbers.layer.rotation != 0 || !numbers.layer.centre.empty()))) {
    reject_json("a layer's quantisation parameters do not fit its window or its groups");
  }
  return numbers;
}

Json Int8Convolution::to_json() const {
  Json json = layer.to_json();
  if (correlation != 0) json["correlation"] = correlation;
  return json;
}

Int8Weights quantise_filters(const Convolution& layer, const Int8Convolution& numbers) {
  const Tensor matrix = layer.matrix();
  const Int8Layer& levels = numbers.layer;
  if (layer.taps == 1) return quantise_weights(matrix, levels);
  // A weight may go to the level on either side of it.
  Int8Weights result{
      Tensor(DataType::int8, matrix.shape()),
      WeightSizes(matrix, for_all_taps(levels.smoothing, layer.taps)).steps(levels, 1)};
  const auto values = result.values.mutable_data<std::int8_t>();
  WindowRounder rounder(layer, numbers.correlation);
  std::vector<std::int8_t> rounded(layer.taps);
  for (float& scale : result.scales) scale = std::isnormal(scale) ? scale : 1;
  for (std::size_t channel = 0; channel < layer.depth; ++channel) {
    for (std::size_t filter = 0; filter < layer.filters; ++filter) {
      const float* window = &layer.filter(filter)[channel * layer.taps];
      const float factor =
          (levels.smoothing.empty() ? 1 : levels.smoothing[channel]) / result.scales[filter];
      rounder.round(window, factor, rounded.data(), [&](std::size_t tap) {
        // In this order the limits also catch NaN.
        const float level = std::min(127.F, std::max(-127.F, window[tap] * factor));
        return std::pair(std::floor(level), std::ceil(level));
      });
      for (std::size_t tap = 0; tap < layer.taps; ++tap) {
        values[(((tap * layer.depth) + channel) * layer.filters) + filter] = rounded[tap];
      }
    }
  }
  return result;
}

Calibration calibrate_int8_convolutions(const Document& document, const Observe& observe,
                                        const CalibrationOptions& options) {
  Calibration result{{{"weight_bits", options.weight_bits}, {"layers", Json::object()}}};
  Document copy = document;
  edit_main(copy, [&](const Editor& editor) {
    std::vector<Convolution> layers;
    std::map<std::string, MapInputs> seen;
    std::vector<std::string> values;
    for (Node* node : editor.nodes()) {
      const auto layer = Convolution::of(editor, *node);
      if (!layer || !can_quantise(*layer)) continue;
      layers.push_back(*layer);
      if (seen.try_emplace(node->input(), layer->depth).second) values.push_back(node->input());
    }
    if (values.empty()) return;
    observe(document, values, [&](const Tensors& tensors) {
      for (const auto& [name, tensor] : tensors) seen.at(name).add(tensor);
    });
    for (const Convolution& layer : layers) {
      // In a smaller layer, quantising the input takes what the products save.
      constexpr std::size_t kLeastFilters = 32;
      constexpr std::size_t kLeastDepth = 48;
      const MapInputs& own = seen.at(layer.node->input());
      if (own.pixels.count > 0 && !own.extremes.empty() && own.area > 1 &&
          layer.filters * layer.taps >= kLeastFilters && layer.depth * layer.taps >= kLeastDepth &&
          !is_as_fast_in_float32(layer, own, options.weight_bits)) {
        fit_convolution(layer, own, options.weight_bits, result);
      }
    }
  });
  return result;
}

}  // namespace ortune
