#include "tasks/loading.h"

#include <fmt/format.h>

#include <algorithm>
#include <future>

#include "base/hash.h"
#include "engine/rewritten.h"
#include "graph/rewrites.h"
#include "graph/rows/proof.h"
#include "models/bundle_format.h"
#include "pipeline/generate.h"
#include "pipeline/rows.h"
#include "plan/recipe.h"
#include "store/verdicts.h"

namespace ortune {
namespace {

/// Runs the largest shapes to allocate memory, and then the usual ones to prepare their kernels.
void warm_up(const Buckets& engine, const Ranges& ranges) {
  if (!ranges.open.empty()) return;
  try {
    std::ignore = engine.run(generate_inputs(engine.model().info(), ranges.max, 1), {});
    if (ranges.opt != ranges.max) {
      std::ignore = engine.run(generate_inputs(engine.model().info(), ranges.opt, 1), {});
    }
  } catch (const Error& error) {
    engine.context().log(LogLevel::warning,
                         fmt::format("the warm-up on generated inputs failed: {}", error.cause()));
  }
}

bool has_row_inputs(const Model& model) {
  return std::ranges::any_of(model.info().inputs, has_batch_axis);
}

/// Why the graph does not prove that its rows are independent; empty if it does. The store keeps
/// the verdict.
std::string row_proof_verdict(const Context& context, const Runtime& runtime, const Model& model) {
  const GraphInfo& graph = model.info();
  Hasher key;
  key.add("row proof").add(std::to_string(kRowProofVersion)).add(std::to_string(kRewritesVersion));
  key.add(model.digest());
  for (const ValueInfo& input : graph.inputs) key.add(describe(input));
  for (const ValueInfo& output : graph.outputs) key.add(output.name);
  return kept_verdict(context, key.hex(), [&] {
    return why_rows_may_mix(document_of(context, runtime, model, {{"fold"}}), graph.inputs);
  });
}

/// Makes Loaded::independent. The proof runs once, when it is first needed.
std::function<bool()> independence_of(const Context& context, const Model& model,
                                      const Configured& configured) {
  if (!has_row_inputs(model)) return [] { return false; };
  // A plan may run another of the model's files, of which the caller has declared nothing.
  const auto& rewrites = configured.configuration.recipe.rewrites;
  const bool is_variant = !rewrites.empty() && rewrites[0].name == kVariant;
  const Model run = is_variant ? variant_named(context, model, rewrites[0]) : model;
  if (configured.configuration.settings.assume_independent_rows &&
      !(is_variant && scales_whole_batch(run.info()))) {
    return [] { return true; };
  }
  const auto prove = [context, runtime = configured.runtime, run] {
    const std::string obstacle = row_proof_verdict(context, runtime, run);
    if (!obstacle.empty()) {
      context.log(LogLevel::warning,
                  fmt::format("rows are not cut, merged or padded, since {}; if they are "
                              "independent, pass `--assume-independent-rows`",
                              obstacle));
    }
    return obstacle.empty();
  };
  return [verdict = std::async(std::launch::deferred, prove).share()] { return verdict.get(); };
}

/// Turns off the settings that cut or pad calls, unless the rows are independent.
void settle_rows(const GraphUse& task, Batching batching, const std::function<bool()>& independent,
                 Settings& settings) {
  if (!settings.length_buckets.empty() && task.promises.mask.empty()) {
    throw Error(ErrorCode::invalid_argument, "this model's inputs cannot be padded in length",
                "that takes a text task, and an `attention_mask`", "leave out `--length-buckets`");
  }
  const bool cuts = batching == Batching::rows && settings.batch > 0;
  const bool pads = !settings.buckets.empty() || !settings.length_buckets.empty();
  if ((!cuts && !pads) || independent()) return;
  if (cuts) settings.batch = 0;
  settings.buckets.clear();
  settings.length_buckets.clear();
}

/// Items run one at a time, unless batching cannot change their results.
void settle_items(const Model& model, const std::function<bool()>& independent,
                  Settings& settings) {
  if (settings.batch <= 1) return;
  if (has_row_inputs(model)) {
    if (!independent()) settings.batch = 1;
  } else if (scales_whole_batch(model.info())) {
    throw Error(ErrorCode::unsupported, "the inputs of a batch would change each other's results",
                "the batch size is fixed, and dynamic quantisation takes one scale from all of it",
                "use a batch of 1, or the FP32 model");
  }
}

Buckets::CountRows row_counter(const Model& graph, Batching batching,
                               const std::function<bool()>& independent) {
  return [=](Tensors inputs) -> std::size_t {
    if (batching == Batching::rows) return independent() ? batch_rows(graph.info(), inputs) : 0;
    // Texts and pictures share a batch only if they are independent. Their KV cache is empty.
    std::erase_if(inputs, [](const NamedTensor& each) { return each.tensor.size() == 0; });
    return batch_rows(graph.info(), inputs);
  };
}

Loaded load_configured(const Context& context, const Model& model, const GraphUse& task,
                       Batching batching, Configured configured, const SessionOptions& options) {
  Configuration& configuration = configured.configuration;
  const Providers providers = parse_providers(configuration.providers);
  ShapeRanges given = options.ranges;
  const auto independent = independence_of(context, model, configured);
  settle_rows(task, batching, independent, configuration.settings);
  task.adjust(configuration.settings, given, providers);
  if (batching == Batching::items) settle_items(model, independent, configuration.settings);
  EngineOptions wanted{configuration.settings, providers, Ranges::resolve(model.info(), given),
                       options.cache.value_or(true)};
  const Model graph =
      rewritten(context, configured.runtime, device_of(providers) ? task.for_device(model) : model,
                with_promises(configuration.recipe.rewrites, task.promises), wanted.cache);
  std::unique_ptr<Buckets> engine;
  try {
    engine =
        std::make_unique<Buckets>(context, configured.runtime, graph, wanted, options.lazy_buckets);
  } catch (const ProviderError& error) {
    // Once there is a profile, TensorRT wants one for the tensors between its partitions too.
    if (!options.ranges.empty() || given.empty() ||
        error.reason() != ProviderError::Reason::incomplete_profile) {
      throw;
    }
    context.log(LogLevel::warning,
                "the graph is split, so it takes no shape profile, and is compiled again as its "
                "shapes grow");
    wanted.ranges = Ranges::resolve(model.info(), {});
    engine =
        std::make_unique<Buckets>(context, configured.runtime, graph, wanted, options.lazy_buckets);
  }
  if (device_of(providers)) engine->halve_when_full(row_counter(graph, batching, independent));
  configuration.settings.optimization = engine->settings().optimization;
  if (!options.ranges.empty() && wanted.settings.buckets.empty() &&
      wanted.settings.length_buckets.empty()) {
    warm_up(*engine, wanted.ranges);
  }
  return {std::move(configuration), std::move(engine), independent};
}

}  // namespace

void with_fallback(const Context& context, const Model& model, const GraphUse& task,
                   const SessionOptions& options, const std::function<void(Configured)>& attempt) {
  SessionOptions current = options;
  std::vector<PassedOver> failed;
  while (true) {
    Configured configured = configure(context, model, task, current);
    Providers providers = parse_providers(configured.configuration.providers);
    std::vector<PassedOver>& passed = configured.configuration.passed_over;
    passed.insert(passed.begin(), failed.begin(), failed.end());
    try {
      attempt(std::move(configured));
      return;
    } catch (const ProviderError& error) {
      if (error.spec() == &kCpu ||
          (!is_auto(options.providers) && !options.fallback.value_or(false))) {
        throw;
      }
      std::erase_if(providers,
                    [&](const ProviderChoice& each) { return each.spec == error.spec(); });
      if (providers.empty()) providers.emplace_back();
      current.providers = texts_of(providers);
      failed.push_back({std::string(error.spec()->name), error.cause()});
      context.log(LogLevel::warning,
                  fmt::format("falling back to `{}`: {}: {}", providers[0].spec->name,
                              error.message(), error.cause()));
    }
  }
}

Loaded load_graph(const Context& context, const Model& model, const GraphUse& task,
                  Batching batching, const SessionOptions& options) {
  const Context own = context_for(context, model);
  Loaded loaded;
  with_fallback(own, model, task, options, [&](Configured configured) {
    loaded = load_configured(own, model, task, batching, std::move(configured), options);
  });
  return loaded;
}

}  // namespace ortune
