#pragma once

#include <span>
#include <string>
#include <vector>

#include "models/model_files.h"

namespace ortune {

/// sentence-transformers' module of that name: a linear layer after pooling.
class Dense {
 public:
  /// Reads `config.json` and `model.safetensors` in one of the model's folders.
  Dense(const ModelFiles& files, const std::string& folder);

  [[nodiscard]] std::vector<float> apply(std::span<const float> vector) const;

  [[nodiscard]] std::size_t inputs() const { return weights_.size() / bias_.size(); }
  [[nodiscard]] std::size_t outputs() const { return bias_.size(); }
  [[nodiscard]] const std::string& digest() const { return digest_; }

 private:
  std::vector<float> weights_;  ///< A row for each input, so that the sums vectorise.
  std::vector<float> bias_;
  float (*activation_)(float) = nullptr;
  std::string digest_;
};

}  // namespace ortune
