#include "tasks/classify/task.h"

#include <algorithm>
#include <random>

#include "media/pictures/declared.h"
#include "ortune/error.h"
#include "plan/ranges.h"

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

}  // namespace

bool is_image_classifier(const Model& model) {
  const auto graph = ImageGraph::find(model.info());
  if (!graph) return false;
  try {
    const DeclaredImages declared = read_declared_images(ModelAccess::files(model));
    return (declared.preprocessing || !declared.problem.empty()) &&
           (graph->output == "logits" || !declared.labels.empty());
  } catch (const Error&) {
    return false;  // Its tensors can be run all the same.
  }
}

GraphUse image_task(const ImageSpec& spec) {
  return {spec.key(), image_defaults, [spec] { return feed_image(spec, generate_image(0)); }};
}

Tensors feed_image(const ImageSpec& spec, const Tensor& image) {
  const Tensor input = spec.allocate(1);
  for (std::int64_t row = 0; row < input.shape()[0]; ++row) spec.write(image, input, row);
  return {{spec.graph.input, input}};
}

Tensor generate_image(std::size_t index) {
  constexpr std::int64_t kSide = 256;
  constexpr int kDiscs = 24;
  // The engine's sequence is the same everywhere, unlike those of the standard's distributions.
  std::mt19937 random(static_cast<std::uint32_t>(index));
  const auto below = [&](std::int64_t limit) {
    return static_cast<std::int64_t>(random()) % limit;
  };
  Tensor image(DataType::uint8, {kSide, kSide, 3});
  const auto pixels = image.mutable_data<std::uint8_t>();
  for (int disc = 0; disc < kDiscs; ++disc) {
    const std::array<std::int64_t, 6> drawn{below(176),   below(176),   below(176),
                                            below(kSide), below(kSide), below(kSide / 4)};
    const std::int64_t radius = disc == 0 ? 2 * kSide : drawn[5];  // The first is the background.
    for (std::int64_t at = 0; at < kSide * kSide; ++at) {
      const std::int64_t x = (at % kSide) - drawn[3];
      const std::int64_t y = (at / kSide) - drawn[4];
      if ((x * x) + (y * y) > radius * radius) continue;
      for (std::int64_t channel = 0; channel < 3; ++channel) {
        pixels[(at * 3) + channel] =
            static_cast<std::uint8_t>(drawn[channel] + (at / kSide / 4) + below(16));
      }
    }
  }
  return image;
}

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

}  // namespace ortune
