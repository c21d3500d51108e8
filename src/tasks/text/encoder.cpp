#include "tasks/text/encoder.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <utility>

#include "base/named.h"
#include "base/panels.h"
#include "base/stage_timer.h"
#include "engine/signature.h"
#include "graph/kernels/kernels.h"
#include "ortune/error.h"
#include "ortune/plan.h"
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

bool pools_itself(const Buckets& engine) {
  return find_named(engine.model().info().outputs, kPooledOutput) != nullptr;
}

TextRow sample(const TextSpec& spec, std::string_view text) {
  return spec.scores ? spec.pair_row("a question", text) : spec.row(text, "", TextKind::plain);
}

constexpr std::string_view kShortSample = "a small test";
constexpr std::string_view kLongSample =
    "Then 2 longer lines: what's [next] to it, and why? Most of the short text's row is padding "
    "now, so that a model which sees the padding, or sees this row, gives itself away.";

}  // namespace

Encoder::Encoder(const TextSpec& spec, const Buckets& engine)
    : spec_(spec),
      engine_(engine),
      pooling_(pools_itself(engine) ? Pooling::graph : spec.pooling),
      output_(pools_itself(engine) ? kPooledOutput : spec.output()),
      width_(find_width()),
      dimensions_(find_dimensions()),
      normalizes_(spec.normalize || graph_normalizes()) {}

std::size_t Encoder::find_width() const {
  const auto& shape = require_output(engine_.model().info(), output_).shape;
  const std::int64_t declared = shape && !shape->empty() ? shape->back().size.value_or(0) : 0;
  if (declared > 0) return static_cast<std::size_t>(declared);
  const TextRow text = sample(spec_, "a");
  return static_cast<std::size_t>(run(std::array{&text}).shape().back());
}

std::size_t Encoder::whole_dimensions() const {
  return spec_.dense.empty() ? width_ : spec_.dense.back().outputs();
}

bool Encoder::graph_normalizes() const {
  constexpr double kSlack = 2e-3;  // Enough for half precision.
  if (spec_.scores || spec_.pooling != Pooling::graph) return false;
  return std::ranges::all_of(
      std::array<std::string_view, 2>{"a", kShortSample}, [&](std::string_view words) {
        const TextRow text = sample(spec_, words);
        return std::abs(length_of(run(std::array{&text}).rows(0, 1).data<float>()) - 1) < kSlack;
      });
}

std::size_t Encoder::find_dimensions() const {
  const std::string& name = engine_.model().name();
  if (spec_.scores && width_ != 1) {
    throw Error(ErrorCode::invalid_model,
                fmt::format("`{}` is not a cross-encoder for ranking", name),
                fmt::format("it gives {} scores for a pair", width_),
                "use a model with one label, or run this one with `ortune run`");
  }
  std::size_t size = width_;
  for (const Dense& layer : spec_.dense) {
    if (layer.inputs() != size) {
      throw Error(ErrorCode::invalid_model,
                  fmt::format("the `Dense` module of `{}` does not fit", name),
                  fmt::format("it takes {} numbers, and gets {}", layer.inputs(), size),
                  "use the side files of the model that was exported");
    }
    size = layer.outputs();
  }
  if (spec_.kept_dimensions > size && spec_.dimensions_asked) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("cannot keep {} dimensions", spec_.kept_dimensions),
                fmt::format("this model has {}", size), "pass `--dimensions` that many or fewer");
  }
  return spec_.kept_dimensions > 0 ? std::min(spec_.kept_dimensions, size) : size;
}

void Encoder::finish(const TextRow& text, std::span<const float> output,
                     std::span<float> vector) const {
  const std::size_t tokens = pooling_ == Pooling::graph ? 1 : text.ids.size();
  const std::span<const float> pooled =
      output.first(tokens * width_).subspan(std::min(text.unpooled, tokens) * width_);
  if (spec_.dense.empty() && dimensions_ == width_) {
    pool(pooling_, pooled, vector);
  } else {
    std::vector<float> whole(width_);
    pool(pooling_, pooled, whole);
    for (const Dense& layer : spec_.dense) whole = layer.apply(whole);
    std::copy_n(whole.begin(), vector.size(), vector.begin());
  }
  if (spec_.normalize || (normalizes_ && shortens())) normalize(vector);
}

