#pragma once

#include "base/json.h"
#include "graph/document.h"

// The exact rewrites. Each leaves alone what it does not understand.

namespace ortune {

/// Every exact rewrite that needs no parameters.
void fuse(Document& document, const Json& parameters, const Evaluator& evaluate);

}  // namespace ortune
