#pragma once

#include "session/configure.h"
#include "tasks/text/embed_spec.h"

namespace ortune {

/// `spec` must outlive it.
Task embed_task(const EmbedSpec& spec);

/// The inputs for these texts as one batch. A graph with a fixed number of rows gets the first few.
Tensors feed_texts(const EmbedSpec& spec, std::span<const std::string> texts);

/// Gives the batch and the length a range where they have none, if a provider compiles for ranges:
/// without one it would compile again for every new shape.
void add_text_ranges(const Model& model, const EmbedSpec& spec, const Providers& providers,
                     ShapeRanges& ranges);

/// The most texts that a batch may have; 0 for any number.
int most_rows(const Model& model, const EmbedSpec& spec, const ShapeRanges& ranges);

}  // namespace ortune
