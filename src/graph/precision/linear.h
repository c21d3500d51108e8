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

/// Those of one scope that are large enough to gain from low precision.
std::vector<Linear> find_linears(const Editor& editor);

/// Gives the layer's output a new producer: `product`, plus the layer's own bias.
void replace_linear(Editor& editor, const Linear& layer, const std::string& product);

/// Adds `offsets` to the constant bias that follows the layer. Returns whether there is one.
bool shift_bias(Editor& editor, const Linear& layer, std::span<const float> offsets);

/// The `weight_only` rewrite: 8-bit weights for MatMulNBits, with a scale for each block of a
/// column. It needs no calibration, and helps where a call has one token and is memory-bound.
void weight_only(Document& document);

/// The `dequantize` rewrite: turns dynamically quantised layers back into float32 ones, with the
/// same rounded weights. That removes the scale that each takes over its whole batch.
void dequantize(Document& document);

}  // namespace ortune
