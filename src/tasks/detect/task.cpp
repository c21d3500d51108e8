#include <fmt/format.h>

#include "ortune/error.h"
#include "tasks/classes.h"
#include "tasks/detect/loaded_detect.h"
#include "tasks/detect/options.h"
#include "tasks/list.h"

namespace ortune {
namespace {

class DetectTask final : public PictureTask {
 public:
  DetectTask(const Model& model, const TaskRequest& request, ImageSpec image,
             DetectorOutputs outputs, DetectOptions options)
      : PictureTask(detect_task(), model, request, std::move(image), outputs.names()),
        outputs_(std::move(outputs)),
        options_(std::move(options)) {}

  [[nodiscard]] std::vector<std::string> answer_names() const override {
    return {"classes", "boxes", "candidates"};
  }

  [[nodiscard]] Measured measure(const Results& reference, const Results& actual) const override {
    return box_quality(reference, actual, options_.threshold.value_or(outputs_.usual_threshold()));
  }

  [[nodiscard]] std::shared_ptr<LoadedTask> load(const Context& context,
                                                 const LoadOptions& options) const override {
    return std::make_shared<LoadedDetect>(context, *this, outputs_, options_, options.session);
  }

 private:
  DetectorOutputs outputs_;
  DetectOptions options_;
};

/// What the model's files or its inputs say, or else a frame for the options to fill.
DeclaredImages declared_for_boxes(const Context& context, const Model& model,
                                  const ImageGraph& graph, const DetectOptions& options,
                                  bool only_times) {
  constexpr std::int64_t kUsualSide = 640;
  DeclaredImages declared = read_declared_images(model);
  if (declared.preprocessing) return declared;
  const bool has_size = options.image_size || (graph.size.height > 0 && graph.size.width > 0);
  const bool has_values = graph.type == DataType::uint8 || (options.mean && options.deviation);
  if (!has_size || (!graph.sizes && (!has_values || !options.keep_aspect))) {
    const std::string flags =
        fmt::format("{}--keep-aspect --mean 0 --std 1", has_size ? "" : "--image-size 640 ");
    if (!only_times) {
      throw Error(ErrorCode::invalid_argument,
                  fmt::format("cannot tell how `{}` takes an image", model.name()),
                  declared.problem.empty() ? "its files leave that open, and a guess could be wrong"
                                           : declared.problem,
                  fmt::format("pass what it was trained with; for most YOLO models, `{}`", flags));
    }
    context.log(LogLevel::warning,
                fmt::format("`{}` does not declare how to prepare an image; timing it with `{}`",
                            model.name(), flags));
  }
  const ImageSize size{kUsualSide, kUsualSide};
  // Only RT-DETR's exporter asks for the sizes, and its models take a stretched picture from 0
  // to 1.
  const Preprocessing steps =
      graph.sizes ? Preprocessing{.resized = size, .size = size}
                  : Preprocessing{.fit = Fit::letterbox, .resized = size, .like_opencv = true};
  return {.preprocessing = steps, .has_statistics = true};
}

TaskFit fits_detect(const Model& model, const OptionValues& /*options*/) try {
  const auto graph = picture_graph(model);
  const auto outputs = graph ? DetectorOutputs::find(model, *graph, 0) : std::nullopt;
  if (!graph || !outputs || !outputs->is_declared()) return TaskFit::none;
  return graph->sizes || read_declared_images(model).preprocessing ? TaskFit::specific
                                                                   : TaskFit::none;
} catch (const Error&) {
  return TaskFit::none;  // Its tensors can be run all the same.
}

std::shared_ptr<const Task> open_detect(const Context& context, const Model& model,
                                        const TaskRequest& request) {
  auto options = request.options.as<DetectOptions>();
  check_limits(options);
  const std::vector<std::string> own_labels = Classes::declared_by(model).labels;
  if (options.labels.empty()) options.labels = own_labels;
  const auto graph = picture_graph(model);
  auto outputs = graph ? DetectorOutputs::find(model, *graph, options.labels.size()) : std::nullopt;
  if (!graph || !outputs) {
    const auto made = Ultralytics::of(model.info());
    reject_picture_graph(model, "detect objects",
                         made ? fmt::format("its metadata says that it is for `{:.40}`", made->task)
                              : "a detector is one of the DETR family, or a YOLO");
  }
  if (!own_labels.empty() && own_labels.size() != options.labels.size()) {
    throw Error(ErrorCode::invalid_argument, "the labels do not fit the model",
                fmt::format("there are {}, and it has {} classes", options.labels.size(),
                            own_labels.size()),
                "give one label for each class, in order");
  }
  DeclaredImages declared = declared_for_boxes(context, model, *graph, options, request.only_times);
  // A crop would lose objects.
  if (auto& steps = declared.preprocessing;
      steps && options.keep_aspect == true && steps->fit == Fit::stretch) {
    steps->fit = Fit::letterbox;
  }
  ImageSpec image = ImageSpec::of(context, model, *graph, declared, PictureOptions::from(options),
                                  request.only_times);
  return std::make_shared<DetectTask>(model, request, std::move(image), std::move(*outputs),
                                      std::move(options));
}

}  // namespace

const TaskSpec& detect_task() {
  // A box changes when the noise crosses a margin, as a label does.
  static const TaskSpec spec{
      .name = "detect",
      .command = "detect",
      .class_name = "Detector",
      .noun = "image",
      .inputs = {InputKind::picture},
      .result = ResultKind::detections,
      .batching = Batching::items,
      .options = &schema_of<DetectOptions>(),
      .limits = {{kSameBoxes, "same boxes", &Gate::min_same_boxes, 0.99, 0.95, 2}},
      .fits = fits_detect,
      .open = open_detect};
  return spec;
}

}  // namespace ortune
