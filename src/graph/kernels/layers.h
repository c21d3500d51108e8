#pragma once

// Linear layers on their way to a fused GEMM, and the packing of their weights.

#include <optional>
#include <span>
#include <vector>

#include "base/panels.h"
#include "graph/precision/int8.h"

namespace ortune {

/// `input × weights * scales + bias`.
struct AffineLayer {
  std::string input;
  std::optional<Int8Input> int8;  ///< How the input is quantised; nothing in FP32.
  Tensor weights;                 ///< int8 or float32 `[inputs, outputs]`.
  std::vector<float> scales;
  std::vector<float> bias;
  Node* last = nullptr;  ///< Gives the result.
};

/// Some of a layer's outputs.
struct LayerPart {
  const AffineLayer* layer = nullptr;
  std::size_t first = 0;
};

/// What a Linear or Dense node stores. Dense has its scales in its weights.
struct PackedLayer {
  Tensor weights;
  std::vector<float> bias;
  std::vector<float> scales;
  std::vector<std::int32_t> sums;
  std::int64_t terms = 0;
};

/// Packs `outputs` columns of each part. With two parts, the first is the gate.
PackedLayer pack_layer(std::span<const LayerPart> parts, std::size_t outputs, std::size_t panel);

}  // namespace ortune
