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

#include "ortune/chunks.h"
#include "ortune/context.h"
#include "ortune/export.h"
#include "ortune/model.h"
#include "ortune/session_options.h"
#include "ortune/tensor.h"

namespace ortune {

class LoadedEmbed;

/// How the vectors of a text's tokens become one.
enum class Pooling {
  mean,
  cls,
  max,
  last,
  graph,   ///< The graph has an output that is already one vector a text.
  tokens,  ///< They do not: see TokenEmbedder.
  splade,  ///< Logits become a sparse vector: see SparseEmbedder.
};

ORTUNE_API std::string_view to_string(Pooling pooling) noexcept;

/// Some models want a prompt in front of each text, which differs for a query and a document.
enum class TextKind { plain, query, document };

ORTUNE_API std::string_view to_string(TextKind kind) noexcept;

/// What is left unset comes from the model's sentence-transformers files or, for a Hub export
/// without them, from its source model's. If they do not give the pooling, it must be set.
struct EmbedOptions {
  std::optional<Pooling> pooling;
  std::optional<bool> normalize;  ///< For a model without those files, true.
  std::optional<int> max_tokens;  ///< Special tokens included. Longer texts are cut.
  /// Batch even a model whose answer for a text depends on the others in its batch.
  bool force_batching = false;
  /// Keep only the first so many, as Embedder::shorten() does. Only some models are trained for it.
  std::optional<int> dimensions;
  /// In the place of the model's. Those for a query and a document also go by those names.
  std::map<TextKind, std::string> prompts;
  /// What a new Embedder is for, as by Embedder::as() and then Embedder::with_prompt().
  TextKind kind = TextKind::plain;
  std::string prompt_name;
  bool truncate = true;  ///< If false, a text that is too long is an error (`invalid_input`).
  /// For a graph with the input `task_id`, which picks an adapter. By default it is the one that
  /// `config.json` calls `text-matching`, or else 0.
  std::optional<int> task_id;
};

struct EmbedStats {
  std::size_t texts = 0;
  std::size_t tokens = 0;
  std::size_t truncated = 0;  ///< Texts that were cut at max_tokens().
  /// Their indices. Embedder::stream() leaves this empty, to keep to constant memory.
  std::vector<std::size_t> truncated_indices;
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

  /// The same loaded model, for another kind of text.
  [[nodiscard]] Embedder as(TextKind kind) const;
  /// The same loaded model, with the prompt of this name. For an unknown name it throws Error
  /// (`invalid_argument`), which lists the known ones.
  [[nodiscard]] Embedder with_prompt(std::string_view name) const;

  /// Returns float32 `[texts.size(), dimensions()]`, in the order of `texts`.
  [[nodiscard]] Tensor embed(std::span<const std::string> texts, EmbedStats* stats = nullptr) const;
  [[nodiscard]] std::vector<float> embed(std::string_view text) const;

  /// Embeds any number of texts in constant memory and in order. Both functions are called on the
  /// calling thread, while other threads compute.
  [[nodiscard]] EmbedStats stream(const Source& source, const Sink& sink) const;

  /// The same as embed() for ids that tokenize() gave, prompt and special tokens included. Throws
  /// for a row that lacks those special tokens, has an unknown id, or is over max_tokens().
  [[nodiscard]] Tensor embed_tokens(std::span<const std::vector<std::int32_t>> rows) const;

  /// For ids from elsewhere: throws Error (`invalid_input`) unless they are plainly this model's.
  /// Only its special tokens show that, so a model without telling ones refuses all ids.
  void check_tokens(std::span<const std::int32_t> ids) const;

  /// The ids that the model is given for `text`. It reads no more of a long text than it needs.
  [[nodiscard]] std::vector<std::int32_t> tokenize(std::string_view text,
                                                   bool* truncated = nullptr) const;

  /// Cuts a text at line ends into chunks that embed() takes whole. It prefers to cut before a
  /// paragraph that is not indented. A line that is too long is cut at spaces, and a blank text has
  /// no chunks. Throws Error (`invalid_argument`) if the options leave no room for text.
  [[nodiscard]] std::vector<Chunk> chunk(std::string_view text,
                                         const ChunkOptions& options = {}) const;

  /// The first `count` numbers of a vector that this Embedder gave, at unit length if normalizes().
  /// Throws Error (`invalid_argument`) for 0, or for more than there are.
  [[nodiscard]] std::vector<float> shorten(std::span<const float> vector, std::size_t count) const;

  [[nodiscard]] std::size_t dimensions() const noexcept;
  [[nodiscard]] Pooling pooling() const noexcept;
  /// Whether vectors have unit length, be it ortune or the graph that scales them.
  [[nodiscard]] bool normalizes() const noexcept;
  [[nodiscard]] int max_tokens() const noexcept;
  [[nodiscard]] const std::string& prompt() const noexcept;
  [[nodiscard]] const Configuration& configuration() const noexcept;
  /// A hash of everything that affects the vectors beyond the `exact` tolerance. Store it with an
  /// index to learn when the index must be rebuilt.
  [[nodiscard]] std::string fingerprint() const;

 private:
  std::shared_ptr<LoadedEmbed> impl_;
  TextKind kind_ = TextKind::plain;
  const std::string* prompt_ = nullptr;  ///< One of those in `impl_`.
};

}  // namespace ortune
