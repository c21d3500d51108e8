#pragma once

#include <cstddef>
#include <functional>
#include <string_view>
#include <vector>

#include "ortune/chunks.h"

namespace ortune {

/// Each gives any number over the limit for a text that would be cut.
struct CountTokens {
  /// All that the model is given for a text.
  std::function<std::size_t(std::string_view text)> whole;
  /// Those of its words and spaces alone.
  std::function<std::size_t(std::string_view text)> bare;
};

/// Cuts UTF-8 text into chunks of at most `options.tokens`, which is not 0. They hold all of it but
/// for blank stretches. Throws Error (`invalid_argument`) if the options leave no room for text.
std::vector<Chunk> cut_into_chunks(std::string_view text, const ChunkOptions& options,
                                   const CountTokens& count);

}  // namespace ortune
