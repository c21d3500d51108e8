#include "tasks/transcribe/frames/transducer_spec.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/named.h"
#include "base/strings.h"
#include "graph/graph.h"
#include "models/side_files.h"
#include "pipeline/rows.h"
#include "tasks/floats.h"

namespace ortune {
namespace {

/// 0 unless the graph fixes it.
std::int64_t size_along(const ValueInfo& value, std::size_t axis) {
  return value.shape && axis < value.shape->size() ? (*value.shape)[axis].size.value_or(0) : 0;
}

}  // namespace

void reject_module(const Model& module, const std::string& cause) {
  throw Error(
      ErrorCode::invalid_model,
      fmt::format("`{}` of `{}` is not part of a NeMo transducer", module.module(), module.name()),
      cause, "use the files that sherpa-onnx or onnx-asr takes for a NeMo model");
}

bool has_fixed_batch(const ValueInfo& state) { return size_along(state, 1) != 0; }

// Stock INT8 has one scale for a whole call. The other states get the batch of the first.
bool takes_rows(const GraphInfo& graph) {
  bool is_first_state = true;
  for (const ValueInfo& input : graph.inputs) {
    const bool is_state = input.name != kEncoded && input.name != kPredicted &&
                          input.name != kTargets && input.name != kTargetLength;
    if (is_state ? std::exchange(is_first_state, false) && has_fixed_batch(input)
                 : size_along(input, 0) != 0) {
      return false;
    }
  }
  return !scales_whole_batch(graph);
}

TransducerSpec TransducerSpec::read(const SpeechModules& modules) {
  const GraphInfo& decoder = modules.decoder.info();
  TransducerSpec spec{.states = names_of(decoder.inputs)};
  std::erase(spec.states, kTargetLength);
  const std::size_t known = std::erase(spec.states, kTargets) + std::erase(spec.states, kEncoded);
  if (known != (modules.joiner ? 1U : 2U) || spec.states.empty() ||
      decoder.outputs.size() <= spec.states.size()) {
    reject_module(modules.decoder,
                  fmt::format("its inputs are {}", quoted_list(names_of(decoder.inputs))));
  }
  if (const auto& joiner = modules.joiner;
      joiner && (joiner->info().outputs.empty() ||
                 !std::ranges::is_permutation(names_of(joiner->info().inputs),
                                              std::array{kEncoded, kPredicted}))) {
    reject_module(*joiner,
                  fmt::format("its inputs are {}", quoted_list(names_of(joiner->info().inputs))));
  }
  for (const ValueInfo& output : std::span(decoder.outputs).last(spec.states.size())) {
    spec.next_states.push_back(output.name);
  }
  const auto size_of = [&](std::size_t axis, const char* property) {
    std::int64_t size = size_along(*find_named(decoder.inputs, spec.states[0]), axis);
    const auto& properties = modules.encoder.info().metadata.properties;
    if (size == 0 && properties.contains(property)) {
      size = parse_integer<std::int64_t>(properties.at(property)).value_or(0);
    }
    if (size < 1 || size > 8192) {
      reject_module(modules.decoder, "the size of its state is not declared");
    }
    return size;
  };
  spec.layers = size_of(0, "pred_rnn_layers");
  spec.width = size_of(2, "pred_hidden");
  with_side_file(ModelAccess::files(modules.encoder), "config.json", [&](const Json& config) {
    const auto most = optional_member<std::int64_t>(config, "max_tokens_per_step").value_or(10);
    if (most < 1 || most > 100) reject_json("`max_tokens_per_step` must be from 1 to 100");
    spec.most_on_a_frame = static_cast<std::size_t>(most);
  });
  return spec;
}

Tensors TransducerSpec::sample(const Model& module, std::int64_t rows) const {
  Tensors inputs;
  for (const ValueInfo& input : module.info().inputs) {
    Tensor tensor(input.type, {layers, rows, width});
    if (input.name == kTargets) tensor = integers_for(input, Ints(rows, 1), {rows, 1});
    if (input.name == kTargetLength) tensor = integers_for(input, Ints(rows, 1), {rows});
    if (input.name == kEncoded || input.name == kPredicted) {
      tensor =
          Tensor(input.type, {rows, size_along(input, 1) > 0 ? size_along(input, 1) : width, 1});
    }
    inputs.push_back({input.name, tensor});
  }
  return inputs;
}

}  // namespace ortune
