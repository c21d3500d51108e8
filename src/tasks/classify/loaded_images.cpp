#include "tasks/classify/loaded_images.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/json.h"
#include "base/stage_timer.h"
#include "ortune/error.h"
#include "tasks/classify/image_tensors.h"

namespace ortune {
namespace {

struct ImageRow final : Row {
  ImageRow(const Context& in, const ImageSpec& of, std::size_t most)
      : context(in), spec(of), top(most) {}

  Result finish() override {
    const StageTimer timer(context, Step::postprocessing);
    const std::vector<double> outputs = tensor.to_doubles();
    if (std::ranges::all_of(outputs, [](double each) { return std::isfinite(each); })) {
      return spec.classes.rank(outputs, top);
    }
    throw Error(ErrorCode::invalid_model, "the model gives no class for an image",
                "its output has NaN or Inf",
                "check `--mean` and `--std`, or use a variant of it with more precision");
  }

  Tensors answer() override { return {{spec.graph.output, tensor}}; }

  const Context& context;
  const ImageSpec& spec;
  std::size_t top;
  Tensor tensor;  ///< Its row of the graph's input, and then of the output.
};

/// Each stream has one batch running, and the next one being prepared.
Flow image_flow(const ImageGraph& graph, const Settings& settings) {
  const int waiting = std::max(settings.streams + 1, settings.threads / settings.batch);
  return {.streams = settings.streams,
          .window_items = static_cast<std::size_t>(settings.batch),
          .windows_ahead = static_cast<std::size_t>(settings.streams + waiting),
          .spreads = graph.rows == 0,  // Otherwise every call costs the same.
          .preparers = std::max(settings.threads, settings.streams)};
}

}  // namespace

LoadedImages::LoadedImages(const Context& context, const ClassifyTask& task,
                           const SessionOptions& session)
    : task_(std::static_pointer_cast<const ClassifyTask>(task.shared_from_this())),
      loaded_(load_graph(context, task.model(), task.use(), Batching::items, session)),
      pipeline_(loaded_.engine->context(), *this,
                image_flow(task.image().graph, loaded_.configuration.settings)) {}

std::unique_ptr<Row> LoadedImages::prepare(const Picture& picture, std::size_t top) const {
  auto row = std::make_unique<ImageRow>(loaded_.engine->context(), task_->image(), top);
  row->tensor = image_input(task_->image(), picture);
  return row;
}

std::vector<Batch> LoadedImages::batch(std::span<const std::size_t> costs, bool /*others_busy*/) {
  return batches_in_order(costs.size(), configuration().settings.batch);
}

void LoadedImages::run(std::span<Row* const> rows) {
  const ImageSpec& spec = task_->image();
  std::vector<Tensor> inputs;
  inputs.reserve(rows.size());
  for (Row* row : rows) inputs.push_back(std::move(dynamic_cast<ImageRow&>(*row).tensor));
  const Tensors call = image_batch(spec, std::exchange(inputs, {}));
  const Tensor output = loaded_.engine->run(call, std::span(&spec.graph.output, 1))[0].tensor;
  const Shape& given = call[0].tensor.shape();
  const Shape& shape = output.shape();
  if (shape.size() < 2 || shape[0] != given[0] || shape[1] == 0 ||
      std::cmp_not_equal(output.size(), shape[0] * shape[1])) {
    throw Error(ErrorCode::invalid_model, "the model does not give a row of classes for each image",
                fmt::format("for {} it gives {}", to_string(given), to_string(shape)),
                "`ortune run` runs any model");
  }
  for (std::size_t i = 0; i < rows.size(); ++i) {
    dynamic_cast<ImageRow&>(*rows[i]).tensor = output.rows(i, 1);
  }
}

Call LoadedImages::call(const OptionValues& options) {
  const int top = options.as(ClassifyTaskOptions{{}, task_->top()}).top;
  return {[this, top](const Item& item, std::optional<std::size_t> /*index*/) {
            return prepare(task_->as<Picture>(item), top);
          },
          [this] { return fingerprint(); }};
}

std::string LoadedImages::describe() const {
  Json members;
  members["preprocessing"] = task_->image().preprocessing.describe();
  members["labels"] = task_->image().classes.labels;
  return members.dump();
}

std::string LoadedImages::fingerprint() const {
  TaskKey key = task_->use().key;
  if (task_->image().classes.multi_label) key.options["multi_label"] = "true";
  if (task_->image().classes.regression) key.options["regression"] = "true";
  return fingerprint_of(loaded_.engine->model(), key, configuration());
}

}  // namespace ortune
