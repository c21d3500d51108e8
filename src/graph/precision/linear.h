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

/// Those of one scope. By default, only those that are large enough to gain from low precision.
std::vector<Linear> find_linears(const Editor& editor, std::size_t least_weights = 4096);

/// Gives the layer's output a new producer: `product`, plus the layer's own bias.
void replace_linear(Editor& editor, const Linear& layer, const std::string& product);

/// Adds `offsets` to the constant bias that follows the layer. Returns whether there is one.
bool shift_bias(Editor& editor, const Linear& layer, std::span<const float> offsets);

}  // namespace ortune
