#pragma once

#include <span>
#include <string>

#include "graph/document.h"

namespace ortune {

/// Raise this whenever a graph's verdict may change: it is part of the keys that keep them.
inline constexpr int kRowProofVersion = 1;

/// Tries to prove that row `i` of every output depends only on row `i` of the inputs that have a
/// dynamic first axis and on the other inputs: not on other rows, on `i` or on the number of rows.
/// The proof is for calls in which those first axes have one size, and no tensor is empty.
///
/// Returns what stands in its way; empty if it holds. `inputs` may fix sizes that the graph leaves
/// open. Constants should have been folded, since it does not compute them.
std::string why_rows_may_mix(Document document, std::span<const ValueInfo> inputs);

}  // namespace ortune
