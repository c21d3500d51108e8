#include "tasks/transcribe/network.h"

#include <algorithm>

#include "engine/provider_source.h"
#include "engine/rewritten.h"
#include "pipeline/rows.h"
#include "plan/overrides.h"
#include "plan/recipe.h"
#include "tasks/floats.h"
#include "tasks/loading.h"
#include "tasks/transcribe/append_in_place.h"
#include "tasks/transcribe/samples.h"
#include "tasks/transcribe/task.h"

namespace ortune {
namespace {

constexpr const char* kFeatures = "input_features";

/// `finish` may change the graph once more after the rewrites.
std::unique_ptr<Engine> load_module(const Context& context, const Runtime& runtime,
                                    const Model& module, const std::vector<Rewrite>& rewrites,
                                    const Settings& settings,
                                    const std::vector<std::string>& providers,
                                    const SessionOptions& session,
                                    const std::function<Model(const Model&)>& finish = {}) {
  const Model fixed = with_fixed_dimensions(module, session.ranges);
  const EngineOptions options{.settings = settings,
                              .providers = parse_providers(providers),
                              .ranges = Ranges::resolve(fixed.info(), session.ranges),
                              .cache = session.cache.value_or(true),
                              .shared_pool = true};
  const Model graph = rewritten(context, runtime, fixed, rewrites, options.cache);
  return std::make_unique<Engine>(context, runtime, finish ? finish(graph) : graph, options);
}

/// Stock INT8 has one scale for a whole call, so a clip's words would depend on its neighbours.
bool may_batch(const Model& decoder) {
  const auto has_fixed_rows = [](const ValueInfo& input) {
    return input.name == "input_ids" && input.shape && !input.shape->empty() &&
           input.shape->front().size;
  };
  return !scales_whole_batch(decoder.info()) &&
         std::ranges::none_of(decoder.info().inputs, has_fixed_rows);
}

void adjust(Configuration& configuration, const SpeechSpec& spec, const Model& stepper,
            const SessionOptions& session) {
  Settings& settings = configuration.settings;
  if (!session.overrides.streams) {
    const bool expects_many = configuration.plan || session.goal;
    settings.streams = std::min(settings.streams,
                                spec.options.clips.value_or(expects_many ? settings.streams : 1));
  }
  if (!may_batch(stepper)) settings.batch = 1;
}

/// A decoder on another provider than the encoder's needs a runtime that has it.
SessionOptions with_runtime(const Context& context, const SpeechSpec& spec,
                            SessionOptions session) {
  const auto& own = spec.options.decoder_session;
  if (!session.runtime.empty() || !own || is_auto(own->providers)) return session;
  Providers all = parse_providers(own->providers);
  if (is_cpu_only(all)) return session;
  if (!is_auto(session.providers)) {
    std::ranges::copy(parse_providers(session.providers), std::back_inserter(all));
  }
  session.runtime = runtime_for(context, all);
  return session;
}

/// The decoder's providers, if the caller names none for it.
std::vector<std::string> providers_of_decoder(const Configuration& configuration,
                                              const SessionOptions& options) {
  if (!configuration.plan) {
    // The first-use check of `auto` has seen only the encoder.
    return is_auto(options.providers) ? std::vector<std::string>{"cpu"} : configuration.providers;
  }
  const ModuleProviders& planned = configuration.plan->module_providers;
  const auto own = planned.find("decoder");
  return own == planned.end() ? configuration.providers : texts_of(parse_providers(own->second));
}

/// The logits, as float32.
Tensor run_decoder(const Engine& engine, const DecoderGraph::Call& call) {
  engine.run_into(call.inputs, call.outputs);
  return converted(call.outputs.front().tensor, DataType::float32);
}

}  // namespace

Network::Network(const Context& context, const SpeechSpec& spec, const SessionOptions& session)
    : spec_(spec),
      stepper_(spec.modules.decoder_with_past ? *spec.modules.decoder_with_past
                                              : spec.modules.decoder),
      features_type_(
          require_floats(spec.modules.encoder, spec.modules.encoder.info().inputs, kFeatures).type),
      hidden_name_(require_floats(spec.modules.encoder, spec.modules.encoder.info().outputs,
                                  "last_hidden_state")
                       .name) {
  const SessionOptions options = with_runtime(context, spec, session);
  const auto& own = spec.options.decoder_session;
  const bool apart = own && !is_auto(own->providers);
  const auto attempt = [&](Configured configured) {
    encoder_.reset();
    configuration_ = std::move(configured.configuration);
    adjust(configuration_, spec, stepper_, options);
    encoder_ = load_module(context, configured.runtime, spec.modules.encoder,
                           of_module(configuration_.recipe.rewrites, "encoder"),
                           configuration_.settings, configuration_.providers, options);
    configuration_.settings.optimization = encoder_->optimization();
    if (apart) {
      // Its failure is no reason for the encoder to fall back.
      SessionOptions decoder = *own;
      decoder.runtime = options.runtime.empty() ? configuration_.runtime : options.runtime;
      load_decoders_apart(context, decoder);
      return;
    }
    // If a plan's provider fails here, fallback leaves that provider out, and so the plan too.
    load_decoders(context, configured.runtime, configuration_.settings,
                  providers_of_decoder(configuration_, options),
                  own.value_or(SessionOptions{.cache = options.cache}));
  };
  with_fallback(context, spec.modules.encoder, speech_use(spec), options, attempt);
}

void Network::load_decoders_apart(const Context& context, const SessionOptions& session) try {
  const SessionOptions target{.runtime = session.runtime,
                              .providers = session.providers,
                              .fallback = session.fallback,
                              .use_saved_plan = false};
  with_fallback(context, stepper_, speech_use(spec_), target, [&](const Configured& configured) {
    const Configuration& chosen = configured.configuration;
    load_decoders(context, configured.runtime, configuration_.settings, chosen.providers, session);
    std::ranges::copy(chosen.passed_over, std::back_inserter(configuration_.passed_over));
  });
} catch (const ProviderError& error) {
  throw Error(error.code(), error.message(), error.cause(), error.hint());
}

void Network::load_decoders(const Context& context, const Runtime& runtime,
                            const Settings& settings, const std::vector<std::string>& providers,
                            const SessionOptions& session) {
  const Overrides& own = session.overrides;
  const Settings wanted = overridden(
      settings,
      {.optimization = own.optimization, .arena = own.arena, .memory_pattern = own.memory_pattern});
  const std::vector<Rewrite> rewrites = of_module(configuration_.recipe.rewrites, "decoder");
  const SpeechModules& modules = spec_.modules;
  const bool in_place = DecoderGraph(stepper_, spec_.shape).cache_type() == DataType::float32 &&
                        is_cpu_only(parse_providers(providers)) &&
                        wanted.optimization >= Optimization::extended &&
                        session.cache.value_or(true) && session.ranges.empty();
  const auto finish = [&](const Model& graph) {
    if (!in_place) return graph;
    // Whether it can be done depends on the runtime.
    return derived(context, runtime, graph, "append in place on " + runtime.id(),
                   [&](Document& document) {
                     append_in_place(document, spec_.shape, sample_inputs(spec_, stepper_),
                                     evaluator_on(context, runtime));
                   });
  };
  step_ = load_module(context, runtime, stepper_, rewrites, wanted, providers, session, finish);
  first_ = modules.decoder_with_past ? load_module(context, runtime, modules.decoder, rewrites,
                                                   wanted, providers, {.cache = session.cache})
                                     : step_;
  decoder_providers_ = providers;
  first_graph_ = std::make_unique<DecoderGraph>(first_->model(), spec_.shape);
  step_graph_ = std::make_unique<DecoderGraph>(step_->model(), spec_.shape);
  context.log(LogLevel::debug, step_graph_->appends() ? "the decoder appends to its cache in place"
                                                      : "the decoder copies its cache of text");
}

Tensor Network::encode(const Tensor& features) const {
  const Tensors inputs{{kFeatures, converted(features, features_type_)}};
  return encoder_->run(inputs, {&hidden_name_, 1}).at(0).tensor;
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
