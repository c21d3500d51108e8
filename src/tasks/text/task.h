#pragma once

#include "engine/configure.h"
#include "tasks/text/text_spec.h"

namespace ortune {

/// `spec` must outlive it.
GraphUse text_task(const TextSpec& spec);

/// The inputs for these texts as one batch. A graph with a fixed number of rows gets the first few.
Tensors feed_texts(const TextSpec& spec, std::span<const std::string> texts,
                   std::string_view query);

/// What a cross-encoder is tried with when no query is given: the first words of a text.
std::string query_like(std::string_view text);

/// Gives the batch and the length a range where they have none, if a provider compiles for ranges:
/// without one it would compile again for every new shape.
void add_text_ranges(const Model& model, const TextSpec& spec, const Providers& providers,
                     ShapeRanges& ranges);

/// The most texts that a batch may have; 0 for any number.
int most_rows(const Model& model, const TextSpec& spec, const ShapeRanges& ranges);

}  // namespace ortune
