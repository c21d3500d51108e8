#pragma once

// sentence-transformers' modules that have weights, and that an export of the transformer lacks.

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "models/model_files.h"

namespace ortune {

/// Turns one vector into another.
struct VectorLayer {
  std::size_t inputs = 0;
  std::size_t outputs = 0;
  std::string digest;
  std::function<std::vector<float>(std::span<const float>)> apply;
};

// Each reads `config.json` and `model.safetensors` in one of the model's folders.

/// With `scores`, it may be the one that makes a cross-encoder's score.
VectorLayer read_dense(const ModelFiles& files, const std::string& folder, bool scores);
VectorLayer read_layer_norm(const ModelFiles& files, const std::string& folder);

/// Refuses the configuration of a module that works on anything but the pooled vector.
void require_pooled_input(const Json& config, const std::string& file);

}  // namespace ortune
