#pragma once

#include <string>
#include <vector>

#include "ortune/export.h"

namespace ortune {

/// One transformation of a model's graph. The graph's inputs and outputs do not change.
struct Rewrite {
  std::string name;
  /// In a model of several graphs, the one to rewrite: `encoder` or `decoder`. Otherwise empty.
  std::string module;
  /// A JSON object, such as the layers to quantise and their scales. Empty selects the defaults.
  std::string parameters;

  friend bool operator==(const Rewrite&, const Rewrite&) = default;
};

/// The part of a plan that does not depend on the machine.
struct Recipe {
  std::vector<Rewrite> rewrites;  ///< In the order they are applied.
  /// Generated inputs and their outputs, as JSON. Another machine uses them to check the recipe.
  std::string samples;

  friend bool operator==(const Recipe&, const Recipe&) = default;
};

/// For example `fuse, int8 (22 layers)`; empty if nothing is rewritten.
ORTUNE_API std::string describe(const Recipe& recipe);

}  // namespace ortune
