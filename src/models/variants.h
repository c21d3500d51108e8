#pragma once

// The files that a model ships of one graph in several precisions.

#include <string>
#include <vector>

#include "ortune/model.h"

namespace ortune {

struct Variant {
  std::string module;
  std::string precision;  ///< `fp32`, `fp16` or `int8`, going by the name.
};

/// The others of this graph. Repositories ship many that are much the same, and each is a download,
/// so there is at most one of each precision.
std::vector<Variant> variants_of(const Model& model);

/// Fetches it if need be.
Model open_variant(const Context& context, const Model& model, const std::string& module);

}  // namespace ortune
