#pragma once

// One attention layer, whichever way the graph spells it.

#include "graph/kernels/views.h"
#include "graph/passes/attention_match.h"

namespace ortune {

/// Queries, keys or values.
struct HeadColumns {
  View view;
  std::int64_t heads = 0;  ///< With repeats.
  std::int64_t group = 1;  ///< How often each head is repeated.
  std::int64_t width = 0;
  std::int64_t stride = 0;  ///< From one head to the next; 0 if there is only one.
};

/// `order` is that of `[texts, length, heads, width]` in the value, which has four axes.
std::optional<HeadColumns> heads_of(Matcher& match, const std::string& value,
                                    const AxisOrder& order);

/// As in fused::kRelativeAttention.
struct RelativePositions {
  HeadColumns positions;
  Tensor content_bias;
  Tensor position_bias;
};

struct AttentionSite {
  HeadColumns queries;
  HeadColumns keys;
  HeadColumns values;
  double scale = 1;  ///< All of it, with that of the queries and keys.
  std::string bias;
  bool causal = false;
  bool zeroes_nan = false;
  Node* last = nullptr;      ///< Gives the result.
  bool heads_first = false;  ///< That is `[texts, heads, length, width]`.
  std::optional<RelativePositions> relative;
};

/// If `node` is or starts attention that the kernel cannot take, `why` gets the reason. With
/// `of_texts`, nobody reads the results for padding.
std::optional<AttentionSite> attention_at(Matcher& match, Node& node, bool of_texts,
                                          std::string& why);
/// The same for a Conformer's. `why` is left as it is unless the scores have shifted positions.
std::optional<AttentionSite> relative_attention_at(Matcher& match, const Node& softmax,
                                                   std::string& why);

/// Gives `context`, which is `[texts, length, columns]`, to whatever took the layer's result,
/// without the nodes that only joined its heads.
void hand_over(const Matcher& match, const NodeBuilder& make, const AttentionSite& site,
               const std::string& context);

}  // namespace ortune
