#include "engine/configure.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

#include "base/hash.h"
#include "engine/auto_provider.h"
#include "engine/known_issues.h"
#include "engine/provider_source.h"
#include "engine/recipe_check.h"
#include "graph/rewrites.h"
#include "hardware/machine.h"
#include "kernels/select.h"
#include "plan/overrides.h"
#include "plan/recipe.h"

namespace ortune {

namespace {

void log_plan(const Context& context, const Plan& plan, const Settings& settings,
              bool usual_target) {
  std::string target;
  if (!usual_target || !plan.module_providers.empty()) {
    target = fmt::format(", on {} ({})", fmt::join(plan.providers, " + "), plan.runtime);
  }
  for (const auto& [role, providers] : plan.module_providers) {
    target += fmt::format(", {} on {}", role, fmt::join(providers, " + "));
  }
  context.log(LogLevel::info,
              fmt::format("using the {} plan tuned for {}{}: {}{}{}{}", to_string(plan.accuracy),
                          to_string(plan.goal), settings == plan.settings ? "" : ", with overrides",
                          describe(plan.recipe), plan.recipe.rewrites.empty() ? "" : ", ",
                          describe(settings), target));
}

/// Logs that a plan's settings do not apply here. Returns its recipe if that passes its recheck.
Recipe reusable_recipe(const Context& context, const Model& model, const FoundPlan& found,
                       const Configured& here, const SessionOptions& options) {
  Recipe recipe = found.foreign && !options.recipe ? found.foreign->recipe : Recipe();
  if (!kernels::has_fast_kernels()) std::erase_if(recipe.rewrites, needs_kernels);
  std::string outcome;
  if (found.foreign && !recipe.rewrites.empty()) {
    const EngineOptions engine{
        here.configuration.settings, parse_providers(here.configuration.providers),
        Ranges::resolve(model.info(), options.ranges), options.cache.value_or(true)};
    // Without its plan, no module keeps the providers of its own that its rewrites were made for.
    const bool same_providers =
        found.foreign->module_providers.empty() &&
        parse_providers(found.foreign->providers)[0].spec == engine.providers[0].spec;
    const std::string failure = same_providers
                                    ? recheck(context, here.runtime, model, recipe, engine)
                                    : "it was made for another provider";
    outcome = failure.empty()
                  ? fmt::format("; its {} recipe ({}) passed its check here, and is used",
                                to_string(found.foreign->accuracy), describe(recipe))
                  : fmt::format("; its recipe is dropped, since {}", failure);
    if (!failure.empty()) recipe = {};
  }
  context.log(
      LogLevel::info,
      fmt::format("using default settings: the plan was tuned with {}{}; run `ortune tune` again",
                  found.difference, outcome));
  return recipe;
}

/// How many times the usual batch suits the provider's GPU. That one is for 8 GB or less, and four
/// times as much keeps the largest GPUs busy.
int batch_scale(const ProviderChoice& provider, std::span<const Gpu> gpus) {
  // A card reports a little less than its nominal size.
  constexpr std::uint64_t kUsualMemory = 7'500'000'000;
  constexpr std::uint64_t kMostTimes = 4;
  // The driver numbers its GPUs in another order than the bus, so the smallest counts.
  std::optional<std::uint64_t> memory;
  for (const Gpu& gpu : gpus) {
    if (gpu.memory == 0 || gpu.vendor != provider.spec->vendor) continue;
    memory = std::min(gpu.memory, memory.value_or(gpu.memory));
  }
  return static_cast<int>(
      std::bit_floor(std::clamp<std::uint64_t>(memory.value_or(0) / kUsualMemory, 1, kMostTimes)));
}

}  // namespace

Settings defaults_on(const Providers& providers, DefaultSettings defaults, int threads, Goal goal,
                     std::span<const Gpu> gpus) {
  // Other providers parallelise a single call over their device.
  Settings settings = defaults(threads, is_cpu_only(providers) ? goal : Goal::latency);
  settings.lend_threads = true;
  const ProviderChoice& first = providers[0];
  if (!first.is_accelerator()) return settings;
  constexpr int kTokensOnDevice = 8192;
  const int scale = batch_scale(first, gpus);
  if (settings.batch_tokens > 0) settings.batch_tokens = kTokensOnDevice * scale;
  if (settings.batch > 1) settings.batch *= scale;
  // One stream's copies and work on the host then overlap the other's kernels. Calls with capture
  // could only take turns.
  if (goal == Goal::throughput && first.spec->concurrent && !first.spec->device_memory.empty() &&
      first.value_of(Role::graph_capture) != "true") {
    settings.streams = std::min(threads, 2);
  }
  return settings;
}

Runtime open_runtime(const Context& context, const std::string& runtime,
                     const Providers& providers) {
  return Runtime::open(context, runtime.empty() ? runtime_for(context, providers) : runtime);
}

Configured configure(const Context& context, const Model& model, const GraphUse& task,
                     const SessionOptions& options) {
  Providers providers = parse_providers(options.providers);
  const bool automatic = is_auto(options.providers);
  const Setup wanted{
      .runtime = options.runtime.empty() ? "" : Runtime::open(context, options.runtime).id(),
      .providers = automatic ? std::vector<std::string>() : texts_of(providers),
      .machine = probe_machine()};
  const FoundPlan found = find_plan(context, model, task.key, wanted, options);
  Configuration configuration{.plan = found.plan};
  const auto& plan = configuration.plan;
  std::string spec = options.runtime;
  if (plan) {
    providers = parse_providers(plan->providers);
    if (spec.empty()) spec = plan->runtime;
  } else if (automatic) {
    AutoChoice choice = choose_provider(context, model, options, task.sample);
    providers = {choice.provider};
    spec = choice.runtime;
    configuration.passed_over = std::move(choice.passed_over);
  }
  const Runtime runtime = open_runtime(context, spec, providers);
  warn_of_known_issues(context, model, providers, runtime.version(), wanted.machine);

  const int threads = std::max(1, options.overrides.threads.value_or(wanted.machine.cores));
  configuration.runtime = runtime.id();
  configuration.providers = texts_of(providers);
  configuration.recipe = options.recipe.value_or(plan ? plan->recipe : Recipe());
  const auto defaults = [&] {
    const std::vector<Gpu> gpus =
        providers[0].spec->vendor ? Hardware::probe(context).gpus : std::vector<Gpu>();
    return defaults_on(providers, task.defaults, threads, options.goal.value_or(Goal::throughput),
                       gpus);
  };
  configuration.settings = overridden(plan ? plan->settings : defaults(), options.overrides);
  if (plan) {
    log_plan(context, *plan, configuration.settings,
             is_cpu_only(providers) &&
                 (!options.runtime.empty() || plan->runtime == default_runtime(context)));
  }
  Configured configured{runtime, std::move(configuration)};
  if (!found.difference.empty()) {
    configured.configuration.recipe =
        options.recipe.value_or(reusable_recipe(context, model, found, configured, options));
  }
  return configured;
}

std::string fingerprint_of(const Model& model, const TaskKey& task,
                           const Configuration& configuration) {
  Hasher hasher;
  const auto& plan = configuration.plan;
  // `model` may be rewritten. Exact rewrites preserve results, so use the original's digest.
  hasher.add(plan ? plan->model_digest : model.digest()).add(task.name);
  if (is_lossy(configuration.recipe.rewrites)) {
    hasher.add(dump_json(configuration.recipe.rewrites));
  }
  for (const auto& [key, value] : task.options) hasher.add(key).add(value);
  // An exact plan's optimisation level gives the same results as the level of its reference.
  const Optimization level = configuration.settings.optimization;
  const bool proven =
      plan && plan->accuracy == Accuracy::exact && plan->settings.optimization == level;
  hasher.add(configuration.runtime).add(to_string(proven ? plan->reference_optimization : level));
  for (const std::string& provider : configuration.providers) hasher.add(provider);
  return hasher.hex();
}

}  // namespace ortune
