#include "session/configure.h"

#include <fmt/format.h>

#include "base/hash.h"
#include "hardware/machine.h"
#include "session/known_issues.h"
#include "session/overrides.h"
#include "session/provider_source.h"

namespace ortune {

Runtime open_runtime(const Context& context, const std::string& runtime,
                     std::span<const std::string> providers) {
  const Providers parsed = parse_providers(providers);
  return Runtime::open(context, runtime.empty() ? runtime_for(context, parsed) : runtime);
}

EngineOptions engine_options(const Configuration& configuration) {
  return {.settings = configuration.settings,
          .providers = parse_providers(configuration.providers)};
}

Configuration configure(const Context& context, const Runtime& runtime, const Model& model,
                        const TaskKey& task, DefaultSettings defaults,
                        const SessionOptions& options) {
  const Providers providers = parse_providers(options.providers);
  const Setup setup{
      .runtime = runtime.id(), .providers = texts_of(providers), .machine = probe_machine()};
  warn_of_known_issues(context, model, providers, runtime.version(), setup.machine);
  auto plan = find_plan(context, model, task, setup, options);
  const int threads = std::max(1, options.overrides.threads.value_or(setup.machine.cores));
  const Settings base =
      plan ? plan->settings : defaults(threads, options.goal.value_or(Goal::throughput));
  const Settings settings = overridden(base, options.overrides);
  if (plan) {
    context.log(LogLevel::info,
                fmt::format("using the {} plan tuned for {}{}: {}", to_string(plan->accuracy),
                            to_string(plan->goal), settings == base ? "" : ", with overrides",
                            describe(settings)));
  }
  return {.runtime = setup.runtime,
          .providers = setup.providers,
          .settings = settings,
          .plan = std::move(plan)};
}

std::string fingerprint_of(const Model& model, const TaskKey& task,
                           const Configuration& configuration) {
  Hasher hasher;
  hasher.add(model.digest()).add(task.name);
  for (const auto& [key, value] : task.options) hasher.add(key).add(value);
  // A level that an exact plan chose has been shown to give the numbers of the default one.
  const auto& plan = configuration.plan;
  const Optimization level = configuration.settings.optimization;
  const bool proven =
      plan && plan->accuracy == Accuracy::exact && plan->settings.optimization == level;
  hasher.add(configuration.runtime).add(to_string(proven ? Optimization::all : level));
  for (const std::string& provider : configuration.providers) hasher.add(provider);
  return hasher.hex();
}

}  // namespace ortune
