#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "media/pictures/preprocessing.h"

namespace ortune {

inline constexpr double kUsualCrop = 0.875;
inline constexpr Channels kImageNetMean{0.485, 0.456, 0.406};
inline constexpr Channels kImageNetDeviation{0.229, 0.224, 0.225};

/// One of transformers' image processors: the keys that it reads, and its defaults for them.
struct ImageProcessor {
  enum class Kind {
    resizing,      ///< It has no crop, whatever its file says.
    cropping,      ///< It crops, unless told not to.
    convnext,      ///< It enlarges `size` by `crop_pct`, and crops to `size`.
    poolformer,    ///< It enlarges `size` by `crop_pct`, and crops to `crop_size`.
    levit,         ///< It enlarges the shorter side by a fixed factor.
    mobilevit,     ///< It does not normalise, and uses BGR order.
    efficientnet,  ///< It may shift the pixels, and divide them twice.
    detr,          ///< It resizes by the shorter side, within a size, or to a size.
    dpt,           ///< It may keep the aspect ratio, and round the sides to a multiple.
    sam,           ///< It resizes by the longer side, and pads with zeros.
    unnamed,       ///< The file names none. It has no default size or statistics.
  };

  /// Looks it up by class name, or else by `model_type`. Returns null for an unknown class.
  static const ImageProcessor* find(const std::string& class_name, const std::string& model_type);

  std::string_view name;
  std::string_view model_types;  ///< Other model types that use it, each between spaces.
  Kind kind;
  Fit fit;  ///< What a `size` that is just a number means.
  Resample filter;
  std::int64_t size;
  std::int64_t crop_size;
  Channels mean;
  Channels deviation;
};

}  // namespace ortune
