#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "graph/editor.h"

namespace ortune {

/// A MatMul or Gemm with constant float32 weights. A recipe knows it by the name of its output.
struct Linear {
  /// `[inputs, outputs]`, with Gemm's transposition and factor applied.
  [[nodiscard]] Tensor matrix() const;
  /// Gemm's own bias; empty if there is none.
  [[nodiscard]] std::string bias() const { return node->is("Gemm") ? node->input("bias") : ""; }

  Node* node = nullptr;
  std::string name;
  Tensor weights;
  std::size_t inputs = 0;
  std::size_t outputs = 0;
};

/// A layer with fewer weights gains nothing from low precision.
inline constexpr std::size_t kLeastWeights = 4096;

/// Those of one scope.
std::vector<Linear> find_linears(const Editor& editor, std::size_t least_weights = kLeastWeights);

/// Gives the layer's output a new producer: `product`, plus the layer's own bias.
void replace_linear(Editor& editor, const Linear& layer, const std::string& product);

/// Adds `offsets` to the constant bias that follows the layer. Returns whether there is one.
bool shift_bias(Editor& editor, const Linear& layer, std::span<const float> offsets);

}  // namespace ortune
