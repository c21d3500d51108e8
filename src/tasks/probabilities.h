#pragma once

#include <string>

#include "ortune/model.h"

namespace ortune {

/// Whether the graph itself makes `output` with a sigmoid or a softmax, so that its values are
/// probabilities already and must not be squashed again.
bool gives_probabilities(const Model& model, const std::string& output);

}  // namespace ortune
