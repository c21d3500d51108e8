#include "tasks/text/activation.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "models/known_keys.h"

namespace ortune {

Activation Activation::named(const std::string& path, std::string_view file) {
  // A class of the same name from elsewhere may do anything.
  const std::string name = path.starts_with("torch.") ? path.substr(path.rfind('.') + 1) : path;
  if (name == "Identity") return {};
  if (name == "Tanh") return {name, [](float x) { return std::tanh(x); }};
  if (name == "ReLU") return {name, [](float x) { return std::max(x, 0.0F); }};
  if (name == "Sigmoid") return {name, [](float x) { return 1 / (1 + std::exp(-x)); }};
  if (name == "GELU") {
    return {name, [](float x) { return x * std::erfc(-x / std::numbers::sqrt2_v<float>) / 2; }};
  }
  throw cannot_follow(file, fmt::format("the activation `{:.80}`", name));
}

}  // namespace ortune
