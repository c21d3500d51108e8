#pragma once

#include "providers/choice.h"
#include "tasks/text/text_spec.h"

namespace ortune {

/// Gives the batch and the length a range where they have none, if a provider compiles for ranges.
/// Without one, it would compile again for every new shape.
void add_text_ranges(const Model& model, const TextSpec& spec, const Providers& providers,
                     ShapeRanges& ranges);

/// The most texts that a batch may have; 0 for any number.
int most_texts(const Model& model, const TextSpec& spec, const ShapeRanges& ranges);

}  // namespace ortune
