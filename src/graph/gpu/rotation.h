#pragma once

// RoPE as ONNX Runtime's `RotaryEmbedding`.

#include "graph/kernels/views.h"

namespace ortune {

/// How the heads of queries and keys are laid out for the operator.
struct RotaryLayout {
  /// The old column for each new one of a head. Scores do not depend on this order.
  Ints order;
  std::int64_t joined = 1;  ///< So many heads are rotated as one.
  std::int64_t pairs = 0;   ///< That are rotated in a head.
  bool interleaved = false;
};

/// Nothing unless both members of each pair are known to turn by the same angle. `heads` must
/// divide the number of heads of both queries and keys.
std::optional<RotaryLayout> rotary_layout(const Matcher& match, const RotaryTables& tables,
                                          std::int64_t heads, std::int64_t width);

/// Layers share their tables.
class RotationWriter {
 public:
  explicit RotationWriter(const Matcher& match) : match_(match) {}

  /// `value` is `[texts, length, heads * width]`, in that layout.
  std::string rotated(const NodeBuilder& make, const std::string& value, std::int64_t heads,
                      const RotaryTables& tables, const RotaryLayout& layout);

 private:
  /// The operator's positions, cosines and sines.
  [[nodiscard]] std::vector<std::string> operands(const std::string& value,
                                                  const RotaryTables& tables,
                                                  const RotaryLayout& layout) const;

  const Matcher& match_;
  std::map<std::pair<RotaryTables, std::int64_t>, std::vector<std::string>> made_;
};

}  // namespace ortune
