#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/passes/match.h"

namespace ortune {

/// Queries, keys or values, before their heads are moved to the front.
struct Heads {
  std::string value;  ///< [batch, length, heads, width], or the same with the last two as one.
  Size batch;
  Size length;
  Size heads;
  Size width;
  double scale = 1;  ///< What they are multiplied by on the way.
};

/// Something that is done to the scores before the softmax.
struct Masking {
  enum class Kind { add, fill_where, fill_unless };

  friend auto operator<=>(const Masking&, const Masking&) = default;

  Kind kind = Kind::add;
  std::string mask;
  std::string fill;  ///< So far below zero that adding a score leaves it as it is.
};

/// `softmax(masked(scale * queries keys')) values`.
struct Attention {
  Heads queries;
  Heads keys;
  Heads values;
  // Of the scores. Broadcasting can make each larger than that of the queries, keys or values.
  Size batch;
  Size rows;
  double scale = 1;               ///< All of it, with that of the queries and keys.
  std::vector<Masking> maskings;  ///< In the order they are done.
  bool zeroes_nan = false;        ///< A row of weights that is NaN becomes zeros.
  /// A masked fill may overwrite a NaN score that an additive bias would let through. If so, the
  /// fills depend only on the key.
  bool fills_hide_nan = false;
  Node* last = nullptr;  ///< Gives [batch, length, heads, width].
};

/// If there is no match, `why` gets the reason. The facts may assume that no tensor is empty.
std::optional<Attention> match_attention(Matcher& match, const Node& softmax, std::string& why);

}  // namespace ortune
