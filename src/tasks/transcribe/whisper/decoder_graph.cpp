#include "tasks/transcribe/whisper/decoder_graph.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/named.h"
#include "graph/graph.h"
#include "tasks/floats.h"
#include "tasks/transcribe/samples.h"
#include "tasks/transcribe/whisper/device_graphs.h"
#include "tasks/transcribe/whisper/step_attention.h"

namespace ortune {
namespace {

[[noreturn]] void reject(const Model& module, std::string cause) {
  throw Error(ErrorCode::unsupported,
              fmt::format("cannot transcribe with `{}` of `{}`", module.module(), module.name()),
              std::move(cause), "export the model with `ortune convert MODEL -o DIR`");
}

Tensor integers(DataType type, std::size_t rows, std::span<const Token> values) {
  Tensor tensor(type,
                {static_cast<std::int64_t>(rows), static_cast<std::int64_t>(values.size() / rows)});
  if (type == DataType::int32) {
    std::ranges::copy(values, tensor.mutable_data<std::int32_t>().begin());
  } else {
    std::ranges::copy(values, tensor.mutable_data<std::int64_t>().begin());
  }
  return tensor;
}

/// `cache_position` has no axis for the rows, and `position_ids` has one.
Tensor positions(const ValueInfo& input, std::size_t rows, std::size_t first, std::size_t count) {
  const bool shared = input.name == "cache_position";
  Tensor tensor(DataType::int64,
                shared ? Shape{static_cast<std::int64_t>(count)}
                       : Shape{static_cast<std::int64_t>(rows), static_cast<std::int64_t>(count)});
  for (std::size_t at = 0; std::int64_t& value : tensor.mutable_data<std::int64_t>()) {
    value = static_cast<std::int64_t>(first + (at++ % count));
  }
  return tensor;
}

Tensor flag(bool value) {
  Tensor tensor(DataType::boolean, {1});
  tensor.mutable_bytes()[0] = static_cast<std::byte>(value);
  return tensor;
}

/// For an input that only the other branch of a merged decoder reads.
Tensor placeholder(const ValueInfo& input, Shape shape) {
  if (input.shape && input.shape->size() == shape.size()) {
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      shape[axis] = (*input.shape)[axis].size.value_or(shape[axis]);
    }
  }
  return {input.type, std::move(shape)};
}

}  // namespace

const ValueInfo& require_floats(const Model& module, const std::vector<ValueInfo>& values,
                                std::string_view name) {
  const ValueInfo* value = find_named(values, name);
  if (value == nullptr) reject(module, fmt::format("it has no `{}`", name));
  if (value->type != DataType::float32 && value->type != DataType::float16) {
    reject(module, fmt::format("its `{}` is {}", name, describe(*value)));
  }
  return *value;
}

DecoderGraph::Input DecoderGraph::input_for(const Model& model, const ValueInfo& declared,
                                            std::size_t entries) {
  const std::string& name = declared.name;
  if (name == "input_ids") return {declared, Role::ids};
  if (name == "use_cache_branch") return {declared, Role::branch};
  if (name == "cache_position" || name == "position_ids") return {declared, Role::positions};
  if (name == kPastLength) return {declared, Role::past_length};
  if (name == kPastShape) return {declared, Role::past_shape};
  if (name == "encoder_hidden_states") {
    return {require_floats(model, model.info().inputs, name), Role::hidden};
  }
  for (std::size_t entry = 0; entry < entries; ++entry) {
    for (const bool audio : {false, true}) {
      if (name == "past_key_values." + DecoderCache::name_of(entry, audio)) {
        return {declared, audio ? Role::audio_past : Role::text_past, entry};
      }
    }
  }
  reject(model, fmt::format("its input `{}` is not one of Whisper's", name));
}

DecoderGraph::DecoderGraph(const Model& model, const DecoderShape& shape)
    : shape_(shape),
      logits_type_(require_floats(model, model.info().outputs, "logits").type),
      appends_(find_named(model.info().inputs, kPastLength) != nullptr) {
  const std::size_t entries = 2 * shape.layers;
  for (const ValueInfo& input : model.info().inputs) {
    if (input.optional || input.name == kLogitPositions) continue;
    inputs_.push_back(input_for(model, input, entries));
  }
  for (std::size_t entry = 0; entry < entries; ++entry) {
    text_outputs_.push_back("present." + DecoderCache::name_of(entry, false));
    audio_outputs_.push_back("present." + DecoderCache::name_of(entry, true));
    cache_type_ = require_floats(model, model.info().outputs, text_outputs_.back()).type;
  }
}

