#include "tasks/text/encoder.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <utility>

#include "base/named.h"
#include "base/stage_timer.h"
#include "engine/signature.h"
#include "graph/head.h"
#include "graph/kernels/kernels.h"
#include "ortune/error.h"
#include "ortune/plan.h"
#include "tasks/floats.h"
#include "tasks/text/pooling.h"

namespace ortune {
namespace {

/// The output of fused kernels or a head that pools in the task's place; null if there is none.
const char* added_pooling(const TextSpec& spec, const Buckets& engine) {
  const std::vector<ValueInfo>& outputs = engine.model().info().outputs;
  if (find_named(outputs, spec.output()) != nullptr) return nullptr;
  return find_named(outputs, kPooledOutput) != nullptr ? kPooledOutput : Head::kPooledOutput;
}

EncodedText sample(const TextSpec& spec, std::string_view text) {
  if (spec.graph.kind.pairs) return spec.encode(text, "a question", spec.call);
  return spec.encode(text, std::nullopt, {});
}

constexpr std::string_view kShortSample = "a small test";
constexpr std::string_view kLongSample =
    "Then 2 longer lines: what's [next] to it, and why? Most of the short text's row is padding "
    "now, so that a model which sees the padding, or sees this row, gives itself away.";

}  // namespace

Encoder::Encoder(const TextSpec& spec, const Buckets& engine)
    : spec_(spec),
      engine_(engine),
      pooling_(added_pooling(spec, engine) != nullptr || spec.pools_in_graph() ? Pooling::graph
                                                                               : spec.pooling),
      output_(added_pooling(spec, engine) != nullptr ? added_pooling(spec, engine) : spec.output()),
      width_(find_width()),
      dimensions_(find_dimensions()),
      normalizes_(spec.normalize || graph_normalizes()) {}

std::size_t Encoder::find_width() const {
  const auto& shape = require_output(engine_.model().info(), output_).shape;
  const std::int64_t declared = shape && !shape->empty() ? shape->back().size.value_or(0) : 0;
  if (declared > 0) return static_cast<std::size_t>(declared);
  const EncodedText text = sample(spec_, "a");
  return static_cast<std::size_t>(run(std::array{&text}).shape().back());
}

std::size_t Encoder::whole_dimensions() const {
  return spec_.layers.empty() ? width_ : spec_.layers.back().outputs;
}

bool Encoder::graph_normalizes() const {
  constexpr double kSlack = 2e-3;  // Enough for half precision.
  if (spec_.graph.kind.scores() || spec_.pooling != Pooling::graph) return false;
  return std::ranges::all_of(
      std::array<std::string_view, 2>{"a", kShortSample}, [&](std::string_view words) {
        const EncodedText text = sample(spec_, words);
        return std::abs(length_of(run(std::array{&text}).rows(0, 1).data<float>()) - 1) < kSlack;
      });
}

std::size_t Encoder::find_dimensions() const {
  const std::string& name = engine_.model().name();
  std::size_t size = width_;
  for (const VectorLayer& layer : spec_.layers) {
    if (layer.inputs != size) {
      throw Error(ErrorCode::invalid_model,
                  fmt::format("the `Dense` module of `{}` does not fit", name),
                  fmt::format("it takes {} numbers, and gets {}", layer.inputs, size),
                  "use the side files of the model that was exported");
    }
    size = layer.outputs;
  }
  if (spec_.kept_dimensions > size && spec_.dimensions_asked) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("cannot keep {} dimensions", spec_.kept_dimensions),
                fmt::format("this model has {}", size), "pass `--dimensions` that many or fewer");
  }
  return spec_.kept_dimensions > 0 ? std::min(spec_.kept_dimensions, size) : size;
}

void Encoder::append_vector(std::span<const float> states, bool unscaled,
                            std::vector<float>& vectors) const {
  std::vector<float> projected;
  for (const VectorLayer& layer : spec_.layers) states = projected = layer.apply(states);
  vectors.insert(vectors.end(), states.begin(),
                 states.begin() + static_cast<std::ptrdiff_t>(dimensions_));
  if (!unscaled && (spec_.normalize || (normalizes_ && shortens()))) {
    normalize(std::span(vectors).last(dimensions_));
  }
}

std::vector<float> Encoder::finish(const EncodedText& text, std::span<const float> output) const {
  const std::size_t tokens = pooling_ == Pooling::graph ? 1 : text.ids.size();
  std::vector<float> vectors;
  if (pooling_ == Pooling::tokens) {
    vectors.reserve(tokens * dimensions_);
    for (std::size_t i = 0; i < tokens; ++i) {
      if (std::ranges::binary_search(text.skipped, text.ids[i])) continue;
      append_vector(output.subspan(i * width_, width_), text.unscaled, vectors);
    }
    return vectors;
  }
  std::vector<float> pooled(width_);
  pool(pooling_, output.first(tokens * width_).subspan(std::min(text.unpooled, tokens) * width_),
       pooled);
  append_vector(pooled, text.unscaled, vectors);
  return vectors;
}

Tensor Encoder::run(std::span<const EncodedText* const> texts) const {
  std::size_t longest = 0;
  for (const EncodedText* text : texts) longest = std::max(longest, text->ids.size());
  // Beyond the limit, a model may have no positions.
  std::size_t bucket = bucket_for(engine_.settings().length_buckets, longest);
  // A GPU's fused attention needs aligned rows of a bias, and prepares itself for each new length.
  // Texts that share a batch are known not to see padding.
  constexpr std::size_t kAlignment = 8;
  if (bucket == 0 && texts.size() > 1 && engine_.is_on_device()) {
    bucket = (longest + kAlignment - 1) / kAlignment * kAlignment;
  }
  const Tensors inputs = spec_.graph.feed(texts, spec_.padding_id,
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
                "`ortune run` gives any model's own outputs, for texts too");
  }
  return converted(outputs[0].tensor, DataType::float32);
}

std::vector<std::vector<float>> Encoder::encode(std::span<const EncodedText* const> texts) const {
  const Tensor output = run(texts);
  const StageTimer timer(engine_.context(), Step::postprocessing);
  if (std::cmp_not_equal(output.shape().back(), width_)) {
    throw Error(ErrorCode::runtime,
                fmt::format("`{}` gave no usable vector", engine_.model().name()),
                "its width is not the one that the graph declares", "export it again");
  }
  const std::size_t stride = output.size() / static_cast<std::size_t>(output.shape()[0]);
  std::vector<std::vector<float>> vectors(texts.size());
  for (std::size_t row = 0; row < texts.size(); ++row) {
    vectors[row] = finish(*texts[row], output.data<float>().subspan(row * stride, stride));
  }
  return vectors;
}

bool Encoder::skips_padding() const { return ortune::skips_padding(engine_.model().info()); }

bool Encoder::is_invariant() const {
  const EncodedText shorter = sample(spec_, kShortSample);
  const EncodedText longer = sample(spec_, kLongSample);
  const std::vector<float> alone = encode(std::array{&shorter})[0];
  // The distance that goes with the gate's cosine, so that a change of length counts too.
  const double length = length_of(alone);
  const double limit = spec_.graph.kind.scores()
                           ? Gate().max_relative_error * std::hypot(length, 1)
                           : std::sqrt(2 * (1 - Gate().min_invariance)) * length;
  const auto is_near = [&](std::vector<float> vector) {
    std::ranges::transform(vector, alone, vector.begin(), std::minus{});
    return length_of(vector) <= limit;
  };
  return is_near(encode(std::array{&shorter, &longer})[0]) &&
         is_near(encode(std::array{&longer, &shorter})[1]);
}

}  // namespace ortune
