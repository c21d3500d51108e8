#include "tasks/vision/image_spec.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "ortune/error.h"
#include "tasks/vision/declared.h"

namespace ortune {
namespace {

using Assumptions = std::vector<std::string>;

// How nearly all models trained on ImageNet are evaluated.
constexpr std::int64_t kUsualSide = 224;
constexpr double kAssumedCrop = 0.875;
constexpr Channels kImageNetMean{0.485, 0.456, 0.406};
constexpr Channels kImageNetDeviation{0.229, 0.224, 0.225};

void require(bool holds, const char* flag, const char* hint) {
  if (holds) return;
  throw Error(ErrorCode::invalid_argument, fmt::format("`{}` is not valid", flag),
              "its value is out of range", hint);
}

void check(const ClassifyOptions& options) {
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

ImageGraph require_graph(const Model& model) {
  const auto graph = ImageGraph::find(model.info());
  if (graph && std::max(graph->size.height, graph->size.width) <= kLongestSide) return *graph;
  const auto listed = [](const std::vector<ValueInfo>& values) {
    std::vector<std::string> texts(values.size());
    std::ranges::transform(values, texts.begin(), [](const auto& each) { return describe(each); });
    return fmt::to_string(fmt::join(texts, ", "));
  };
  throw Error(ErrorCode::invalid_model, fmt::format("`{}` does not classify images", model.name()),
              fmt::format("it takes {} and gives {}", listed(model.info().inputs),
                          listed(model.info().outputs)),
              "a classifier takes [batch, 3, height, width] and gives [batch, classes]; "
              "`ortune run` runs any model");
}

ImageSize choose_size(const ImageGraph& graph, ImageSize declared, std::optional<int> asked,
                      Assumptions& assumed) {
  const auto fixed = [&](ImageSize size) {
    return ImageSize{graph.size.height > 0 ? graph.size.height : size.height,
                     graph.size.width > 0 ? graph.size.width : size.width};
  };
  if (asked) {
    const ImageSize square{*asked, *asked};
    if (fixed(square) == square) return square;
    throw Error(
        ErrorCode::invalid_argument, "the model does not take that `--image-size`",
        fmt::format("its graph is fixed at {}x{}", fixed(square).width, fixed(square).height),
        "leave out `--image-size`");
  }
  if (const ImageSize size = fixed(declared); size.height > 0 && size.width > 0) return size;
  assumed.push_back(fmt::format("a side of {} (`--image-size`)", kUsualSide));
  return fixed({kUsualSide, kUsualSide});
}

void choose_geometry(const ImageGraph& graph, const ClassifyOptions& options, Preprocessing& steps,
                     Assumptions& assumed) {
  const ImageSize size = choose_size(graph, steps.size, options.image_size, assumed);
  if (steps.fit == Fit::none && steps.resized.height == 0) steps.resized = steps.size;
  const bool declared = steps.size.height > 0 && steps.resized.height > 0;
  if (!declared) {
    steps.fit = Fit::cover;
    if (!options.keep_aspect) assumed.emplace_back("true proportions (`--no-keep-aspect`)");
    if (!options.crop) assumed.push_back(fmt::format("a crop of {} (`--crop`)", kAssumedCrop));
  }
  if (options.keep_aspect) steps.fit = *options.keep_aspect ? Fit::cover : Fit::stretch;
  const auto resized = [&](std::int64_t ImageSize::* side) {
    if (declared && !options.crop) {
      return std::max<std::int64_t>(1, size.*side * steps.resized.*side / steps.size.*side);
    }
    return static_cast<std::int64_t>(static_cast<double>(size.*side) /
                                     options.crop.value_or(kAssumedCrop));
  };
  steps.resized = {resized(&ImageSize::height), resized(&ImageSize::width)};
  steps.size = size;
  if (steps.fit == Fit::none && (options.crop || options.image_size)) steps.fit = Fit::cover;
}

void choose_statistics(const ImageGraph& graph, const ClassifyOptions& options, bool declared,
                       Preprocessing& steps, Assumptions& assumed) {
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
  if (!declared) {
    steps.mean = kImageNetMean;
    steps.deviation = kImageNetDeviation;
    if (!options.mean) assumed.emplace_back("ImageNet's mean (`--mean`)");
    if (!options.deviation) assumed.emplace_back("ImageNet's deviation (`--std`)");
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

std::vector<std::string> choose_labels(const ImageGraph& graph, const ClassifyOptions& options,
                                       const DeclaredImages& declared) {
  const auto fit = [&](const std::vector<std::string>& labels) {
    return graph.classes == 0 || std::ssize(labels) == graph.classes;
  };
  if (options.labels.empty()) return fit(declared.labels) ? declared.labels : options.labels;
  if (fit(options.labels)) return options.labels;
  throw Error(
      ErrorCode::invalid_argument, "the labels do not fit the model",
      fmt::format("there are {}, and it has {} classes", options.labels.size(), graph.classes),
      "give one label for each class, in order");
}

}  // namespace

ImageSpec ImageSpec::of(const Context& context, const Model& model,
                        const ClassifyOptions& options) {
  check(options);
  const ImageGraph graph = require_graph(model);
  const DeclaredImages declared = read_declared_images(ModelAccess::files(model));
  Preprocessing steps = declared.preprocessing.value_or(Preprocessing());
  Assumptions assumed;
  choose_geometry(graph, options, steps, assumed);
  if (!declared.preprocessing && !options.resample) {
    assumed.emplace_back("bilinear resampling (`--resample`)");
  }
  steps.filter = options.resample.value_or(steps.filter);
  choose_statistics(graph, options, declared.has_statistics, steps, assumed);
  steps.bgr = options.bgr.value_or(steps.bgr);
  if (!assumed.empty()) {
    context.log(LogLevel::warning,
                fmt::format("`{}` does not declare how to prepare an image; assuming {}",
                            model.name(), fmt::join(assumed, ", ")));
  }
  return {.graph = graph,
          .preprocessing = steps,
          .labels = choose_labels(graph, options, declared),
          .multi_label = declared.multi_label};
}

TaskKey ImageSpec::key() const {
  return {kClassifyTask, {{"preprocessing", preprocessing.describe()}}};
}

}  // namespace ortune
