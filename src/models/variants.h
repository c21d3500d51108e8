#pragma once

// Variants are copies of a graph that a model ships in other precisions.

#include <string>
#include <vector>

#include "ortune/model.h"

namespace ortune {

struct Variant {
  std::string module;
  std::string precision;  ///< `fp32`, `fp16` or `int8`, going by the name.
};

/// Lists at most one variant per precision. Repositories ship many similar ones, and each would
/// have to be downloaded.
std::vector<Variant> variants_of(const Model& model);

/// Opens a variant, and downloads it if necessary.
Model open_variant(const Context& context, const Model& model, const std::string& module);

}  // namespace ortune
