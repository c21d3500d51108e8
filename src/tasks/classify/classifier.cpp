#include "ortune/classifier.h"

#include <utility>

#include "tasks/classes.h"
#include "tasks/classify/options.h"
#include "tasks/list.h"

namespace ortune {
namespace {

Pipeline::Sink predictions_to(const Classifier::Sink& sink) {
  return [&sink](std::size_t index, Row* row) {
    sink(index, row == nullptr ? Predictions() : std::get<Predictions>(row->finish()));
  };
}

}  // namespace

Classifier::Classifier(const Context& context, const Model& model, const ClassifyOptions& options,
                       const SessionOptions& session)
    : impl_(load_as<LoadedTask>(classify_task(), context, model, options, session)) {}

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
  const Call call = impl_->call(top_option(top));
  const auto next = [&]() -> Pipeline::Pending {
    std::optional<Tensor> image = source();
    if (!image) return nullptr;
    return [&call, picture = Picture{std::move(*image)}] { return call.prepare(picture, {}); };
  };
  impl_->pipeline().stream(next, predictions_to(sink));
}

void Classifier::stream(std::size_t count, const Loader& load, const Sink& sink,
                        std::size_t top) const {
  const Call call = impl_->call(top_option(top));
  const auto prepare = [&](std::size_t index) {
    const std::optional<Tensor> image = load(index);
    return image ? call.prepare(Picture{*image}, index) : nullptr;
  };
  impl_->pipeline().run(count, prepare, predictions_to(sink));
}

const std::vector<std::string>& Classifier::labels() const noexcept { return impl_->labels(); }

std::string Classifier::preprocessing() const {
  return impl_->task().use().key.options.at("preprocessing");
}

const Configuration& Classifier::configuration() const noexcept { return impl_->configuration(); }
std::string Classifier::fingerprint() const { return impl_->call({}).fingerprint(); }

}  // namespace ortune
