#pragma once

#include "tasks/embed/embed_spec.h"

namespace ortune {

/// For a ColBERT model, or for the plain hidden states of any other. Throws if a ColBERT model's
/// projection is in neither its graph nor its files.
EmbedSpec token_spec_of(const Model& model, const EmbedOptions& options);

}  // namespace ortune
