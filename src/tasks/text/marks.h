#pragma once

#include <cstddef>
#include <optional>

#include "tasks/text/text_graph.h"

namespace ortune {

/// What a model wants done to the ids of one kind of text, beyond what its tokenizer does.
struct Marks {
  /// Takes the tokenizer's ids, which leave room for the marker.
  void apply(EncodedText& text) const;

  std::optional<std::int32_t> marker;  ///< It goes after the first token.
  std::size_t filled_length = 0;       ///< A shorter text is filled up to it.
  std::int32_t filler = 0;
  bool attends_filler = true;
  TokenIds skipped;  ///< Sorted. These tokens are run, but give no vector.
};

}  // namespace ortune