Tensor Encoder::run(std::span<const TextRow* const> texts) const {
  std::size_t longest = 0;
  for (const TextRow* text : texts) longest = std::max(longest, text->ids.size());
  // Beyond the limit, a model may have no positions.
  const std::size_t bucket = bucket_for(engine_.settings().length_buckets, longest);
  const Tensors inputs = spec_.graph.feed(texts, spec_.tokenizer.padding_id(),
                                          std::cmp_greater(bucket, spec_.max_tokens) ? 0 : bucket);
  const Tensors outputs = engine_.run(inputs, {&output_, 1});
  const Shape shape = outputs.size() == 1 ? outputs[0].tensor.shape() : Shape();

  Shape expected = inputs[0].tensor.shape();
  if (pooling_ == Pooling::graph) expected.pop_back();
  if (shape.size() != expected.size() + 1 || shape.back() == 0 ||
      !std::equal(expected.begin(), expected.end(), shape.begin())) {
    throw Error(ErrorCode::invalid_model,
                fmt::format("the output `{}` does not hold vectors", output_),
                fmt::format("its shape is {} for ids of shape {}", to_string(shape),
                            to_string(inputs[0].tensor.shape())),
                "export the model for `feature-extraction`");
  }
  return as_float32(outputs[0].tensor);
}

void Encoder::encode(std::span<const TextRow> texts, const Batch& batch,
                     const Tensor& vectors) const {
  std::vector<const TextRow*> members(batch.size());
  std::ranges::transform(batch, members.begin(), [&](std::size_t i) { return &texts[i]; });
  const Tensor output = run(members);
  const StageTimer timer(engine_.context(), Step::postprocessing);
  const auto reject = [&](const char* cause) {
    return Error(ErrorCode::runtime,
                 fmt::format("`{}` gave no usable vector", engine_.model().name()), cause,
                 "try the model's FP32 graph, or export it again");
  };
  if (std::cmp_not_equal(output.shape().back(), width_)) {
    throw reject("its width is not the one that the graph declares");
  }

  const std::size_t stride = output.size() / static_cast<std::size_t>(output.shape()[0]);
  for (std::size_t row = 0; row < batch.size(); ++row) {
    const auto vector =
        vectors.mutable_data<float>().subspan(batch[row] * dimensions_, dimensions_);
    finish(*members[row], output.data<float>().subspan(row * stride, stride), vector);
    if (!std::ranges::all_of(vector, [](float value) { return std::isfinite(value); })) {
      throw reject("it holds NaN or Inf");
    }
  }
}

Tensor Encoder::allocate(std::size_t rows) const {
  return {DataType::float32,
          {static_cast<std::int64_t>(rows), static_cast<std::int64_t>(dimensions_)}};
}

bool Encoder::skips_padding() const {
  return engine_.model().info().operators.contains(std::string(kKernelDomain) + "::Pack");
}

bool Encoder::is_invariant() const {
  const std::array texts{sample(spec_, kShortSample), sample(spec_, kLongSample),
                         sample(spec_, kShortSample)};
  const Tensor alone = allocate(1);
  const Tensor together = allocate(texts.size());
  encode(texts, {0}, alone);
  encode(texts, {0, 1}, together);
  encode(texts, {1, 2}, together);
  // The distance that goes with the gate's cosine, so that a change of length counts too.
  const double length = length_of(alone.data<float>());
  const double limit = spec_.scores ? Gate().max_relative_error * std::hypot(length, 1)
                                    : std::sqrt(2 * (1 - Gate().min_invariance)) * length;
  return std::ranges::all_of(std::array<std::size_t, 2>{0, 2}, [&](std::size_t row) {
    std::vector<float> difference(dimensions_);
    std::ranges::transform(together.rows(row, 1).data<float>(), alone.data<float>(),
                           difference.begin(), std::minus{});
    return length_of(difference) <= limit;
  });
}

}  // namespace ortune
