#pragma once

// One attention layer, whichever way the graph spells it.

#include "graph/kernels/views.h"

namespace ortune {

/// Queries, keys or values.
struct HeadColumns {
  View view;
  std::int64_t heads = 0;  ///< With repeats.
  std::int64_t group = 1;  ///< How often each head is repeated.
  std::int64_t width = 0;
  std::int64_t stride = 0;  ///< From one head to the next; 0 if there is only one.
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
};

/// If `node` is or starts attention that the kernel cannot take, `why` gets the reason. With
/// `of_texts`, nobody reads the results for padding.
std::optional<AttentionSite> attention_at(Matcher& match, Node& node, bool of_texts,
                                          std::string& why);

}  // namespace ortune
