#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "media/tokenizer/tokenizer.h"
#include "ortune/reranker.h"
#include "tasks/text/layers.h"
#include "tasks/text/marks.h"
#include "tasks/text/pair_template.h"
#include "tasks/text/text_graph.h"

namespace ortune {

struct Declared;

/// The options that can differ from call to call.
struct TextCall {
  TextKind kind = TextKind::plain;
  std::string prompt;                ///< Goes before the text or the query, or into the template.
  std::size_t unpooled = 0;          ///< As in EncodedText.
  std::optional<std::string> query;  ///< For texts that bring none.
  bool truncate = true;
  bool keeps_end = false;  ///< As in Text.
  bool unscaled = false;   ///< As in EncodedText.
};

/// Where texts are cut.
struct TextLimits {
  [[nodiscard]] int of(TextKind kind) const { return tokens[static_cast<std::size_t>(kind)]; }
  /// Throws Error (`invalid_input`) unless a text that is too long may be cut; `what` names it.
  void allow_cut(const TextCall& call, std::string_view what) const;

  std::array<int, 3> tokens{};
  bool known = true;  ///< If not, the limits are only a length that every model takes.
};

/// How texts become a graph's input, and its output becomes a vector for each text. It needs no
/// runtime. Logits count as a vector that the graph has pooled itself.
struct TextSpec {
  /// Reads the tokenizer and settles the limits. The task fills in what follows the graph.
  static TextSpec of(const Model& model, TextGraph graph, const Declared& declared,
                     const RerankOptions& options);

  /// With a `query`, a model of logits gets the pair. A model of pairs falls back on the call's.
  [[nodiscard]] EncodedText encode(std::string_view text, const std::optional<std::string>& query,
                                   const TextCall& with) const;
  /// As Embedder::chunk().
  [[nodiscard]] std::vector<Chunk> chunk(std::string_view text, ChunkOptions options,
                                         const TextCall& with) const;
  /// Whether the graph gives a vector for each text, and not for each token.
  [[nodiscard]] bool pools_in_graph() const {
    return pooling == Pooling::graph || pooling == Pooling::splade;
  }
  [[nodiscard]] const Marks& marks_of(TextKind kind) const {
    return marks[static_cast<std::size_t>(kind)];
  }
  /// The graph output that the vectors are made from.
  [[nodiscard]] const std::string& output() const;

  TextGraph graph;
  Tokenizer tokenizer;
  TextLimits limits;
  int max_tokens = 0;  ///< The largest of the limits.
  bool force_batching = false;
  bool feeds_types = false;  ///< The graph gets the tokenizer's type ids, and not zeros.
  std::int32_t padding_id = 0;
  bool strips = false;         ///< Spaces at a text's ends are dropped.
  std::array<Marks, 3> marks;  ///< By TextKind.
  std::optional<PairTemplate> pair_template;
  TextCall call;                                   ///< As the task was opened.
  std::map<std::string, std::string> key_options;  ///< As in TaskKey.

  Pooling pooling = Pooling::graph;
  bool pools_prompt = true;
  std::vector<VectorLayer> layers;
  std::size_t kept_dimensions = 0;  ///< 0 for all.
  bool dimensions_asked = false;    ///< The model's own number may be more than there are.
  bool normalize = false;
};

[[noreturn]] void reject_missing_query();

}  // namespace ortune
