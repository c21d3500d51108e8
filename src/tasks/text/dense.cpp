#include "tasks/text/dense.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/hash.h"
#include "models/safetensors.h"
#include "models/side_files.h"

namespace ortune {
namespace {

using Activation = float (*)(float);

Activation activation_named(const std::string& path, const std::string& model) {
  const std::string name = path.substr(path.rfind('.') + 1);
  if (name == "Identity") return [](float x) { return x; };
  if (name == "Tanh") return [](float x) { return std::tanh(x); };
  if (name == "ReLU") return [](float x) { return std::max(x, 0.0F); };
  if (name == "Sigmoid") return [](float x) { return 1 / (1 + std::exp(-x)); };
  if (name == "GELU") {
    return [](float x) { return x * std::erfc(-x / std::numbers::sqrt2_v<float>) / 2; };
  }
  throw Error(ErrorCode::unsupported, fmt::format("cannot make the embeddings of `{}`", model),
              fmt::format("its `Dense` module has the activation `{}`", name),
              "export with `optimum-cli export onnx --library-name sentence_transformers`, which "
              "includes the module");
}

}  // namespace

Dense::Dense(const ModelFiles& files, const std::string& folder) {
  const std::string file = folder + "/model.safetensors";
  const auto content = files.read_checked(file);
  if (!content) {
    throw Error(ErrorCode::not_found, fmt::format("cannot make the embeddings of `{}`", files.name),
                fmt::format("they pass through a `Dense` module, and there is no `{}`", file),
                "copy that folder from the original model; saving it with sentence-transformers "
                "turns a .bin file into this one");
  }
  with_side_file(files, folder + "/config.json", [&](const Json& config) {
    const std::string activation =
        optional_member<std::string>(config, "activation_function").value_or("Tanh");
    activation_ = activation_named(activation, files.name);
    digest_ = Hasher().add(*content).add(activation).hex();
    const std::string label = fmt::format("`{}` of `{}`", file, files.name);
    const Tensor weights = read_safetensor(*content, "linear.weight", label);
    const Shape expected{config.at("out_features").get<std::int64_t>(),
                         config.at("in_features").get<std::int64_t>()};
    if (weights.shape() != expected || weights.size() == 0) {
      reject_json("its sizes are not those of the weights");
    }
    bias_.resize(static_cast<std::size_t>(expected[0]));
    weights_.resize(weights.size());
    const std::vector<double> values = weights.to_doubles();
    for (std::size_t i = 0; i < values.size(); ++i) {
      weights_[(i % inputs() * outputs()) + (i / inputs())] = static_cast<float>(values[i]);
    }
    if (!optional_member<bool>(config, "bias").value_or(true)) return;
    const std::vector<double> bias = read_safetensor(*content, "linear.bias", label).to_doubles();
    if (bias.size() != bias_.size()) reject_json("its sizes are not those of the bias");
    std::ranges::transform(bias, bias_.begin(),
                           [](double value) { return static_cast<float>(value); });
  });
}

std::vector<float> Dense::apply(std::span<const float> vector) const {
  std::vector<float> sums = bias_;
  for (std::size_t i = 0; i < vector.size(); ++i) {
    const float* row = &weights_[i * sums.size()];
    const float factor = vector[i];
    for (std::size_t k = 0; k < sums.size(); ++k) sums[k] += factor * row[k];
  }
  std::ranges::transform(sums, sums.begin(), activation_);
  return sums;
}

}  // namespace ortune
