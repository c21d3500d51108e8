#include "ortune/classifier.h"

#include <utility>

#include "plan/ranges.h"
#include "tasks/classify/loaded_images.h"

namespace ortune {
namespace {

Pipeline::Sink predictions_to(const Classifier::Sink& sink) {
  return [&sink](std::size_t index, Row* row) {
    sink(index, row == nullptr ? Predictions() : std::get<Predictions>(row->finish()));
  };
}

}  // namespace

struct Classifier::Impl : LoadedImages {
  using LoadedImages::LoadedImages;
};

Classifier::Classifier(const Context& context, const Model& model, const ClassifyOptions& options,
                       const SessionOptions& session) {
  const Model fixed = with_fixed_dimensions(model, session.ranges);
  const auto task =
      std::make_shared<ClassifyTask>(fixed, TaskRequest(), ImageSpec::of(fixed, options), 0);
  impl_ = std::make_shared<Impl>(context, *task, session);
}

Predictions Classifier::classify(const Tensor& image, std::size_t top) const {
  return classify({&image, 1}, top)[0];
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
  const auto next = [&]() -> Pipeline::Pending {
    std::optional<Tensor> image = source();
    if (!image) return nullptr;
    return
        [this, top, picture = Picture{std::move(*image)}] { return impl_->prepare(picture, top); };
  };
  impl_->pipeline().stream(next, predictions_to(sink));
}

void Classifier::stream(std::size_t count, const Loader& load, const Sink& sink,
                        std::size_t top) const {
  const auto prepare = [&](std::size_t index) {
    const std::optional<Tensor> image = load(index);
    return image ? impl_->prepare({*image}, top) : nullptr;
  };
  impl_->pipeline().run(count, prepare, predictions_to(sink));
}

const std::vector<std::string>& Classifier::labels() const noexcept {
  return impl_->task().image().classes.labels;
}

std::string Classifier::preprocessing() const {
  return impl_->task().image().preprocessing.describe();
}

const Configuration& Classifier::configuration() const noexcept { return impl_->configuration(); }
std::string Classifier::fingerprint() const { return impl_->fingerprint(); }

}  // namespace ortune
