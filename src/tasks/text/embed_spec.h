#pragma once

#include <string>

#include "ortune/embedder.h"
#include "session/plan_store.h"
#include "tasks/text/text_graph.h"
#include "tasks/text/tokenizer/tokenizer.h"

namespace ortune {

inline constexpr const char* kEmbedTask = "embed";

/// Everything between a text and its vector but the graph itself. It needs no runtime.
struct EmbedSpec {
  /// Settles what `options` leave open from the model's files, and logs what it had to assume.
  static EmbedSpec resolve(const Context& context, const Model& model, const EmbedOptions& options);

  [[nodiscard]] TaskKey key() const;
  /// The graph output that the vectors are made from.
  [[nodiscard]] const std::string& output() const;

  TextGraph graph;
  Tokenizer tokenizer;
  std::string tokenizer_digest;
  Pooling pooling;
  bool normalize;
  int max_tokens;
};

Settings embed_defaults(int threads, Goal goal);

}  // namespace ortune
