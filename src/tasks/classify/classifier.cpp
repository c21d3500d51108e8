#include "ortune/classifier.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <utility>

#include "base/stage_timer.h"
#include "models/bundle_format.h"
#include "ortune/error.h"
#include "pipeline/streams.h"
#include "plan/ranges.h"
#include "tasks/classify/task.h"
#include "tasks/loading.h"

namespace ortune {
namespace {

/// Gives one picture, on any thread, or nothing to leave it out.
using Fetch = std::function<std::optional<Tensor>()>;

/// The pictures of one call, on their way to becoming predictions.
struct ImageBatch {
  std::vector<Fetch> fetches;
  std::vector<char> present;  // Not bits, which threads could not set side by side.
  Tensor input;
  Tensor output;
  // Last, so that they end before what they use.
  std::optional<Streams::Job> preparing;
  std::optional<Streams::Job> running;
};

}  // namespace

struct Classifier::Impl {
  Impl(const Context& context, const Model& model, const ClassifyOptions& options,
       const SessionOptions& session)
      : spec(ImageSpec::of(model, options)),
        loaded(load(context, model, image_task(spec), session,
                    [&](Settings& chosen, ShapeRanges& ranges, const Providers& providers) {
                      adjust_for_images(model, spec, chosen, ranges, providers);
                    })),
        preparers(std::max(settings.threads, settings.streams)),
        streams(settings.streams) {}

  [[nodiscard]] Tensor run(const Tensor& input) const {
    loaded.engine->context().throw_if_cancelled();
    Tensor output =
        loaded.engine->run({{spec.graph.input, input}}, std::span(&spec.graph.output, 1))[0].tensor;
    const Shape& shape = output.shape();
    if (shape.size() >= 2 && shape[0] == input.shape()[0] && shape[1] > 0 &&
        std::cmp_equal(output.size(), shape[0] * shape[1])) {
      return output;
    }
    throw Error(ErrorCode::invalid_model, "the model does not give a row of classes for each image",
                fmt::format("for {} it gives {}", to_string(input.shape()), to_string(shape)),
                "`ortune run` runs any model");
  }

  [[nodiscard]] Predictions rank(const Tensor& output, std::size_t row, std::size_t top) const {
    const StageTimer timer(loaded.engine->context(), Step::postprocessing);
    return spec.rank(output.rows(row, 1).to_doubles(), top);
  }

  void start(ImageBatch& batch) {
    batch.present.resize(batch.fetches.size());
    batch.input = spec.allocate(batch.fetches.size());
    Streams::Job& preparing =
        batch.preparing.emplace(preparers, batch.fetches.size(), [this, &batch](std::size_t row) {
          loaded.engine->context().throw_if_cancelled();
          const StageTimer timer(loaded.engine->context(), Step::preprocessing);
          const std::optional<Tensor> image = std::exchange(batch.fetches[row], nullptr)();
          if (image) spec.write(*image, batch.input, row);
          batch.present[row] = image ? 1 : 0;
        });
    batch.running.emplace(streams, 1, [this, &batch, &preparing](std::size_t) {
      preparing.wait();
      if (std::ranges::count(batch.present, 1) > 0) batch.output = run(batch.input);
    });
  }

  /// Takes pictures from `next` until it gives an empty Fetch. Each stream has one batch running
  /// and the following one being prepared.
  void pump(const std::function<Fetch()>& next, std::size_t rows, const Sink& sink,
            std::size_t top) {
    const auto ahead = static_cast<std::size_t>(settings.streams) +
                       std::max<std::size_t>(settings.streams + 1, settings.threads / rows);
    std::deque<ImageBatch> batches;
    std::size_t index = 0;
    for (bool more = true; more || !batches.empty();) {
      if (more && batches.size() < ahead) {
        std::vector<Fetch> fetches;
        while (more && fetches.size() < rows) {
          more = fetches.emplace_back(next()) != nullptr;
        }
        if (!more) fetches.pop_back();
        if (fetches.empty()) continue;
        batches.emplace_back().fetches = std::move(fetches);
        start(batches.back());
        continue;
      }
      ImageBatch& oldest = batches.front();
      if (oldest.running) oldest.running->wait();
      for (std::size_t row = 0; row < oldest.present.size(); ++row) {
        sink(index++, oldest.present[row] != 0 ? rank(oldest.output, row, top) : Predictions());
      }
      batches.pop_front();
    }
  }

  ImageSpec spec;
  Loaded loaded;
  const Settings& settings = loaded.configuration.settings;
  Streams preparers;
  Streams streams;
};

Classifier::Classifier(const Context& context, const Model& model, const ClassifyOptions& options,
                       const SessionOptions& session)
    : impl_(std::make_shared<Impl>(context_for(context, model),
                                   with_fixed_dimensions(model, session.ranges), options,
                                   session)) {}

Predictions Classifier::classify(const Tensor& image, std::size_t top) const {
  const Tensor input = impl_->spec.allocate(1);
  impl_->spec.write(image, input, 0);
  return impl_->rank(impl_->run(input), 0, top);
}

std::vector<Predictions> Classifier::classify(std::span<const Tensor> images,
                                              std::size_t top) const {
  std::vector<Predictions> results(images.size());
  stream(
      images.size(), [&](std::size_t index) { return images[index]; },
      [&](std::size_t index, Predictions predictions) { results[index] = std::move(predictions); },
      top);
  return results;
}

void Classifier::stream(const MediaSource& source, const Sink& sink, std::size_t top) const {
  const auto next = [&]() -> Fetch {
    std::optional<Tensor> image = source();
    if (!image) return nullptr;
    return [image = std::move(image)] { return image; };
  };
  impl_->pump(next, impl_->settings.batch, sink, top);
}

void Classifier::stream(std::size_t count, const Loader& load, const Sink& sink,
                        std::size_t top) const {
  std::size_t taken = 0;
  const auto next = [&]() -> Fetch {
    if (taken == count) return nullptr;
    return [&load, index = taken++] { return load(index); };
  };
  // Few pictures are spread over the streams, unless every call costs the same.
  const std::size_t ways = impl_->spec.graph.rows > 0 ? 1 : impl_->settings.streams;
  impl_->pump(next, std::clamp<std::size_t>((count + ways - 1) / ways, 1, impl_->settings.batch),
              sink, top);
}

const std::vector<std::string>& Classifier::labels() const noexcept { return impl_->spec.labels; }

std::string Classifier::preprocessing() const { return impl_->spec.preprocessing.describe(); }

const Configuration& Classifier::configuration() const noexcept {
  return impl_->loaded.configuration;
}

std::string Classifier::fingerprint() const {
  TaskKey key = impl_->spec.key();
  if (impl_->spec.multi_label) key.options["multi_label"] = "true";
  return fingerprint_of(impl_->loaded.engine->model(), key, configuration());
}

}  // namespace ortune
