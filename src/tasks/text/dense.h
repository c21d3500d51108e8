#pragma once

#include <span>
#include <string>
#include <vector>

#include "models/model_files.h"
#include "tasks/text/activation.h"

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
  Activation activation_;
  bool adds_input_ = false;
  std::vector<float> residual_;  ///< Brings the input to the output's size, if it has another.
  std::string digest_;
};

/// Refuses the configuration of a module that works on anything but the pooled vector.
void require_pooled_input(const Json& config, const std::string& file);

}  // namespace ortune
