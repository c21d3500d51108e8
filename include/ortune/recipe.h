#pragma once

#include <string>
#include <vector>

#include "ortune/export.h"

namespace ortune {

/// One change to a model's graph. Its inputs and outputs stay as they are.
struct Rewrite {
  std::string name;
  /// The part of a model of several graphs that it is for: `encoder` or `decoder`. Else empty.
  std::string module;
  /// A JSON object: which layers, and their scales. Empty for the rewrite's defaults.
  std::string parameters;

  friend bool operator==(const Rewrite&, const Rewrite&) = default;
};

/// The part of a plan that does not depend on the machine.
struct Recipe {
  std::vector<Rewrite> rewrites;  ///< In the order they are made.
  /// As JSON: generated inputs and the outputs they gave, by which another machine checks it.
  std::string samples;

  friend bool operator==(const Recipe&, const Recipe&) = default;
};

/// For example `fuse, int8 (22 layers)`; empty if nothing is rewritten.
ORTUNE_API std::string describe(const Recipe& recipe);

}  // namespace ortune
