#include "ortune/text_classifier.h"

#include "tasks/classes.h"
#include "tasks/classify_text/options.h"
#include "tasks/list.h"
#include "tasks/text/loaded_text.h"

namespace ortune {

TextClassifier::TextClassifier(const Context& context, const Model& model,
                               const TextClassifyOptions& options, const SessionOptions& session)
    : impl_(load_as<LoadedText>(classify_text_task(), context, model, options, session)) {}

Predictions TextClassifier::classify(std::string_view text, std::size_t top) const {
  const std::string copy(text);
  return classify({&copy, 1}, top)[0];
}

std::vector<Predictions> TextClassifier::classify(std::span<const std::string> texts,
                                                  std::size_t top, EmbedStats* stats) const {
  std::vector<Predictions> all(texts.size());
  impl_->collect(
      impl_->call(top_option(top)), texts.size(), [&](std::size_t i) { return Text{texts[i]}; },
      [&](std::size_t i, Result result) { all[i] = std::get<Predictions>(std::move(result)); },
      stats);
  return all;
}

EmbedStats TextClassifier::stream(const Embedder::Source& source, const Sink& sink,
                                  std::size_t top) const {
  return impl_->stream(
      impl_->call(top_option(top)), source,
      [&](std::size_t i, Result result) { sink(i, std::get<Predictions>(std::move(result))); },
      "classifying");
}

const std::vector<std::string>& TextClassifier::labels() const noexcept { return impl_->labels(); }

int TextClassifier::max_tokens() const noexcept { return impl_->text().max_tokens; }
const Configuration& TextClassifier::configuration() const noexcept {
  return impl_->configuration();
}
std::string TextClassifier::fingerprint() const { return impl_->call({}).fingerprint(); }

}  // namespace ortune
