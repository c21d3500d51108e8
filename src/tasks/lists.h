#pragma once

// Results whose length differs from item to item, as the arrays that files, C, Python and KServe
// all give.

#include <span>

#include "pipeline/row.h"

namespace ortune {

inline bool is_list(ResultKind kind) {
  return kind == ResultKind::token_vectors || kind == ResultKind::sparse_vector ||
         kind == ResultKind::detections;
}

/// Arrays with a row for each entry: `vectors`; `indices` and `values`; or `index`, `score`, `box`
/// and `label`. Empty for a result that is no list.
ORTUNE_API Tensors arrays_of(const Result& result);

/// The arrays of all `results` end to end, and `offsets`: where each starts, and where the last
/// ends. `width` is that of token vectors, for when there are no results.
ORTUNE_API Tensors joined_arrays(ResultKind kind, std::span<const Result> results,
                                 std::size_t width);

}  // namespace ortune
