#include "tasks/vision/declared.h"

#include <algorithm>
#include <cmath>

#include "base/strings.h"
#include "models/side_files.h"

namespace ortune {
namespace {

/// What a kind of image processor in transformers does where its file is silent.
struct Processor {
  std::string_view name;  ///< How its class, or the `model_type` that uses it, starts.
  Fit plain_size;         ///< What a `size` that is just a number means.
  Resample filter;
  bool crops = false;
  double crop_pct = 0;  ///< If set, `size` is divided by it.
};

constexpr double kUsualCrop = 0.875;
constexpr std::int64_t kWarpsFrom =
    384;  // At this size and above, ConvNeXt's takes the whole picture.
constexpr Processor kVit{"vit", Fit::stretch, Resample::bilinear};
constexpr std::array kProcessors{
    Processor{"convnext", Fit::cover, Resample::bilinear, false, kUsualCrop},
    Processor{"resnet", Fit::cover, Resample::bilinear, false, kUsualCrop},
    Processor{"regnet", Fit::cover, Resample::bilinear, false, kUsualCrop},
    Processor{"cvt", Fit::cover, Resample::bilinear, false, kUsualCrop},
    Processor{"poolformer", Fit::cover, Resample::bicubic, true, 0.9},
    Processor{"levit", Fit::cover, Resample::bicubic, true, kUsualCrop},
    Processor{"bit", Fit::cover, Resample::bicubic, true},
    Processor{"clip", Fit::cover, Resample::bicubic, true},
    Processor{"dinov2", Fit::cover, Resample::bicubic, true},
    Processor{"mobilenet", Fit::cover, Resample::bilinear, true},
    Processor{"mobilevit", Fit::cover, Resample::bilinear, true},
    Processor{"deit", Fit::stretch, Resample::bicubic, true},
    Processor{"beit", Fit::stretch, Resample::bicubic, true},
    Processor{"siglip", Fit::stretch, Resample::bicubic},
    Processor{"efficientnet", Fit::stretch, Resample::nearest},
};

template <class T>
T member_or(const Json& object, std::string_view key, const T& otherwise) {
  return optional_member<T>(object, key).value_or(otherwise);
}

const Processor& processor_of(const Json& config, const std::string& model_type) {
  const std::string name = ascii_lower(member_or(
      config, "image_processor_type", member_or(config, "feature_extractor_type", model_type)));
  const auto* found = std::ranges::find_if(
      kProcessors, [&](const Processor& each) { return name.starts_with(each.name); });
  return found == kProcessors.end() ? kVit : *found;
}

std::int64_t side_in(const Json& value, double crop_pct = 1) {
  const double side = std::floor(value.get<double>() / crop_pct);
  if (std::isnan(side) || side < 1 || side > kLongestSide) reject_json("a size is out of range");
  return static_cast<std::int64_t>(side);
}

ImageSize size_in(const Json& value, double crop_pct = 1) {
  const auto of = [&](const Json& height, const Json& width) {
    return ImageSize{side_in(height, crop_pct), side_in(width, crop_pct)};
  };
  if (value.is_null()) return {};
  if (value.is_array() && value.size() < 2) reject_json("a size needs a height and a width");
  if (value.is_array()) return of(value.at(value.size() - 2), value.back());
  if (!value.is_object()) return of(value, value);
  if (value.contains("longest_edge")) reject_json("`longest_edge` is not supported");
  if (value.contains("shortest_edge")) return size_in(value["shortest_edge"], crop_pct);
  return of(value.at("height"), value.at("width"));
}

Channels channels_in(const Json& value) {
  if (value.is_array() && value.size() != 1) return value.get<Channels>();
  const double all = value.is_array() ? value[0] : value;
  return {all, all, all};
}

/// Returns whether the file has both.
bool read_statistics(const Json& mean, const Json& deviation, Preprocessing& steps) {
  if (mean.is_null() || deviation.is_null()) return false;
  steps.mean = channels_in(mean);
  steps.deviation = channels_in(deviation);
  if (std::ranges::count(steps.deviation, 0.0) > 0) reject_json("a standard deviation is 0");
  return true;
}

Preprocessing geometry_of(const Json& config, const Processor& processor) {
  const Json& size = member(config, "size");
  Preprocessing steps{.fit = size.contains("shortest_edge") ? Fit::cover : Fit::stretch,
                      .resized = size_in(size),
                      .size = size_in(size)};
  if (size.is_number()) steps.fit = processor.plain_size;
  const int filter = member_or(config, "resample", static_cast<int>(processor.filter));
  if (filter < 0 || filter > static_cast<int>(Resample::hamming)) {
    reject_json("`resample` is not one of Pillow's filters");
  }
  steps.filter = static_cast<Resample>(filter);

  if (const double share = member_or(config, "crop_pct", processor.crop_pct); share > 0) {
    if (!processor.crops && steps.size.height >= kWarpsFrom) {
      steps.fit = Fit::stretch;
    } else {
      steps.resized = size_in(size, share);
    }
  }
  if (member_or(config, "do_center_crop", processor.crops) &&
      !member(config, "crop_size").is_null()) {
    steps.size = size_in(config["crop_size"]);
  }
  if (!member_or(config, "do_resize", true)) steps.fit = Fit::none;
  return steps;
}

void read_processor(const Json& config, const std::string& model_type, DeclaredImages& declared) {
  // A processor of audio keeps its settings in a file of the same name.
  if (!config.contains("size") && !config.contains("image_mean")) return;
  const Processor& processor = processor_of(config, model_type);
  Preprocessing& steps = declared.preprocessing.emplace(geometry_of(config, processor));
  steps.rescale = member_or(config, "do_rescale", true)
                      ? member_or(config, "rescale_factor", steps.rescale)
                      : 1;
  const bool is_mobilevit = processor.name == "mobilevit";
  steps.bgr = member_or(config, "do_flip_channel_order",
                        member_or(config, "do_flip_channels", is_mobilevit));
  declared.has_statistics =
      is_mobilevit || !member_or(config, "do_normalize", true) ||
      read_statistics(member(config, "image_mean"), member(config, "image_std"), steps);
  if (processor.name != "efficientnet") return;
  for (std::size_t channel = 0; channel < 3; ++channel) {
    if (member_or(config, "rescale_offset", false)) steps.mean[channel] += 1;
    // Its head expects values that were divided twice.
    if (member_or(config, "include_top", true)) {
      steps.deviation[channel] *= steps.deviation[channel];
    }
  }
}

void read_timm(const Json& config, DeclaredImages& declared) {
  const auto mode = member_or<std::string>(config, "crop_mode", "center");
  const Json& size = config.at("input_size");
  Preprocessing steps{.fit = mode == "squash" ? Fit::stretch : Fit::cover,
                      .resized = size_in(size, member_or(config, "crop_pct", kUsualCrop)),
                      .size = size_in(size),
                      .filter = config.contains("interpolation")
                                    ? enum_member<Resample>(config, "interpolation")
                                    : Resample::bicubic,
                      .rounds_to_even = true};
  if (mode == "border") steps.fit = Fit::contain;
  declared.has_statistics = read_statistics(member(config, "mean"), member(config, "std"), steps);
  declared.preprocessing = steps;
}

std::vector<std::string> labels_in(const Json& config) {
  if (const Json& names = member(config, "label_names"); names.is_array()) {
    std::vector<std::string> labels = names;
    for (std::string& label : labels) {
      label = member_or(member(config, "label_descriptions"), label, label);
    }
    return labels;
  }
  const Json& by_index = member(config, "id2label");
  std::vector<std::string> labels(by_index.size());
  for (std::size_t i = 0; i < labels.size(); ++i) {
    labels[i] = member_or<std::string>(by_index, std::to_string(i), "");
  }
  return labels;
}

}  // namespace

DeclaredImages read_declared_images(const ModelFiles& files) {
  DeclaredImages declared;
  const std::string model_type = with_side_file(files, "config.json", [&](const Json& config) {
    declared.labels = labels_in(config);
    declared.multi_label = member(config, "problem_type") == "multi_label_classification";
    // Older files of timm have these at the top.
    const Json& timm = config.contains("input_size") ? config : member(config, "pretrained_cfg");
    if (member(timm, "input_size").is_array()) read_timm(timm, declared);
    return member_or<std::string>(config, "model_type", "");
  });
  if (declared.preprocessing) return declared;
  with_side_file(files, "preprocessor_config.json",
                 [&](const Json& config) { read_processor(config, model_type, declared); });
  return declared;
}

}  // namespace ortune
