#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/base64.h"
#include "graph/precision/activation_range.h"
#include "graph/precision/channel_groups.h"
#include "graph/precision/convolution.h"
#include "graph/precision/precision.h"
#include "graph/precision/sensitivity.h"

namespace ortune {
namespace {

constexpr std::int64_t kFirstIntegerOpset = 10;
/// How much of the channels' imbalance goes from the activations into the weights.
constexpr double kMigration = 0.7;
/// A channel that was silent in calibration need not stay so.
constexpr double kLeastShare = 0.01;

/// The first layer, on raw pixels, is sensitive to quantisation and would gain little time.
bool is_worth_rounding(const Editor& editor, Node& node) {
  constexpr std::size_t kPixelChannels = 4;
  const auto layer = Convolution::of(editor, node);
  return layer && layer->input_channels() > kPixelChannels;
}

/// Sets `largest[first + i]` to at least `sizes[i] / max(sizes)`.
void raise_to_shares(std::vector<double>& largest, std::size_t first,
                     const std::vector<float>& sizes) {
  const float greatest = std::ranges::max(sizes);
  for (std::size_t i = 0; greatest > 0 && i < sizes.size(); ++i) {
    largest[first + i] = std::max<double>(largest[first + i], sizes[i] / greatest);
  }
}

/// The largest weight that a filter has for each of its input channels.
std::vector<float> window_peaks(const Convolution& layer, std::size_t filter) {
  std::vector<float> peaks(layer.depth);
  const float* weight = layer.filter(filter).data();
  for (float& peak : peaks) {
    for (std::size_t tap = 0; tap < layer.taps; ++tap) peak = std::max(peak, std::abs(*weight++));
  }
  return peaks;
}

class StaticCalibrator {
 public:
  StaticCalibrator(const Editor& editor, const CalibrationOptions& options)
      : editor_(editor), options_(options), nodes_(find_integer_nodes(editor, [&](Node& node) {
          return is_worth_rounding(editor, node);
        })) {}

  /// Returns whether there is anything to round, and all of it was finite.
  bool watch(const Observe& observe) {
    std::set<std::string> unique;
    for (const IntegerNode& each : nodes_) {
      unique.insert(each.inputs.begin(), each.inputs.end());
      unique.insert(each.result());
    }
    if (unique.empty()) return false;
    const std::vector<std::string> names(unique.begin(), unique.end());
    observe(editor_.document(), names, [&](const Tensors& values) {
      for (std::size_t i = 0; i < names.size(); ++i) observed_[names[i]].add(values[i].tensor);
    });
    return !observed_.empty() && std::ranges::all_of(observed_, [](const auto& entry) {
      return entry.second.finite && entry.second.count > 0;
    });
  }

  void fill(Calibration& result) {
    sensitivity_ = estimate_sensitivity(editor_, nodes_, observed_);
    find_addends();
    for (const auto& [name, seen] : observed_) scales_[name].assign(seen.channels.size(), 1);
    for (const ChannelGroup& group : find_channel_groups(editor_)) {
      const std::vector<float> scales = choose_scales(group);
      if (scales.empty()) continue;
      result.parameters["equalization"][group.values[0]] = pack_floats(scales);
      for (const std::string& name : group.values) scales_[name] = scales;
    }
    for (const IntegerNode& each : nodes_) {
      if (const auto layer = Convolution::of(editor_, *each.node)) add_layer(each, *layer, result);
    }
    for (const auto& [name, seen] : observed_) add_range(name, seen, result);
  }

 private:
  void find_addends() {
    for (const IntegerNode& sum : nodes_) {
      if (!sum.node->is("Add") || sum.activation == nullptr || sum.inputs.size() != 2) continue;
      for (std::size_t i = 0; i < 2; ++i) {
        const Activations& other = observed_[sum.inputs[1 - i]];
        // Of two that might both be clipped, each still reaches below what the other can add.
        if (editor_.sole_consumer(sum.inputs[i]) != nullptr &&
            other.channels.size() == observed_[sum.inputs[i]].channels.size()) {
          addends_[sum.inputs[i]] = &other;
        }
      }
    }
  }

