#include "tasks/classify/loaded_images.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/json.h"
#include "base/stage_timer.h"
#include "ortune/error.h"
#include "tasks/classify/image_tensors.h"
#include "tasks/classify/options.h"
#include "tasks/loading.h"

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

class LoadedImages final : public LoadedTask {
 public:
  LoadedImages(const Context& context, const Task& task, const ImageSpec& spec, int top,
               const SessionOptions& session)
      : LoadedTask(task),
        spec_(spec),
        top_(top),
        loaded_(load_graph(context, task.model(), task.use(), Batching::items, session)) {
    labels_ = spec.classes.labels;
    start(loaded_.engine->context(), loaded_.configuration,
          image_flow(spec.graph, loaded_.configuration.settings));
  }

  [[nodiscard]] std::size_t width() const override { return spec_.graph.classes; }
  [[nodiscard]] bool has_independent_rows() const override { return loaded_.independent(); }
  [[nodiscard]] std::string describe() const override {
    return dump_json({{"preprocessing", spec_.preprocessing.describe()}, {"labels", labels_}});
  }

  [[nodiscard]] Call call(const OptionValues& options) override {
    Call made;
    made.prepare = [this, top = options.as(ClassifyTaskOptions{{}, top_}).top](
                       const Item& item, std::optional<std::size_t> /*index*/) {
      auto row = std::make_unique<ImageRow>(loaded_.engine->context(), spec_, top);
      row->tensor = image_input(spec_, task().as<Picture>(item));
      return row;
    };
    made.fingerprint = [this] {
      return fingerprint(loaded_.engine->model(),
                         {{"multi_label", spec_.classes.multi_label ? "true" : ""}});
    };
    return made;
  }

 private:
  std::vector<Batch> batch(std::span<const std::size_t> costs, bool /*others_busy*/) override {
    return batches_in_order(costs.size(), configuration().settings.batch);
  }

  void run_batch(std::span<Row* const> rows) override {
    std::vector<Tensor> inputs;
    inputs.reserve(rows.size());
    for (Row* row : rows) inputs.push_back(std::move(dynamic_cast<ImageRow&>(*row).tensor));
    const Tensors call = image_batch(spec_, std::exchange(inputs, {}));
    const Tensor output = loaded_.engine->run(call, std::span(&spec_.graph.output, 1))[0].tensor;
    const Shape& given = call[0].tensor.shape();
    const Shape& shape = output.shape();
    if (shape.size() < 2 || shape[0] != given[0] || shape[1] == 0 ||
        std::cmp_not_equal(output.size(), shape[0] * shape[1])) {
      throw Error(ErrorCode::invalid_model,
                  "the model does not give a row of classes for each image",
                  fmt::format("for {} it gives {}", to_string(given), to_string(shape)),
                  "`ortune run` runs any model");
    }
    for (std::size_t i = 0; i < rows.size(); ++i) {
      dynamic_cast<ImageRow&>(*rows[i]).tensor = output.rows(i, 1);
    }
  }

  const ImageSpec& spec_;
  int top_;
  Loaded loaded_;
};

}  // namespace

std::shared_ptr<LoadedTask> load_images(const Context& context, const Task& task,
                                        const ImageSpec& spec, int top,
                                        const SessionOptions& session) {
  return std::make_shared<LoadedImages>(context, task, spec, top, session);
}

}  // namespace ortune
