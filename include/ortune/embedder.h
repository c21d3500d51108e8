#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ortune/context.h"
#include "ortune/export.h"
#include "ortune/model.h"
#include "ortune/session_options.h"
#include "ortune/tensor.h"

namespace ortune {

/// How the vectors of a text's tokens become one.
enum class Pooling {
  mean,
  cls,
  max,
  last,
  graph,  ///< The graph has an output that is already one vector a text.
};

ORTUNE_API std::string_view to_string(Pooling pooling) noexcept;

/// Some models want a prompt in front of each text, which differs for a query and a document.
enum class TextKind { plain, query, document };

ORTUNE_API std::string_view to_string(TextKind kind) noexcept;

/// What is left unset comes from the model's sentence-transformers files or, for a Hub export
/// without them, from its source model's. What has to be assumed is logged as a warning.
struct EmbedOptions {
  std::optional<Pooling> pooling;
  std::optional<bool> normalize;
  std::optional<int> max_tokens;  ///< Special tokens included. Longer texts are cut.
  /// Batch even a model whose answer for a text depends on the others in its batch.
  bool force_batching = false;
  /// Keep only the first so many, before normalising. Only some models are trained for that.
  std::optional<int> dimensions;
  std::map<TextKind, std::string> prompts;
};

struct EmbedStats {
  std::size_t texts = 0;
  std::size_t tokens = 0;
  std::size_t truncated = 0;  ///< Texts that were cut at max_tokens().
};

/// Turns UTF-8 texts into vectors. Cheap to copy, and safe to call from several threads.
class ORTUNE_API Embedder {
 public:
  /// Gives the next text, or nothing at the end.
  using Source = std::function<std::optional<std::string>()>;
  /// Takes the vectors of the next texts, as float32 `[texts, dimensions]`.
  using Sink = std::function<void(const Tensor&)>;

  Embedder(const Context& context, const Model& model, const EmbedOptions& options = {},
           const SessionOptions& session = {});

  /// The same loaded model, for another kind of text. A new Embedder is for plain ones.
  [[nodiscard]] Embedder as(TextKind kind) const;

  /// Returns float32 `[texts.size(), dimensions()]`, in the order of `texts`.
  [[nodiscard]] Tensor embed(std::span<const std::string> texts, EmbedStats* stats = nullptr) const;
  [[nodiscard]] std::vector<float> embed(std::string_view text) const;

  /// Embeds any number of texts in constant memory and in order. Both functions are called on the
  /// calling thread, while other threads compute.
  [[nodiscard]] EmbedStats stream(const Source& source, const Sink& sink) const;

  /// The same as embed() for ids that tokenize() gave, special tokens included. Throws for an id
  /// that the tokenizer lacks, and for a row that is empty or longer than max_tokens().
  [[nodiscard]] Tensor embed_tokens(std::span<const std::vector<std::int32_t>> rows) const;

  /// The ids that the model is given for `text`.
  [[nodiscard]] std::vector<std::int32_t> tokenize(std::string_view text) const;

  [[nodiscard]] std::size_t dimensions() const noexcept;
  [[nodiscard]] Pooling pooling() const noexcept;
  [[nodiscard]] bool normalizes() const noexcept;
  [[nodiscard]] int max_tokens() const noexcept;
  [[nodiscard]] const std::string& prompt() const noexcept;
  [[nodiscard]] const Configuration& configuration() const noexcept;
  /// A hash of everything that affects the vectors beyond the `exact` tolerance. Store it with an
  /// index to learn when the index must be rebuilt.
  [[nodiscard]] std::string fingerprint() const;

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
  TextKind kind_ = TextKind::plain;
};

}  // namespace ortune
