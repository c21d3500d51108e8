#pragma once

#include <optional>
#include <string>

#include "ortune/embedder.h"

namespace ortune {

/// What a task guarantees about its calls, which lets `fuse` and `kernels` do more.
struct Promises {
  /// The input that marks padding. With one, all inputs with two axes have the same shape, and any
  /// KV cache is empty.
  std::string mask;
  /// `mean` or `max`, if that pooling is all that becomes of the output `tokens`.
  std::optional<Pooling> pooling;
  std::string tokens;
  bool reads_padding = false;  ///< The results for masked positions are used too.
};

}  // namespace ortune
