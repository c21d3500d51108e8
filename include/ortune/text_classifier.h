#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ortune/classifier.h"
#include "ortune/embedder.h"

namespace ortune {

class LoadedText;

/// What is left unset comes from the model's `config.json` and tokenizer files.
struct TextClassifyOptions {
  std::optional<int> max_tokens;  ///< Special tokens included. Longer texts are cut.
  bool force_batching = false;    ///< As in EmbedOptions.
  bool truncate = true;           ///< As in EmbedOptions.
  /// Whether several labels can hold at once. Each score is then a sigmoid, and not a softmax.
  std::optional<bool> multi_label;
  std::vector<std::string> labels;  ///< One for each class.
};

/// Classifies UTF-8 texts, with the scores of the `transformers` text-classification pipeline.
/// Cheap to copy, and safe to call from several threads.
///
/// `top` is the most classes to return for a text.
class ORTUNE_API TextClassifier {
 public:
  /// Called on the calling thread, in order.
  using Sink = std::function<void(std::size_t index, Predictions predictions)>;

  TextClassifier(const Context& context, const Model& model,
                 const TextClassifyOptions& options = {}, const SessionOptions& session = {});

  [[nodiscard]] Predictions classify(std::string_view text, std::size_t top = 5) const;
  /// In the order of `texts`. Much faster than one call for each.
  [[nodiscard]] std::vector<Predictions> classify(std::span<const std::string> texts,
                                                  std::size_t top = 5,
                                                  EmbedStats* stats = nullptr) const;
  /// Classifies any number of texts in constant memory.
  [[nodiscard]] EmbedStats stream(const Embedder::Source& source, const Sink& sink,
                                  std::size_t top = 5) const;

  /// By the index of their class.
  [[nodiscard]] const std::vector<std::string>& labels() const noexcept;
  [[nodiscard]] int max_tokens() const noexcept;
  [[nodiscard]] const Configuration& configuration() const noexcept;
  /// A hash of everything that affects the scores beyond the `exact` tolerance.
  [[nodiscard]] std::string fingerprint() const;

 private:
  std::shared_ptr<LoadedText> impl_;
};

}  // namespace ortune
