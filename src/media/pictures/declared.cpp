#include "media/pictures/declared.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "media/pictures/processors.h"
#include "media/pictures/ultralytics.h"
#include "models/side_files.h"

namespace ortune {
namespace {

using ProcessorKind = ImageProcessor::Kind;

/// At this size and above, ConvNeXt's processor takes the whole picture.
constexpr std::int64_t kWarpsFrom = 384;

template <class T>
T member_or(const Json& object, std::string_view key, const T& otherwise) {
  return optional_member<T>(object, key).value_or(otherwise);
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

/// A member, or the processor's default for it unless that is 0.
Json size_member_or(const Json& config, const char* key, std::int64_t usual) {
  const Json& value = member(config, key);
  return value.is_null() && usual > 0 ? Json(usual) : value;
}

Resample filter_of(const Json& config, const ImageProcessor& processor) {
  const int filter = member_or(config, "resample", static_cast<int>(processor.filter));
  if (filter < 0 || filter > static_cast<int>(Resample::hamming)) {
    reject_json("`resample` is not one of Pillow's filters");
  }
  return static_cast<Resample>(filter);
}

Preprocessing detr_resizing(const Json& config, const Json& size, const ImageProcessor& processor) {
  if (size.contains("max_height")) {
    return {.fit = Fit::within,
            .resized = {side_in(size.at("max_height")), side_in(size.at("max_width"))}};
  }
  if (!size.contains("shortest_edge") && (!size.is_number() || processor.fit == Fit::stretch)) {
    return {.resized = size_in(size), .size = size_in(size)};
  }
  const Json& longest =
      size.is_number() ? size_member_or(config, "max_size", 1333) : member(size, "longest_edge");
  return {.fit = Fit::shorter_side,
          .resized = size_in(size.is_number() ? size : size.at("shortest_edge")),
          .longest = longest.is_null() ? kLongestSide : side_in(longest),
          .multiple = processor.name == "yolos" ? 16 : 0};
}

Preprocessing dpt_resizing(const Json& config, const Json& size) {
  const std::int64_t multiple = side_in(size_member_or(config, "ensure_multiple_of", 1));
  const ImageSize sides = size_in(size);
  if (member_or(config, "keep_aspect_ratio", false)) {
    return {.fit = Fit::least_change, .resized = sides, .multiple = multiple};
  }
  const auto rounded = [&](std::int64_t side) {
    return std::max<std::int64_t>(
               1, std::llrint(static_cast<double>(side) / static_cast<double>(multiple))) *
           multiple;
  };
  const ImageSize whole{rounded(sides.height), rounded(sides.width)};
  return {.resized = whole, .size = whole};
}

/// For the processors of detectors, depth models and SAM, which never crop.
void read_whole_geometry(const Json& config, const ImageProcessor& processor,
                         DeclaredImages& declared) {
  const Json size = size_member_or(config, "size", processor.size);
  const bool is_sam = processor.kind == ProcessorKind::sam;
  Preprocessing& steps = declared.preprocessing.emplace();
  if (is_sam) {
    steps = {.fit = Fit::longer_side,
             .resized = size_in(size.is_number() ? size : size.at("longest_edge"))};
  } else {
    steps = processor.kind == ProcessorKind::dpt ? dpt_resizing(config, size)
                                                 : detr_resizing(config, size, processor);
  }
  steps.filter = filter_of(config, processor);
  const bool pads = member_or(config, "do_pad", processor.fit != Fit::stretch);
  const ImageSize padded =
      pads ? size_in(size_member_or(config, "pad_size", is_sam ? processor.size : 0)) : ImageSize();
  if (steps.never_crops()) steps.size = padded;
  if (!member_or(config, "do_resize", true) || (padded.height > 0 && padded != steps.size) ||
      (pads && !member(config, "size_divisor").is_null())) {
    declared.problem = "its processor pads or sizes pictures in a way that ortune cannot";
    declared.preprocessing.reset();
  }
}

Preprocessing resizing_of(const Json& config, const ImageProcessor& processor) {
  const Json size = size_member_or(config, "size", processor.size);
  Preprocessing steps{.fit = size.contains("shortest_edge") ? Fit::cover : Fit::stretch,
                      .resized = size_in(size),
                      .size = size_in(size)};
  if (size.is_number()) steps.fit = processor.fit;
  if (member_or(config, "use_square_size", false)) steps.fit = Fit::stretch;
  steps.filter = filter_of(config, processor);

  if (processor.kind == ProcessorKind::convnext && steps.size.height >= kWarpsFrom) {
    steps.fit = Fit::stretch;
  } else if (processor.kind == ProcessorKind::convnext) {
    steps.resized = size_in(size, member_or(config, "crop_pct", kUsualCrop));
  } else if (processor.kind == ProcessorKind::levit && steps.fit == Fit::cover) {
    steps.resized = size_in(size, kUsualCrop);
  } else if (processor.kind == ProcessorKind::poolformer) {
    if (const Json share = config.value("crop_pct", Json(0.9)); !share.is_null()) {
      steps.resized = size_in(size, share);
      if (steps.size.height == steps.size.width) steps.fit = Fit::cover;
    }
  }
  return steps;
}

void read_geometry(const Json& config, const ImageProcessor& processor, DeclaredImages& declared) {
  Preprocessing& steps = declared.preprocessing.emplace(resizing_of(config, processor));
  const ProcessorKind kind = processor.kind;
  const bool resizes = member_or(config, "do_resize", true);
  const bool usually_crops = kind != ProcessorKind::efficientnet && kind != ProcessorKind::unnamed;
  const Json crop = size_member_or(config, "crop_size", processor.crop_size);
  const bool crops = kind != ProcessorKind::resizing && kind != ProcessorKind::convnext &&
                     member_or(config, "do_center_crop", usually_crops) && !crop.is_null();
  if (crops) steps.size = size_in(crop);
  if (!resizes) {
    steps.fit = crops ? Fit::none : Fit::given;
  } else if (!crops && steps.fit == Fit::stretch) {
    steps.size = steps.resized;
  } else if (!crops && kind != ProcessorKind::convnext) {
    declared.has_crop = false;
    declared.problem = "its processor gives each picture a shape of its own, which ortune cannot";
  }
}

void read_values(const Json& config, const ImageProcessor& processor, Preprocessing& steps,
                 bool& has_statistics) {
  const bool rescales = member_or(config, "do_rescale", true);
  steps.rescale = rescales ? member_or(config, "rescale_factor", steps.rescale) : 1;
  const bool is_mobilevit = processor.kind == ProcessorKind::mobilevit;
  steps.bgr = is_mobilevit && member_or(config, "do_flip_channel_order", true);
  const auto statistic = [&](const char* key, const Channels& usual) {
    const Json& value = member(config, key);
    return value.is_null() && processor.kind != ProcessorKind::unnamed ? Json(usual) : value;
  };
  const Json deviation = statistic("image_std", processor.deviation);
  has_statistics = is_mobilevit || !member_or(config, "do_normalize", processor.name != "rtdetr") ||
                   read_statistics(statistic("image_mean", processor.mean), deviation, steps);
  if (processor.kind != ProcessorKind::efficientnet) return;
  for (std::size_t channel = 0; channel < 3; ++channel) {
    if (rescales && member_or(config, "rescale_offset", false)) steps.mean[channel] += 1;
    // Its head expects values that were divided once more.
    if (member_or(config, "include_top", true)) {
      steps.deviation[channel] *= channels_in(deviation)[channel];
    }
  }
}

void read_processor(const Json& config, const std::string& model_type, DeclaredImages& declared) {
  if (!config.is_object()) return;
  const auto name = member_or(config, "image_processor_type",
                              member_or<std::string>(config, "feature_extractor_type", ""));
  const ImageProcessor* processor = ImageProcessor::find(name, model_type);
  // A processor of audio keeps its settings in a file of the same name.
  if ((processor == nullptr || processor->kind == ProcessorKind::unnamed) &&
      !config.contains("size") && !config.contains("image_mean")) {
    return;
  }
  if (processor == nullptr) {
    declared.problem = fmt::format("ortune does not know what its `{}` does", name);
    return;
  }
  const bool never_crops = processor->kind == ProcessorKind::detr ||
                           processor->kind == ProcessorKind::dpt ||
                           processor->kind == ProcessorKind::sam;
  (never_crops ? read_whole_geometry : read_geometry)(config, *processor, declared);
  if (declared.preprocessing) {
    read_values(config, *processor, *declared.preprocessing, declared.has_statistics);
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

}  // namespace

DeclaredImages read_declared_images(const Model& model) {
  const ModelFiles& files = ModelAccess::files(model);
  DeclaredImages declared;
  const std::string model_type = with_side_file(files, "config.json", [&](const Json& config) {
    // Older files of timm have these at the top.
    const Json& timm = config.contains("input_size") ? config : member(config, "pretrained_cfg");
    if (member(timm, "input_size").is_array()) read_timm(timm, declared);
    return member_or<std::string>(config, "model_type", "");
  });
  if (declared.preprocessing) return declared;
  const bool alone = files.has("preprocessor_config.json");
  with_side_file(files, alone ? "preprocessor_config.json" : "processor_config.json",
                 [&](const Json& config) {
                   const Json& nested = member(config, "image_processor");
                   read_processor(nested.is_object() ? nested : config, model_type, declared);
                 });
  if (declared.preprocessing) return declared;
  const auto made = Ultralytics::of(model.info());
  // The YOLOv5 repository's classifiers have preprocessing of their own.
  if (!made || (made->is_classic && made->task == "classify")) return declared;
  return {.preprocessing = made->preprocessing(), .has_statistics = true, .in_metadata = true};
}

}  // namespace ortune