  /// Evens out the channels of the activations, as far as that leaves the readers' weights even.
  /// Empty if none of the group is rounded.
  std::vector<float> choose_scales(const ChannelGroup& group) {
    const auto is_observed = [&](const std::string& name) { return observed_.contains(name); };
    if (std::ranges::none_of(group.values, is_observed)) return {};
    std::vector<double> activations(group.channels, kLeastShare);
    for (const std::string& name : group.values) {
      if (!is_observed(name)) continue;
      std::vector<float> peaks(group.channels);
      std::ranges::transform(observed_[name].channels, peaks.begin(), [&](const auto& channel) {
        return std::max(channel.highs.largest(),
                        addends_.contains(name) ? 0 : channel.lows.largest());
      });
      raise_to_shares(activations, 0, peaks);
    }
    std::vector<double> weights(group.channels, kLeastShare);
    for (Node* reader : group.readers) {
      const auto layer = Convolution::of(editor_, *reader);
      for (std::size_t filter = 0; layer && filter < layer->filters; ++filter) {
        raise_to_shares(weights, layer->first_input(filter), window_peaks(*layer, filter));
      }
    }
    std::vector<float> scales(group.channels);
    std::ranges::transform(activations, weights, scales.begin(), [](double input, double weight) {
      return static_cast<float>(std::pow(input, kMigration) / std::pow(weight, 1 - kMigration));
    });
    return scales;
  }

  /// What rounding the weights costs at each position of the result.
  double weight_error(const IntegerNode& each, const Convolution& layer) {
    const Activations& input = observed_[each.inputs[0]];
    const std::vector<float>& scales = scales_[each.inputs[0]];
    std::vector<double> variances(layer.groups);
    for (std::size_t i = 0; i < scales.size(); ++i) {
      variances[i / layer.depth] += input.variance(i) / scales[i] / scales[i];
    }
    const Activations& result = observed_[each.result()];
    const std::vector<double>& sensitivity = sensitivity_[each.result()];
    double error = 0;
    for (std::size_t filter = 0; filter < layer.filters; ++filter) {
      const std::size_t first = layer.first_input(filter);
      std::vector<float> peaks = window_peaks(layer, filter);
      for (std::size_t i = 0; i < peaks.size(); ++i) peaks[i] *= scales[first + i];
      const double step = std::ranges::max(peaks) / 127;
      error += step * step * variances[first / layer.depth] * sensitivity[filter] *
               passed_share(each, result, filter);
    }
    return error * static_cast<double>(layer.taps) / 12;
  }

  void add_layer(const IntegerNode& each, const Convolution& layer, Calibration& result) {
    const Activations& input = observed_[each.inputs[0]];
    std::vector<float> means = scales_[each.inputs[0]];
    for (std::size_t i = 0; i < means.size(); ++i) {
      means[i] = static_cast<float>(input.mean(i)) / means[i];
    }
    const std::string& name = each.node->output();
    result.parameters["layers"][name] = {{"means", pack_floats(means)},
                                         {"correlation", input.correlation()}};
    result.errors[name] = weight_error(each, layer) * observed_[each.result()].positions;
  }

  /// The layers that a value is rounded for: those that read it, and those that make it.
  [[nodiscard]] std::vector<std::string> layers_around(const std::string& value) const {
    std::vector<std::string> made{value};
    for (const IntegerNode& each : nodes_) {
      if (each.result() == value && !each.node->is("Conv")) made = each.inputs;
    }
    std::vector<std::string> layers;
    for (const IntegerNode& each : nodes_) {
      const bool makes = !options_.symmetric && std::ranges::count(made, each.result()) > 0;
      if (each.node->is("Conv") && (makes || each.inputs[0] == value)) {
        layers.push_back(each.node->output());
      }
    }
    return layers;
  }

  void add_range(const std::string& name, const Activations& seen, Calibration& result) {
    const ActivationRange range =
        choose_range({.seen = seen,
                      .scales = scales_[name],
                      .sensitivity = sensitivity_[name],
                      .addend = addends_.contains(name) ? addends_[name] : nullptr,
                      .symmetric = options_.symmetric});
    result.parameters["ranges"][name] = {range.low, range.high};
    const std::vector<std::string> layers = layers_around(name);
    // Errors in a smooth picture are alike from place to place, so they add up over its area.
    for (const std::string& layer : layers) {
      result.errors[layer] += range.error * seen.positions / static_cast<double>(layers.size());
    }
  }

  const Editor& editor_;
  const CalibrationOptions& options_;
  std::vector<IntegerNode> nodes_;
  Observed observed_;
  std::map<std::string, std::vector<double>> sensitivity_;
  std::map<std::string, const Activations*> addends_;
  std::map<std::string, std::vector<float>> scales_;
};

}  // namespace

Calibration calibrate_static_int8(const Document& document, const Observe& observe,
                                  const CalibrationOptions& options) {
  Calibration result{.parameters = {{"weight_bits", options.weight_bits},
                                    {"symmetric", options.symmetric},
                                    {"equalization", Json::object()},
                                    {"ranges", Json::object()},
                                    {"layers", Json::object()}}};
  if (document.opset() < (options.symmetric ? kPerChannelOpset : kFirstIntegerOpset)) return result;
  Document copy = document;
  edit_main(copy, [&](const Editor& editor) {
    StaticCalibrator calibrator(editor, options);
    if (calibrator.watch(observe)) calibrator.fill(result);
  });
  return result;
}

}  // namespace ortune
