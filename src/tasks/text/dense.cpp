#include "tasks/text/dense.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "base/hash.h"
#include "models/known_keys.h"
#include "models/safetensors.h"
#include "models/side_files.h"

namespace ortune {
namespace {

/// A vector as it is, and PyTorch's `[outputs, inputs]` as a row for each input.
std::vector<float> transposed(const Tensor& tensor, const Shape& expected) {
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

void add_product(std::span<const float> vector, std::span<const float> rows,
                 std::span<float> sums) {
  for (std::size_t i = 0; i < vector.size(); ++i) {
    const float* row = &rows[i * sums.size()];
    const float factor = vector[i];
    for (std::size_t k = 0; k < sums.size(); ++k) sums[k] += factor * row[k];
  }
}

}  // namespace

void require_pooled_input(const Json& config, const std::string& file) {
  for (const char* key : {"module_input_name", "module_output_name"}) {
    refuse_other_values(config, file, key, {"sentence_embedding"});
  }
}

Dense::Dense(const ModelFiles& files, const std::string& folder) {
  const std::string file = folder + "/model.safetensors";
  const auto content = files.read_checked(file);
  if (!content) {
    throw Error(ErrorCode::not_found, fmt::format("cannot make the embeddings of `{}`", files.name),
                fmt::format("they pass through a `Dense` module, and there is no `{}`", file),
                "copy that folder from the original model; saving it with sentence-transformers "
                "turns a .bin file into this one");
  }
  const auto read = [&](const char* name, const Shape& shape) {
    return transposed(
        read_safetensor(*content, name, fmt::format("`{}` of `{}`", file, files.name)), shape);
  };
  const std::string settings = folder + "/config.json";
  with_side_file(files, settings, [&](const Json& config) {
    refuse_unknown_keys(config, settings,
                        {"in_features", "out_features", "bias", "activation_function",
                         "use_residual", "module_input_name", "module_output_name"});
    require_pooled_input(config, settings);
    const std::string activation =
        optional_member<std::string>(config, "activation_function").value_or("Tanh");
    activation_ = Activation::named(activation, settings);
    const Shape shape{config.at("out_features").get<std::int64_t>(),
                      config.at("in_features").get<std::int64_t>()};
    weights_ = read("linear.weight", shape);
    bias_ = optional_member<bool>(config, "bias").value_or(true)
                ? read("linear.bias", {shape[0]})
                : std::vector<float>(static_cast<std::size_t>(shape[0]));
    adds_input_ = optional_member<bool>(config, "use_residual").value_or(false);
    if (adds_input_ && inputs() != outputs()) residual_ = read("residual.weight", shape);
    digest_ = Hasher().add(*content).add(activation + (adds_input_ ? "+residual" : "")).hex();
  });
}

std::vector<float> Dense::apply(std::span<const float> vector) const {
  std::vector<float> sums = bias_;
  add_product(vector, weights_, sums);
  std::ranges::transform(sums, sums.begin(), activation_.apply);
  if (!residual_.empty()) {
    add_product(vector, residual_, sums);
  } else if (adds_input_) {
    std::ranges::transform(sums, vector, sums.begin(), std::plus{});
  }
  return sums;
}

}  // namespace ortune
