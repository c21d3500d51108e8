#pragma once

#include <string>
#include <vector>

#include "tasks/text/text_spec.h"

namespace ortune {

/// Texts of random words from the model's vocabulary, the same each time: mostly as long as a
/// sentence, and now and then as long as a paragraph.
std::vector<std::string> generate_texts(const TextSpec& spec, std::size_t count);

}  // namespace ortune
