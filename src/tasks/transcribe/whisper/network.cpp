#include "tasks/transcribe/whisper/network.h"

#include <algorithm>

#include "base/named.h"
#include "engine/rewritten.h"
#include "pipeline/rows.h"
#include "tasks/floats.h"
#include "tasks/transcribe/samples.h"
#include "tasks/transcribe/whisper/append_in_place.h"

namespace ortune {
namespace {

constexpr const char* kFeatures = "input_features";

/// The logits, as float32.
Tensor run_decoder(const Engine& engine, const DecoderGraph::Call& call) {
  engine.run_into(call.inputs, call.outputs);
  return converted(call.outputs.front().tensor, DataType::float32);
}

/// Stock INT8 has one scale for a whole call, so a clip's words would depend on its neighbours.
bool decodes_rows(const GraphInfo& decoder) {
  const ValueInfo* ids = find_named(decoder.inputs, "input_ids");
  return !scales_whole_batch(decoder) &&
         (ids == nullptr || !ids->shape || ids->shape->empty() || has_batch_axis(*ids));
}

}  // namespace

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

Network::Network(const Context& context, const SpeechSpec& spec, const SpeechModel& model,
                 const TranscribeOptions& own, const SessionOptions& session)
    : spec_(spec),
      stepper_(spec.modules.decoder_with_past ? *spec.modules.decoder_with_past
                                              : spec.modules.decoder),
      features_type_(
          require_floats(spec.modules.encoder, spec.modules.encoder.info().inputs, kFeatures).type),
      hidden_name_(require_floats(spec.modules.encoder, spec.modules.encoder.info().outputs,
                                  "last_hidden_state")
                       .name) {
  const auto load = [this](const RoleLoader& loader) { load_decoders(loader); };
  encoder_ = load_modules(context, model, session,
                          {{"decoder", stepper_, own.decoder_session, decodes_rows, load}});
}

void Network::load_decoders(const RoleLoader& loader) {
  const Context& context = loader.context;
  const Runtime& runtime = loader.runtime;
  const bool in_place = DecoderGraph(stepper_, spec_.shape).cache_type() == DataType::float32 &&
                        is_cpu_only(parse_providers(loader.providers)) &&
                        loader.settings.optimization >= Optimization::extended &&
                        loader.session.cache.value_or(true) && loader.session.ranges.empty();
  step_ = loader.load(stepper_, [&](const Model& graph) {
    if (!in_place) return graph;
    // Whether it can be done depends on the runtime.
    return derived(context, runtime, graph, "append in place on " + runtime.id(),
                   [&](Document& document) {
                     append_in_place(document, spec_.shape, decoder_sample(spec_, stepper_),
                                     evaluator_on(context, runtime));
                   });
  });
  RoleLoader unshaped = loader;
  unshaped.session = {.cache = loader.session.cache};
  first_ = spec_.modules.decoder_with_past ? unshaped.load(spec_.modules.decoder) : step_;
  first_graph_ = std::make_unique<DecoderGraph>(first_->model(), spec_.shape);
  step_graph_ = std::make_unique<DecoderGraph>(step_->model(), spec_.shape);
  context.log(LogLevel::debug, step_graph_->appends() ? "the decoder appends to its cache in place"
                                                      : "the decoder copies its cache of text");
}

Tensor Network::encode(const Tensor& features) const {
  const Tensors inputs{{kFeatures, converted(features, features_type_)}};
  return encoder_.engine->run(inputs, {&hidden_name_, 1}).at(0).tensor;
}

DecoderCache Network::make_cache(std::size_t rows) const {
  return {spec_.shape, first_graph_->cache_type(), rows};
}

Tensor Network::start(DecoderCache& cache, std::size_t row, std::span<const Token> prompt,
                      const Tensor& hidden) const {
  cache.length = prompt.size();
  Tensor logits = run_decoder(*first_, first_graph_->start(cache, row, prompt, hidden));
  for (std::size_t entry = 0; step_graph_->appends() && entry < cache.entries(); ++entry) {
    copy_positions(cache.text(entry, row, 1, cache.length, cache.side), text_row(cache, entry, row),
                   cache.length);
  }
  return logits;
}

Tensor Network::step(DecoderCache& cache, std::span<const Token> tokens) const {
  Tensor logits = run_decoder(*step_, step_graph_->step(cache, tokens));
  ++cache.length;
  if (!step_graph_->appends()) cache.side = !cache.side;
  return logits;
}

Tensor Network::text_row(const DecoderCache& cache, std::size_t entry, std::size_t row) const {
  return step_graph_->appends() ? cache.text(entry, row, 1, spec_.shape.text_positions, !cache.side)
                                : cache.text(entry, row, 1, cache.length, cache.side);
}

void Network::move_row(const DecoderCache& cache, std::size_t from, std::size_t to) const {
  for (std::size_t entry = 0; entry < cache.entries(); ++entry) {
    copy_positions(cache.audio(entry, from, 1), cache.audio(entry, to, 1),
                   spec_.shape.audio_positions);
    copy_positions(text_row(cache, entry, from), text_row(cache, entry, to), cache.length);
  }
}

}  // namespace ortune
