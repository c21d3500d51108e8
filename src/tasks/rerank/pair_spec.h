#pragma once

#include <optional>

#include "tasks/text/activation.h"
#include "tasks/text/text_spec.h"

namespace ortune {

/// How a model that reads a query and a document together comes to their score.
struct PairSpec {
  /// For a cross-encoder whose head is in its graph or in its files, or for a causal model.
  static PairSpec of(const Model& model, const RerankOptions& options);
  /// Whether the model's files say that it is one of those.
  static bool is_declared(const Model& model);

  Model model;  ///< With any head that it needs.
  TextSpec text;
  /// It makes a score of the logit. Unset if the graph ends in the sigmoid itself.
  std::optional<Activation> activation;
};

}  // namespace ortune
