#include "tasks/pictures/image_spec.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "media/pictures/processors.h"
#include "ortune/error.h"

namespace ortune {
namespace {

constexpr int kUsualSide = 224;
constexpr int kUsualLetterbox = 640;

void require(bool holds, const char* flag, const char* hint) {
  if (holds) return;
  throw Error(ErrorCode::invalid_argument, fmt::format("`{}` is not valid", flag),
              "its value is out of range", hint);
}

void check(const PictureOptions& options) {
  const int side = options.image_size.value_or(1);
  require(side >= 1 && side <= kLongestSide, "--image-size", "use 1 to 8192");
  const double crop = options.crop.value_or(1);
  require(crop >= 0.1 && crop <= 1, "--crop", "use 0.1 to 1");
  require(std::ranges::all_of(options.mean.value_or(Channels()),
                              [](double each) { return std::isfinite(each); }),
          "--mean", "use finite numbers");
  require(std::ranges::all_of(options.deviation.value_or(kImageNetDeviation),
                              [](double each) { return std::isnormal(each); }),
          "--std", "use finite numbers other than 0");
}

/// `size`, but for the sides that the graph fixes.
ImageSize fixed_by(const ImageGraph& graph, ImageSize size) {
  return {graph.size.height > 0 ? graph.size.height : size.height,
          graph.size.width > 0 ? graph.size.width : size.width};
}

bool has_geometry(const Preprocessing& steps) {
  return steps.size.height > 0 && (steps.resized.height > 0 || steps.fit == Fit::none);
}

/// Fills in what neither `options` nor the files say, as nearly all models trained on ImageNet are
/// evaluated. Returns that as flags.
std::string fill_gaps(const ImageGraph& graph, const DeclaredImages& declared,
                      PictureOptions& options) {
  std::vector<std::string> flags;
  const auto fill = [&](bool known, auto& option, auto usual, std::string flag) {
    if (known || option) return;
    option = usual;
    flags.push_back(std::move(flag));
  };
  const Preprocessing steps = declared.preprocessing.value_or(Preprocessing());
  const ImageSize size = fixed_by(graph, steps.never_crops() ? steps.resized : steps.size);
  const auto fixed = static_cast<int>(std::max(size.height, size.width));
  const int usual = steps.fit == Fit::letterbox ? kUsualLetterbox : kUsualSide;
  const int side = fixed > 0 ? fixed : usual;
  fill(size.height > 0 && size.width > 0, options.image_size, side,
       fmt::format("--image-size {}", side));
  const double crop = declared.has_crop ? kUsualCrop : 1;
  const bool has_steps = declared.preprocessing &&
                         (steps.never_crops() || declared.in_metadata || has_geometry(steps));
  fill(has_steps && declared.has_crop, options.crop, crop, fmt::format("--crop {}", crop));
  fill(has_steps, options.keep_aspect, true, "--keep-aspect");
  fill(declared.preprocessing.has_value(), options.resample, Resample::bilinear,
       "--resample bilinear");
  const bool has_statistics = declared.has_statistics || graph.type == DataType::uint8;
  fill(has_statistics, options.mean, kImageNetMean,
       fmt::format("--mean {}", fmt::join(kImageNetMean, ",")));
  fill(has_statistics, options.deviation, kImageNetDeviation,
       fmt::format("--std {}", fmt::join(kImageNetDeviation, ",")));
  return fmt::to_string(fmt::join(flags, " "));
}

ImageSize choose_size(const ImageGraph& graph, ImageSize declared, std::optional<int> asked) {
  if (!asked) return fixed_by(graph, declared);
  const ImageSize square{*asked, *asked};
  const ImageSize fixed = fixed_by(graph, square);
  if (fixed == square) return square;
  throw Error(ErrorCode::invalid_argument, "the model does not take that `--image-size`",
              fmt::format("its graph is fixed at {}x{}", fixed.width, fixed.height),
              "leave out `--image-size`");
}

void choose_uncropped(const ImageGraph& graph, const PictureOptions& options,
                      Preprocessing& steps) {
  if (options.crop) {
    throw Error(ErrorCode::invalid_argument, "`--crop` does not apply to this model",
                "it takes the whole picture", "leave it out");
  }
  const ImageSize size = choose_size(graph, steps.resized, options.image_size);
  const bool is_fixed = graph.size.height > 0 || graph.size.width > 0;
  const bool pads = steps.fit == Fit::letterbox || steps.size.height > 0;
  if (options.keep_aspect == false || (is_fixed && !pads)) {
    steps.fit = Fit::stretch;
    steps.resized = steps.size = size;
    return;
  }
  if (steps.fit == Fit::letterbox) {
    steps.resized = size;
    steps.size = is_fixed || steps.multiple == 0 ? size : ImageSize();
  } else if (options.image_size) {
    steps.longest = std::min(kLongestSide, steps.longest * size.height / steps.resized.height);
    steps.resized = size;
    if (pads) steps.size = size;
  }
}

void choose_geometry(const ImageGraph& graph, const PictureOptions& options, Preprocessing& steps) {
  const ImageSize size = choose_size(graph, steps.size, options.image_size);
  if (steps.size.height == 0 && steps.resized.height == 0 && !options.crop) steps.size = size;
  const bool unresized = steps.fit == Fit::none || steps.fit == Fit::given;
  if (steps.fit == Fit::given || steps.resized.height == 0) steps.resized = steps.size;
  if (unresized && (options.crop || options.image_size)) steps.fit = Fit::cover;
  if (options.keep_aspect) steps.fit = *options.keep_aspect ? Fit::cover : Fit::stretch;
  const auto resized = [&](std::int64_t ImageSize::* side) {
    if (options.crop) {
      return static_cast<std::int64_t>(static_cast<double>(size.*side) / *options.crop);
    }
    return std::max<std::int64_t>(1, size.*side * steps.resized.*side / steps.size.*side);
  };
  steps.resized = {resized(&ImageSize::height), resized(&ImageSize::width)};
  steps.size = size;
}

void choose_statistics(const ImageGraph& graph, const PictureOptions& options,
                       Preprocessing& steps) {
  if (graph.type == DataType::uint8) {
    if (options.mean || options.deviation) {
      throw Error(ErrorCode::invalid_argument, "`--mean` and `--std` do not apply to this model",
                  "it takes pixels as they are, as uint8", "leave them out");
    }
    steps.rescale = 1;
    steps.mean = {0, 0, 0};
    steps.deviation = {1, 1, 1};
    return;
  }
  if (options.mean && options.deviation) steps.rescale = Preprocessing().rescale;
  // The options are for pixels from 0 to 1, whatever the model's files scale them to.
  const auto take = [&](const std::optional<Channels>& given, Channels& target) {
    if (!given) return;
    std::ranges::transform(*given, target.begin(),
                           [&](double each) { return each * (steps.rescale * 255); });
  };
  take(options.mean, steps.mean);
  take(options.deviation, steps.deviation);
}

}  // namespace

std::optional<ImageGraph> picture_graph(const Model& model) {
  auto graph = ImageGraph::find(model.info());
  if (graph &&
      (graph->needs_more || std::max(graph->size.height, graph->size.width) > kLongestSide)) {
    graph.reset();
  }
  return graph;
}

void reject_picture_graph(const Model& model, std::string_view work, std::string_view signature) {
  const auto listed = [](const std::vector<ValueInfo>& values) {
    std::vector<std::string> texts(values.size());
    std::ranges::transform(values, texts.begin(), [](const auto& each) { return describe(each); });
    return fmt::to_string(fmt::join(texts, ", "));
  };
  throw Error(ErrorCode::invalid_model, fmt::format("`{}` does not {}", model.name(), work),
              fmt::format("it takes {} and gives {}", listed(model.info().inputs),
                          listed(model.info().outputs)),
              fmt::format("{}; `ortune run` runs any model", signature));
}

ImageSpec ImageSpec::of(const Context& context, const Model& model, const ImageGraph& graph,
                        const DeclaredImages& declared, PictureOptions options, bool only_times) {
  check(options);
  const std::string flags = fill_gaps(graph, declared, options);
  if (!flags.empty() && only_times) {
    context.log(LogLevel::warning,
                fmt::format("`{}` does not declare how to prepare an image; timing it with `{}`",
                            model.name(), flags));
  } else if (!flags.empty()) {
    throw Error(
        ErrorCode::invalid_argument,
        fmt::format("cannot tell how `{}` takes an image", model.name()),
        declared.problem.empty() ? "its files leave that open, and a guess could be wrong"
                                 : declared.problem,
        fmt::format("pass what it was trained with; for most models of ImageNet, `{}`", flags));
  }
  Preprocessing steps = declared.preprocessing.value_or(Preprocessing());
  (steps.never_crops() ? choose_uncropped : choose_geometry)(graph, options, steps);
  steps.filter = options.resample.value_or(steps.filter);
  if (options.resample) steps.like_opencv = false;
  choose_statistics(graph, options, steps);
  steps.bgr = options.bgr.value_or(steps.bgr);
  return {graph, steps};
}

}  // namespace ortune
