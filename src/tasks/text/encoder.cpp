#include "tasks/text/encoder.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "ortune/error.h"
#include "ortune/plan.h"
#include "session/signature.h"
#include "tasks/tensors/distance.h"
#include "tasks/text/pooling.h"

namespace ortune {
namespace {

Tensor as_float32(const Tensor& tensor) {
  if (tensor.type() == DataType::float32) return tensor;
  Tensor converted(DataType::float32, tensor.shape());
  std::ranges::transform(tensor.to_doubles(), converted.mutable_data<float>().begin(),
                         [](double value) { return static_cast<float>(value); });
  return converted;
}

TokenIds sample(const EmbedSpec& spec, std::string_view text) {
  return spec.tokenizer.encode(text, static_cast<std::size_t>(spec.max_tokens)).ids;
}

}  // namespace

Encoder::Encoder(const EmbedSpec& spec, const Engine& engine)
    : spec_(spec), engine_(engine), dimensions_(find_dimensions()) {}

std::size_t Encoder::find_dimensions() const {
  const auto& shape = require_output(engine_.model().info(), spec_.output()).shape;
  const std::int64_t declared = shape && !shape->empty() ? shape->back().size.value_or(0) : 0;
  if (declared > 0) return static_cast<std::size_t>(declared);
  const TokenIds ids = sample(spec_, "a");
  return static_cast<std::size_t>(run(std::array{&ids}).shape().back());
}

Tensor Encoder::run(std::span<const TokenIds* const> texts) const {
  const Tensors inputs = spec_.graph.feed(texts, spec_.tokenizer.padding_id());
  const Tensors outputs = engine_.run(inputs, {&spec_.output(), 1});
  const Shape shape = outputs.size() == 1 ? outputs[0].tensor.shape() : Shape();

  Shape expected = inputs[0].tensor.shape();
  if (spec_.pooling == Pooling::graph) expected.pop_back();
  if (shape.size() != expected.size() + 1 || shape.back() == 0 ||
      !std::equal(expected.begin(), expected.end(), shape.begin())) {
    throw Error(ErrorCode::invalid_model,
                fmt::format("the output `{}` does not hold vectors", spec_.output()),
                fmt::format("its shape is {} for ids of shape {}", to_string(shape),
                            to_string(inputs[0].tensor.shape())),
                "export the model for `feature-extraction`");
  }
  return as_float32(outputs[0].tensor);
}

void Encoder::encode(std::span<const TokenIds> texts, const Batch& batch,
                     const Tensor& vectors) const {
  std::vector<const TokenIds*> members(batch.size());
  std::ranges::transform(batch, members.begin(), [&](std::size_t i) { return &texts[i]; });
  const Tensor output = run(members);
  const auto reject = [&](const char* cause) {
    return Error(ErrorCode::runtime,
                 fmt::format("`{}` gave no usable vector", engine_.model().name()), cause,
                 "try the model's FP32 graph, or export it again");
  };
  if (std::cmp_not_equal(output.shape().back(), dimensions_)) {
    throw reject("its width is not the one that the graph declares");
  }

  const std::size_t stride = output.size() / static_cast<std::size_t>(output.shape()[0]);
  for (std::size_t row = 0; row < batch.size(); ++row) {
    const std::size_t tokens = spec_.pooling == Pooling::graph ? 1 : members[row]->size();
    const auto vector =
        vectors.mutable_data<float>().subspan(batch[row] * dimensions_, dimensions_);
    pool(spec_.pooling, output.data<float>().subspan(row * stride, tokens * dimensions_), vector);
    if (spec_.normalize) normalize(vector);
    if (!std::ranges::all_of(vector, [](float value) { return std::isfinite(value); })) {
      throw reject("it holds NaN or Inf");
    }
  }
}

Tensor Encoder::allocate(std::size_t rows) const {
  return {DataType::float32,
          {static_cast<std::int64_t>(rows), static_cast<std::int64_t>(dimensions_)}};
}

bool Encoder::is_invariant() const {
  const std::array texts{sample(spec_, "a small test"),
                         sample(spec_, "Then 2 longer lines: what's [next] to it, and why?")};
  const Tensor alone = allocate(1);
  const Tensor together = allocate(2);
  encode(texts, {0}, alone);
  encode(texts, {0, 1}, together);
  return distance(alone, together.rows(0, 1)).cosine >= Gate().min_invariance;
}

}  // namespace ortune
