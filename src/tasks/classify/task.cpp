#include <algorithm>

#include "base/copy.h"
#include "media/pictures/declared.h"
#include "ortune/error.h"
#include "plan/ranges.h"
#include "tasks/classify/image_tensors.h"
#include "tasks/classify/loaded_images.h"
#include "tasks/classify/options.h"
#include "tasks/list.h"

namespace ortune {
namespace {

constexpr int kUnlimitedBatch = 32;  // What stands for "any": a stream has to be cut somewhere.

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
    return Picture{pixels, true};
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
    return load_images(context, *this, image_, top_, options.session);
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
