#include "tasks/pictures/picture_task.h"

#include <algorithm>
#include <utility>

#include "graph/graph.h"
#include "plan/ranges.h"
#include "tasks/pictures/image_tensors.h"

namespace ortune {
namespace {

constexpr int kUsualBatch = 32;  // Also when the settings set no limit.

/// The most pictures in a call that the graph and the given ranges allow; 0 for any number.
std::int64_t most_rows(const Model& model, const ImageSpec& spec, const ShapeRanges& ranges) {
  if (spec.graph.rows > 0 || ranges.empty()) return spec.graph.rows;
  const Ranges known = Ranges::resolve(model.info(), ranges);
  const auto largest = known.max.find(spec.graph.input);
  return largest == known.max.end() ? 0 : largest->second.at(0);
}

Settings image_defaults(int threads, Goal goal) {
  // One picture's activations already fill a core's cache, so on a CPU batches gain nothing.
  if (goal == Goal::latency) return {.threads = threads, .batch = kUsualBatch};
  return {.threads = threads, .streams = threads, .batch = 1};
}

/// Makes sure that `batch` is never 0, and gives the input a range if a provider compiles for one.
void adjust_for_images(const Model& model, const ImageSpec& spec, Settings& settings,
                       ShapeRanges& ranges, const Providers& providers) {
  const std::int64_t most = most_rows(model, spec, ranges);
  if (settings.batch == 0) {
    settings.streams = 1;
    settings.batch = kUsualBatch;
  }
  if (most > 0 && (most < settings.batch || spec.graph.rows > 0)) {
    settings.batch = static_cast<int>(std::min<std::int64_t>(most, 1 << 20));
  }
  const bool compiles = std::ranges::any_of(
      providers, [](const ProviderChoice& each) { return each.has(Role::min_shapes); });
  if (!compiles || !ranges.empty() || Ranges::resolve(model.info(), ranges).open.empty()) return;
  const auto [smallest, largest] = spec.preprocessing.size_range();
  ranges.min_shapes = spec.graph.shapes(std::max<std::int64_t>(1, spec.graph.rows), smallest);
  ranges.max_shapes = spec.graph.shapes(settings.batch, largest);
}

}  // namespace

PictureTask::PictureTask(const TaskSpec& spec, Model model, TaskRequest request, ImageSpec image,
                         std::vector<std::string> outputs)
    : Task(spec, std::move(model), std::move(request)),
      image_(std::move(image)),
      outputs_(std::move(outputs)) {}

GraphUse PictureTask::use() const {
  GraphUse use{.key = key_with(key_options()), .defaults = image_defaults};
  use.key.options["preprocessing"] = image_.preprocessing.describe();
  use.sample = [this] { return feed(model(), generate(1)); };
  use.adjust = [this](Settings& settings, ShapeRanges& ranges, const Providers& providers) {
    adjust_for_images(model(), image_, settings, ranges, providers);
  };
  return use;
}

std::vector<Item> PictureTask::generate(std::size_t count) const {
  std::vector<Item> items;
  while (items.size() < count) items.emplace_back(Picture{generate_image(items.size())});
  return items;
}

Item PictureTask::compact(Item item) const {
  const auto& picture = as<Picture>(item);
  if (picture.resized) return item;
  const ImageSize size = image_.preprocessing.framing(picture.pixels).framed;
  // Keeping it enlarged would take more memory, and spare only a little time.
  if (image_.preprocessing.size.height == 0 &&
      std::cmp_greater(size.height * size.width * 3, picture.pixels.size())) {
    return item;
  }
  return Picture{
      tensor_of(image_.preprocessing.frame(picture.pixels), {size.height, size.width, 3}), true,
      picture.true_class};
}

Tensors PictureTask::feed(const Model& /*module*/, std::span<const Item> items) const {
  std::vector<ImageInput> inputs;
  for (const Item& item : items) {
    inputs.push_back(image_input(image_, as<Picture>(item)));
    if (std::ssize(inputs) == image_.graph.rows) break;
  }
  return image_batch(image_, std::span(inputs).first(alike_at_start(inputs)));
}

}  // namespace ortune
