#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/json.h"
#include "base/named.h"
#include "graph/graph.h"
#include "ortune/error.h"
#include "tasks/classes.h"
#include "tasks/classify/options.h"
#include "tasks/classify/zero_shot.h"
#include "tasks/embed_image/image_vector.h"
#include "tasks/list.h"
#include "tasks/pictures/loaded_pictures.h"

namespace ortune {
namespace {

struct ClassifyTask final : PictureTask {
  using PictureTask::PictureTask;

  [[nodiscard]] std::vector<std::string> answer_names() const override {
    return zero_shot ? std::vector<std::string>{"logits"} : outputs();
  }

  [[nodiscard]] Measured measure(const Results& reference, const Results& actual) const override {
    return head.measure(reference, actual);
  }

  [[nodiscard]] const Classes* classes() const override { return &head; }

  [[nodiscard]] std::shared_ptr<LoadedTask> load(const Context& context,
                                                 const LoadOptions& options) const override;

  Classes head;
  std::optional<ZeroShot> zero_shot;
  int top = 0;  ///< For calls that do not set it.

 protected:
  [[nodiscard]] std::map<std::string, std::string> key_options() const override {
    if (!zero_shot) return {};
    return {{"labels", zero_shot->digest()}};
  }
};

class LoadedImageClasses final : public LoadedPictures {
 public:
  LoadedImageClasses(const Context& context, const ClassifyTask& task, Tensor label_vectors,
                     const SessionOptions& session)
      : LoadedPictures(context, task, session),
        own_(task),
        label_vectors_(std::move(label_vectors)) {
    labels_ = task.head.labels;
  }

  [[nodiscard]] std::size_t width() const override { return own_.head.count; }
  [[nodiscard]] std::string describe() const override {
    return dump_json({{"preprocessing", image().preprocessing.describe()}, {"labels", labels_}});
  }

  [[nodiscard]] Call call(const OptionValues& options) override {
    const auto finish =
        [this, top = options.as(ClassifyTaskOptions{{}, own_.top}).top](const SeenPicture& seen) {
          return own_.head.rank(answer(seen)[0].tensor.to_doubles(), top);
        };
    return picture_call(finish, {{"multi_label", own_.head.multi_label ? "true" : ""}});
  }

  [[nodiscard]] Tensors answer(const SeenPicture& seen) const override {
    const Tensor& row = seen.outputs[0].tensor;
    if (row.size() == 0 || std::cmp_not_equal(row.size(), row.shape()[1])) {
      throw Error(
          ErrorCode::invalid_model, "the model does not give a row of classes for each image",
          fmt::format("it gives {}", to_string(row.shape())), "`ortune run` runs any model");
    }
    if (!own_.zero_shot) return seen.outputs;
    return {{own_.answer_names()[0], tensor_of(own_.zero_shot->logits(label_vectors_, row))}};
  }

 private:
  const ClassifyTask& own_;
  Tensor label_vectors_;
};

std::shared_ptr<LoadedTask> ClassifyTask::load(const Context& context,
                                               const LoadOptions& options) const {
  // The text tower is freed before the other is loaded.
  Tensor label_vectors = zero_shot ? zero_shot->label_vectors(context, options.session) : Tensor();
  return std::make_shared<LoadedImageClasses>(context, *this, std::move(label_vectors),
                                              options.session);
}

/// Null unless the graph takes pictures, and gives a row of numbers for each that are not features.
const ValueInfo* classes_output(const Model& model) {
  const std::vector<ValueInfo>& outputs = model.info().outputs;
  const auto may_hold_classes = [](const ValueInfo& output) {
    return is_row_output(output) ||
           (output.kind == ValueInfo::Kind::tensor && is_floating(output.type) && !output.shape);
  };
  if (!picture_graph(model)) return nullptr;
  if (const ValueInfo* logits = find_named(outputs, "logits")) {
    return may_hold_classes(*logits) ? logits : nullptr;
  }
  if (ImageVector::is_declared(model) || picture_graph(model).value_or(ImageGraph()).sizes) {
    return nullptr;
  }
  const auto found = std::ranges::find_if(outputs, may_hold_classes);
  return found == outputs.end() ? nullptr : &*found;
}

/// A bare graph fits no better than any other, since only side files tell what it is for.
TaskFit fits_classify(const Model& model, const OptionValues& options) try {
  if (has_towers(model)) return options.has("labels") ? TaskFit::certain : TaskFit::none;
  const ValueInfo* output = classes_output(model);
  if (output == nullptr) return TaskFit::none;
  const DeclaredImages declared = read_declared_images(model);
  const bool fits = (declared.preprocessing || !declared.problem.empty()) &&
                    (output->name == "logits" || !Classes::declared_by(model).labels.empty());
  return fits ? TaskFit::certain : TaskFit::none;
} catch (const Error&) {
  return TaskFit::none;  // Its tensors can be run all the same.
}

std::shared_ptr<const Task> open_classify(const Context& context, const Model& given,
                                          const TaskRequest& request) {
  const auto options = request.options.as<ClassifyTaskOptions>();
  std::optional<ZeroShot> zero_shot;
  if (has_towers(given)) zero_shot.emplace(context, given, options);
  const Model model = picture_tower(context, given);
  const auto graph = picture_graph(model);
  const ValueInfo* output =
      zero_shot ? find_named(model.info().outputs, tower_output(model)) : classes_output(model);
  if (!graph || output == nullptr) {
    reject_picture_graph(model, "classify images",
                         "a classifier takes [batch, 3, height, width] and gives [batch, classes]");
  }
  auto task = std::make_shared<ClassifyTask>(
      classify_task(), model, request,
      ImageSpec::of(context, model, *graph, read_declared_images(model),
                    PictureOptions::from(options), request.only_times),
      std::vector{output->name});
  task->top = options.top;
  if (zero_shot) {
    task->head = {.labels = options.labels,
                  .multi_label = is_siglip(ModelAccess::files(model)),
                  .count = options.labels.size()};
    task->zero_shot = std::move(zero_shot);
    return task;
  }
  const std::int64_t count = output->shape ? (*output->shape)[1].size.value_or(0) : 0;
  task->head = Classes::of(model, output->name, static_cast<std::size_t>(count), options.labels);
  task->head.may_be_probabilities =
      output->name != "logits" && model.info().operators.contains("Softmax");
  task->head.regression = false;  // An image's scores are probabilities for every `problem_type`.
  return task;
}

}  // namespace

const TaskSpec& classify_task() {
  static const TaskSpec spec{.name = "classify",
                             .command = "classify",
                             .class_name = "Classifier",
                             .noun = "image",
                             .inputs = {InputKind::picture},
                             .result = ResultKind::classes,
                             .batching = Batching::items,
                             .options = &schema_of<ClassifyTaskOptions>(),
                             .limits = {kSameLabels},
                             .fits = fits_classify,
                             .open = open_classify};
  return spec;
}

}  // namespace ortune
