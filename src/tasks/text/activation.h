#pragma once

#include <string>
#include <string_view>

namespace ortune {

/// One of PyTorch's activations, as sentence-transformers' files name them.
struct Activation {
  /// `path` is such as `torch.nn.modules.activation.Tanh`. Refuses one that it lacks, naming
  /// `file`.
  static Activation named(const std::string& path, std::string_view file);

  std::string name = "Identity";
  float (*apply)(float) = [](float x) { return x; };
};

}  // namespace ortune
