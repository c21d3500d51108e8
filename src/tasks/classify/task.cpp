#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/copy.h"
#include "base/json.h"
#include "base/stage_timer.h"
#include "media/pictures/declared.h"
#include "ortune/error.h"
#include "plan/ranges.h"
#include "tasks/classify/image_tensors.h"
#include "tasks/classify/options.h"
#include "tasks/list.h"
#include "tasks/loading.h"

namespace ortune {
namespace {

constexpr int kUnlimitedBatch = 32;  // The batch size when the settings set no limit.

/// The most pictures in a call that the graph and the given ranges allow; 0 for any number.
std::int64_t most_rows(const Model& model, const ImageSpec& spec, const ShapeRanges& ranges) {
  if (spec.graph.rows > 0 || ranges.empty()) return spec.graph.rows;
  const Ranges known = Ranges::resolve(model.info(), ranges);
  const auto largest = known.max.find(spec.graph.input);
  return largest == known.max.end() ? 0 : largest->second.at(0);
}

Settings image_defaults(int threads, Goal goal) {
  // One picture's activations already fill a core's cache, so on a CPU batches gain nothing.
  if (goal == Goal::latency) return {.threads = threads};
  return {.threads = threads, .streams = threads, .batch = 1};
}

/// Makes sure that `batch` is never 0, and gives the input a range if a provider compiles for one.
void adjust_for_images(const Model& model, const ImageSpec& spec, Settings& settings,
                       ShapeRanges& ranges, const Providers& providers) {
  const std::int64_t most = most_rows(model, spec, ranges);
  if (settings.batch == 0) {
    settings.streams = 1;
    settings.batch = kUnlimitedBatch;
  }
  if (most > 0 && (most < settings.batch || spec.graph.rows > 0)) {
    settings.batch = static_cast<int>(std::min<std::int64_t>(most, 1 << 20));
  }
  const bool compiles = std::ranges::any_of(
      providers, [](const ProviderChoice& each) { return each.has(Role::min_shapes); });
  if (!compiles || !ranges.empty() || Ranges::resolve(model.info(), ranges).open.empty()) return;
  const auto shape = [&](std::int64_t rows) {
    return spec.graph.shape(rows, spec.preprocessing.size);
  };
  ranges.min_shapes[spec.graph.input] = shape(std::max<std::int64_t>(1, spec.graph.rows));
  ranges.max_shapes[spec.graph.input] = shape(settings.batch);
}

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

/// Prepares pictures on threads of their own, and stacks them into batches. `spec` is part of
/// `task`, and `top` is for calls that do not set it.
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

 private:
  const ImageSpec& spec_;
  int top_;
  Loaded loaded_;
};

class ClassifyTask final : public Task {
 public:
  ClassifyTask(const Model& model, const TaskRequest& request, ImageSpec image, int top)
      : Task(classify_task(), model, request), image_(std::move(image)), top_(top) {}

  [[nodiscard]] std::vector<std::string> answer_names() const override {
    return {image_.graph.output};
  }

  [[nodiscard]] GraphUse use() const override {
    GraphUse use{.defaults = image_defaults};
    use.key = {std::string(spec().name), {{"preprocessing", image_.preprocessing.describe()}}};
    use.sample = [this] { return feed(model(), generate(1)); };
    use.adjust = [this](Settings& settings, ShapeRanges& ranges, const Providers& providers) {
      adjust_for_images(model(), image_, settings, ranges, providers);
    };
    return use;
  }

  [[nodiscard]] Measured measure(const Results& reference, const Results& actual) const override {
    return image_.classes.measure(reference, actual);
  }

  [[nodiscard]] const Classes* classes() const override { return &image_.classes; }

  [[nodiscard]] std::vector<Item> generate(std::size_t count) const override {
    std::vector<Item> items;
    while (items.size() < count) items.emplace_back(Picture{generate_image(items.size())});
    return items;
  }

  [[nodiscard]] Item compact(Item item) const override {
    const auto& picture = as<Picture>(item);
    if (picture.resized) return item;
    const ImageSize size = image_.preprocessing.size;
    const Tensor pixels(DataType::uint8, {size.height, size.width, 3});
    copy_block(image_.preprocessing.frame(picture.pixels),
               pixels.mutable_data<std::uint8_t>().begin());
    return Picture{pixels, true, picture.true_class};
  }

  [[nodiscard]] Tensors feed(const Model& /*module*/, std::span<const Item> items) const override {
    std::vector<Tensor> inputs;
    for (const Item& item : items) {
      inputs.push_back(image_input(image_, as<Picture>(item)));
      if (std::ssize(inputs) == image_.graph.rows) break;
    }
    return image_batch(image_, inputs);
  }

  [[nodiscard]] std::shared_ptr<LoadedTask> load(const Context& context,
                                                 const LoadOptions& options) const override {
    return std::make_shared<LoadedImages>(context, *this, image_, top_, options.session);
  }

 private:
  ImageSpec image_;
  int top_;
};

/// A bare graph fits no better than any other, since only side files tell what it is for.
TaskFit fits_classify(const Model& model) try {
  const auto graph = ImageGraph::find(model.info());
  if (!graph) return TaskFit::none;
  const DeclaredImages declared = read_declared_images(ModelAccess::files(model));
  const bool fits = (declared.preprocessing || !declared.problem.empty()) &&
                    (graph->output == "logits" || !Classes::declared_by(model).labels.empty());
  return fits ? TaskFit::certain : TaskFit::none;
} catch (const Error&) {
  return TaskFit::none;  // Its tensors can be run all the same.
}

std::shared_ptr<const Task> open_classify(const Context& context, const Model& model,
                                          const TaskRequest& request) {
  const auto options = request.options.as<ClassifyTaskOptions>();
  return std::make_shared<ClassifyTask>(
      model, request, ImageSpec::of(context, model, options, request.only_times), options.top);
}

}  // namespace

const TaskSpec& classify_task() {
  static const TaskSpec spec{.name = "classify",
                             .command = "classify",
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
