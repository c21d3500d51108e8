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
    levit,         ///< It enlarges a shorter side by a fixed share.
    mobilevit,     ///< It does not normalise, and puts blue first.
    efficientnet,  ///< It may shift the pixels, and divide them twice.
    unnamed,       ///< The file names none. It has no default size or statistics.
  };

  /// By its class, else by the `model_type` that uses it. Null for a class that is not known.
  static const ImageProcessor* find(const std::string& class_name, const std::string& model_type);

  std::string_view name;
  std::string_view model_types;  ///< The others that use it, each between spaces.
  Kind kind;
  Fit fit;  ///< What a `size` that is just a number means.
  Resample filter;
  std::int64_t size;
  std::int64_t crop_size;
  Channels mean;
  Channels deviation;
};

}  // namespace ortune
