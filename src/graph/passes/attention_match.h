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

/// Axes of [batch, length, heads, width], in the order that they have in memory.
using AxisOrder = std::vector<std::size_t>;

/// Finds the heads of a product's operand, which has its axes in the order `wanted`. `role` is
/// `queries`, `keys` or `values`. If there is no match, `why` gets the reason.
using HeadFinder = std::function<std::optional<Heads>(Matcher& match, const std::string& operand,
                                                      const AxisOrder& wanted, const char* role,
                                                      std::string& why)>;

/// No score changes a number that is so low.
inline constexpr double kLowFill = -1e30;

struct AttentionRules {
  HeadFinder heads;  ///< By default, they may only be scaled, reshaped and transposed.
  double highest_fill = kLowFill;
};

/// If there is no match, `why` gets the reason. The facts may assume that no tensor is empty.
std::optional<Attention> match_attention(Matcher& match, const Node& softmax, std::string& why,
                                         AttentionRules rules = {});

/// Whether the value is [batch, heads, rows, columns], or the same with the first two as one.
bool is_by_head(Matcher& match, const std::string& value, const Sizes& sizes);

bool is_over_last_axis(const Matcher& match, const Node& softmax);

/// Whether the result reaches a product with another activation. A classifier's softmax does not.
bool weighs_values(const Editor& editor, const Node& node, int steps = 4);

/// Adds nodes that apply the maskings to a score of zero. Empty if there are none.
std::string masked_zero(const NodeBuilder& make, const std::vector<Masking>& maskings);

}  // namespace ortune
