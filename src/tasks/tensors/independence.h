#pragma once

#include <string>

#include "ortune/model.h"
#include "ortune/runtime.h"

namespace ortune {

/// Why the model's graph does not prove that its rows are independent of each other; empty if it
/// does. The store keeps the verdict.
std::string why_rows_may_mix(const Context& context, const Runtime& runtime, const Model& model);

}  // namespace ortune
