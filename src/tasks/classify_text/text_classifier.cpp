#include "ortune/text_classifier.h"

#include "plan/ranges.h"
#include "tasks/classify_text/task.h"

namespace ortune {

struct TextClassifier::Impl : LoadedClassifyText {
  using LoadedClassifyText::LoadedClassifyText;
};

TextClassifier::TextClassifier(const Context& context, const Model& model,
                               const TextClassifyOptions& options, const SessionOptions& session) {
  const auto task =
      ClassifyTextTask::open(with_fixed_dimensions(model, session.ranges), {}, {options});
  impl_ = std::make_shared<Impl>(context, *task, LoadOptions{session});
}

Predictions TextClassifier::classify(std::string_view text, std::size_t top) const {
  const std::string copy(text);
  return classify({&copy, 1}, top)[0];
}

std::vector<Predictions> TextClassifier::classify(std::span<const std::string> texts,
                                                  std::size_t top, EmbedStats* stats) const {
  std::vector<Predictions> all(texts.size());
  impl_->collect(
      impl_->call_with(impl_->text().call, top), texts.size(),
      [&](std::size_t i) { return Text{texts[i]}; },
      [&](std::size_t i, TextRow& row) { all[i] = std::get<Predictions>(row.finish()); }, stats);
  return all;
}

EmbedStats TextClassifier::stream(const Embedder::Source& source, const Sink& sink,
                                  std::size_t top) const {
  return impl_->stream(
      impl_->call_with(impl_->text().call, top), source,
      [&](std::size_t i, TextRow& row) { sink(i, std::get<Predictions>(row.finish())); },
      "classifying");
}

const std::vector<std::string>& TextClassifier::labels() const noexcept {
  return impl_->classes().labels;
}

int TextClassifier::max_tokens() const noexcept { return impl_->text().max_tokens; }
const Configuration& TextClassifier::configuration() const noexcept {
  return impl_->configuration();
}
std::string TextClassifier::fingerprint() const { return impl_->call_with({}, 0).fingerprint(); }

}  // namespace ortune