Tensor DecoderGraph::control(const Input& input, std::size_t rows, std::span<const Token> tokens,
                             std::size_t length) const {
  const std::initializer_list<std::size_t> sizes{rows, shape_.heads, length, shape_.head_size};
  const Shape past(sizes.begin(), sizes.end());
  switch (input.role) {
    case Role::ids: return integers(input.declared.type, rows, tokens);
    case Role::branch: return flag(length > 0);
    case Role::positions: return positions(input.declared, rows, length, tokens.size() / rows);
    case Role::past_length: return tensor_of(std::vector{static_cast<std::int32_t>(length)});
    case Role::past_shape: return tensor_of(past);
    case Role::hidden: return placeholder(input.declared, {past[0], 1, past[1] * past[3]});
    case Role::text_past:
    case Role::audio_past: break;
  }
  return placeholder(input.declared, past);
}

DecoderGraph::Call DecoderGraph::start(const DecoderCache& cache, std::size_t row,
                                       std::span<const Token> prompt, const Tensor& hidden) const {
  const auto value_of = [&](const Input& input) {
    return input.role == Role::hidden ? converted(hidden, input.declared.type)
                                      : control(input, 1, prompt, 0);
  };
  Call call{.outputs = {{"logits", cache.logits(logits_type_, 1, prompt.size())}}};
  for (const Input& input : inputs_) call.inputs.push_back({input.declared.name, value_of(input)});
  for (std::size_t entry = 0; entry < cache.entries(); ++entry) {
    call.outputs.push_back(
        {text_outputs_[entry], cache.text(entry, row, 1, prompt.size(), cache.side)});
    call.outputs.push_back({audio_outputs_[entry], cache.audio(entry, row, 1)});
  }
  return call;
}

DecoderGraph::Call DecoderGraph::step(const DecoderCache& cache,
                                      std::span<const Token> tokens) const {
  const std::size_t rows = tokens.size();
  const auto text = [&](std::size_t entry, bool present) {
    if (appends_) return cache.text(entry, 0, rows, shape_.text_positions, !cache.side);
    return cache.text(entry, 0, rows, cache.length + (present ? 1 : 0), cache.side != present);
  };
  const auto value_of = [&](const Input& input) {
    if (input.role == Role::text_past) return text(input.entry, false);
    if (input.role == Role::audio_past) return cache.audio(input.entry, 0, rows);
    return control(input, rows, tokens, cache.length);
  };
  Call call{.outputs = {{"logits", cache.logits(logits_type_, rows, 1)}}};
  for (const Input& input : inputs_) call.inputs.push_back({input.declared.name, value_of(input)});
  for (std::size_t entry = 0; entry < cache.entries(); ++entry) {
    call.outputs.push_back({text_outputs_[entry], text(entry, true)});
  }
  return call;
}

Tensors DecoderGraph::controls(std::size_t rows, std::span<const Token> tokens,
                               std::size_t length) const {
  Tensors tensors;
  for (const Input& input : inputs_) {
    const bool is_past = input.role == Role::text_past || input.role == Role::audio_past;
    if (length == 0 ? input.role == Role::hidden : is_past) continue;
    tensors.push_back({input.declared.name, control(input, rows, tokens, length)});
  }
  return tensors;
}

const Model& stepping_decoder(const SpeechSpec& spec) {
  return spec.modules.decoder_with_past ? *spec.modules.decoder_with_past : spec.modules.decoder;
}

Tensors decoder_sample(const SpeechSpec& spec, const Model& module) {
  const DecoderShape& shape = spec.shape;
  const DecoderGraph graph(module, shape);
  DecoderCache cache(shape, graph.cache_type(), 1);
  if (find_named(module.info().inputs, "past_key_values.0.decoder.key") == nullptr) {
    const Shape hidden{1, static_cast<std::int64_t>(shape.audio_positions),
                       static_cast<std::int64_t>(shape.heads * shape.head_size)};
    const Prompt prompt{.language = spec.tokens.start + 1, .task = spec.tokens.task};
    return graph.start(cache, 0, spec.tokens_of(prompt), noise_tensor(1, DataType::float32, hidden))
        .inputs;
  }
  cache.length = std::min(kGeneratedTokens, shape.text_positions / 2);
  Tensors inputs = graph.step(cache, std::vector{spec.tokens.end / 2}).inputs;
  for (unsigned seed = 1; auto& [name, tensor] : inputs) {
    if (name.starts_with("past_key_values.")) {
      tensor = noise_tensor(seed++, tensor.type(), tensor.shape());
    }
  }
  return inputs;
}

}  // namespace ortune
