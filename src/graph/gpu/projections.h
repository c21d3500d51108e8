#pragma once

// Linear layers, taken apart by column and put together again.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "graph/passes/match.h"

namespace ortune {

/// `(input × weights)[columns] * scales + bias`.
struct Projection {
  std::string input;
  std::string weights;
  Ints columns;
  std::vector<float> scales;
  std::vector<float> bias;
};

Ints column_range(std::int64_t first, std::int64_t count);

/// These columns of `value`, whose rows have `width` elements, as a linear layer. Nothing unless
/// only constants, cuts and reshapes lie between it and a MatMul.
std::optional<Projection> projection_of(const Matcher& match, const std::string& value,
                                        std::int64_t width, Ints columns);

/// The same where the input must also be `[texts, length, ...]`. It adds a Reshape if that helps.
std::optional<Projection> token_projection_of(const Matcher& match, const std::string& value,
                                              Ints columns);

/// These columns of a vector or a matrix, of any type.
Tensor columns_of(const Tensor& tensor, const Ints& columns);

/// Makes the weights of projections. Layers that shared their weights go on doing so.
class ProjectionWriter {
 public:
  /// The weights of all parts, side by side.
  const std::string& weights(const NodeBuilder& make, const std::vector<Projection>& parts);
  /// The node that gives the result, which the caller adds. Any node before it is added.
  Node last_node(const NodeBuilder& make, const Projection& projection);

 private:
  using Key = std::vector<std::tuple<std::string, Ints, std::vector<float>>>;

  std::map<Key, std::string> made_;
};

}  // namespace ortune
