#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "media/pictures/declared.h"
#include "ortune/context.h"
#include "tasks/pictures/image_graph.h"

namespace ortune {

/// What the options of every task of pictures have, as in ClassifyOptions.
struct PictureOptions {
  template <class Options>
  static PictureOptions from(const Options& given) {
    PictureOptions own{given.image_size, {},       given.keep_aspect, given.resample, given.mean,
                       given.deviation,  given.bgr};
    if constexpr (requires { given.crop; }) own.crop = given.crop;
    return own;
  }

  std::optional<int> image_size;
  std::optional<double> crop;
  std::optional<bool> keep_aspect;
  std::optional<Resample> resample;
  std::optional<Channels> mean;
  std::optional<Channels> deviation;
  std::optional<bool> bgr;
};

/// All that turns pictures into a graph's input.
struct ImageSpec {
  /// `options` come first, then what is `declared`. Where neither says, `only_times` takes the
  /// usual values and logs them; otherwise it throws Error (`invalid_argument`).
  static ImageSpec of(const Context& context, const Model& model, const ImageGraph& graph,
                      const DeclaredImages& declared, PictureOptions options, bool only_times);

  ImageGraph graph;
  Preprocessing preprocessing;
};

/// How the model takes pictures; nothing unless they are all that it takes.
std::optional<ImageGraph> picture_graph(const Model& model);

/// Throws Error (`invalid_model`): the model does not do `work`, for which it would need
/// `signature`.
[[noreturn]] void reject_picture_graph(const Model& model, std::string_view work,
                                       std::string_view signature);

}  // namespace ortune
