#include "tasks/text/layers.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/hash.h"
#include "models/known_keys.h"
#include "models/safetensors.h"
#include "models/side_files.h"
#include "tasks/text/activation.h"

namespace ortune {
namespace {

class LayerWeights {
 public:
  LayerWeights(const ModelFiles& files, const std::string& folder, const char* module)
      : label_(fmt::format("`{}/model.safetensors` of `{}`", folder, files.name)) {
    const std::string file = folder + "/model.safetensors";
    auto content = files.read_checked(file);
    if (!content) {
      throw Error(
          ErrorCode::not_found, fmt::format("cannot make the embeddings of `{}`", files.name),
          fmt::format("they pass through a `{}` module, and there is no `{}`", module, file),
          "copy that folder from the original model; saving it with sentence-transformers "
          "turns a .bin file into this one");
    }
    content_ = std::move(*content);
  }

  /// A vector as it is, and PyTorch's `[outputs, inputs]` as a row for each input, so that the sums
  /// vectorise.
  [[nodiscard]] std::vector<float> read(const char* name, const Shape& expected) const {
    const Tensor tensor = read_safetensor(content_, name, label_);
    if (tensor.shape() != expected || tensor.size() == 0) {
      reject_json("its sizes are not those of the weights");
    }
    const std::vector<double> values = tensor.to_doubles();
    const auto outputs = static_cast<std::size_t>(expected[0]);
    const std::size_t inputs = values.size() / outputs;
    std::vector<float> rows(values.size());
    for (std::size_t i = 0; i < values.size(); ++i) {
      rows[(i % inputs * outputs) + (i / inputs)] = static_cast<float>(values[i]);
    }
    return rows;
  }

  [[nodiscard]] std::string digest(const std::string& settings) const {
    return Hasher().add(content_).add(settings).hex();
  }

 private:
  std::string label_;
  std::string content_;
};

void add_product(std::span<const float> vector, std::span<const float> rows,
                 std::span<float> sums) {
  // A block's sums stay in registers.
  constexpr std::size_t kBlock = 16;
  std::size_t first = 0;
  for (; first + kBlock <= sums.size(); first += kBlock) {
    std::array<float, kBlock> block{};
    for (std::size_t i = 0; i < vector.size(); ++i) {
      const float* row = &rows[(i * sums.size()) + first];
      for (std::size_t k = 0; k < kBlock; ++k) block[k] += vector[i] * row[k];
    }
    for (std::size_t k = 0; k < kBlock; ++k) sums[first + k] += block[k];
  }
  for (std::size_t i = 0; i < vector.size(); ++i) {
    for (std::size_t k = first; k < sums.size(); ++k) {
      sums[k] += vector[i] * rows[(i * sums.size()) + k];
    }
  }
}

struct Dense {
  std::vector<float> operator()(std::span<const float> vector) const {
    std::vector<float> sums = bias;
    add_product(vector, weights, sums);
    std::ranges::transform(sums, sums.begin(), activation.apply);
    if (!residual.empty()) {
      add_product(vector, residual, sums);
    } else if (adds_input) {
      std::ranges::transform(sums, vector, sums.begin(), std::plus{});
    }
    return sums;
  }

  std::vector<float> weights;
  std::vector<float> bias;
  Activation activation;
  bool adds_input = false;
  std::vector<float> residual;  ///< Brings the input to the output's size, if it has another.
};

struct VectorNorm {
  std::vector<float> operator()(std::span<const float> vector) const {
    constexpr double kEpsilon = 1e-5;  // PyTorch's, which the module does not let a model change.
    const auto count = static_cast<double>(vector.size());
    const double mean = std::accumulate(vector.begin(), vector.end(), 0.0) / count;
    double squares = 0;
    for (const double value : vector) squares += (value - mean) * (value - mean);
    const double deviation = std::sqrt((squares / count) + kEpsilon);
    std::vector<float> result = shift;
    for (std::size_t i = 0; i < result.size(); ++i) {
      result[i] += static_cast<float>((vector[i] - mean) / deviation) * gain[i];
    }
    return result;
  }

  std::vector<float> gain;
  std::vector<float> shift;
};

}  // namespace

void require_pooled_input(const Json& config, const std::string& file) {
  for (const char* key : {"module_input_name", "module_output_name"}) {
    refuse_other_values(config, file, key, {"sentence_embedding"});
  }
}

VectorLayer read_dense(const ModelFiles& files, const std::string& folder, bool scores) {
  const LayerWeights weights(files, folder, "Dense");
  const std::string settings = folder + "/config.json";
  return with_side_file(files, settings, [&](Json config) {
    refuse_unknown_keys(config, settings,
                        {"in_features", "out_features", "bias", "activation_function",
                         "use_residual", "module_input_name", "module_output_name"});
    if (scores && member(config, "module_output_name") == "scores") {
      config.erase("module_output_name");
    }
    require_pooled_input(config, settings);
    const std::string activation =
        optional_member<std::string>(config, "activation_function").value_or("Tanh");
    Dense dense{.activation = Activation::named(activation, settings)};
    const Shape shape{config.at("out_features").get<std::int64_t>(),
                      config.at("in_features").get<std::int64_t>()};
    dense.weights = weights.read("linear.weight", shape);
    const auto outputs = static_cast<std::size_t>(shape[0]);
    dense.bias = optional_member<bool>(config, "bias").value_or(true)
                     ? weights.read("linear.bias", {shape[0]})
                     : std::vector<float>(outputs);
    dense.adds_input = optional_member<bool>(config, "use_residual").value_or(false);
    if (dense.adds_input && shape[0] != shape[1]) {
      dense.residual = weights.read("residual.weight", shape);
    }
    std::string digest = weights.digest(activation + (dense.adds_input ? "+residual" : ""));
    return VectorLayer{static_cast<std::size_t>(shape[1]), outputs, std::move(digest),
                       std::move(dense)};
  });
}

VectorLayer read_layer_norm(const ModelFiles& files, const std::string& folder) {
  const LayerWeights weights(files, folder, "LayerNorm");
  const std::string settings = folder + "/config.json";
  return with_side_file(files, settings, [&](const Json& config) {
    refuse_unknown_keys(config, settings, {"dimension"});
    const Shape shape{config.at("dimension").get<std::int64_t>()};
    VectorNorm norm{weights.read("norm.weight", shape), weights.read("norm.bias", shape)};
    const std::size_t size = norm.gain.size();
    return VectorLayer{size, size, weights.digest("norm"), std::move(norm)};
  });
}

}  // namespace ortune
