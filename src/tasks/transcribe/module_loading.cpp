#include "tasks/transcribe/module_loading.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/provider_source.h"
#include "engine/rewritten.h"
#include "plan/overrides.h"
#include "plan/recipe.h"
#include "providers/list.h"
#include "tasks/loading.h"
#include "tasks/transcribe/task.h"

namespace ortune {
namespace {

bool is_apart(const SteppingRole& role) { return role.own && !is_auto(role.own->providers); }

void limit_streams(Configuration& configuration, const SpeechModel& model,
                   const SessionOptions& session) {
  if (session.overrides.streams) return;
  int& streams = configuration.settings.streams;
  const bool expects_many = configuration.plan || session.goal;
  streams = std::min(streams, model.options.clips.value_or(expects_many ? streams : 1));
}

/// A role on another provider than the encoder's needs a runtime that has it.
SessionOptions with_runtime(const Context& context, const std::vector<SteppingRole>& roles,
                            SessionOptions session) {
  Providers all;
  for (const SteppingRole& role : roles) {
    if (role.own && is_apart(role)) {
      std::ranges::copy(parse_providers(role.own->providers), std::back_inserter(all));
    }
  }
  if (!session.runtime.empty() || all.empty() || is_cpu_only(all)) return session;
  if (!is_auto(session.providers)) {
    std::ranges::copy(parse_providers(session.providers), std::back_inserter(all));
  }
  session.runtime = runtime_for(context, all);
  return session;
}

/// A role's providers, if the caller names none for it.
std::vector<std::string> providers_of_role(const SteppingRole& role,
                                           const Configuration& configuration,
                                           const SessionOptions& options) {
  if (!configuration.plan) {
    const bool follows =
        !is_auto(options.providers) ||
        (role.follows_encoder && keeps_values_on(parse_providers(configuration.providers)));
    return follows ? configuration.providers : std::vector<std::string>{"cpu"};
  }
  const ModuleProviders& planned = configuration.plan->module_providers;
  const auto own = planned.find(role.name);
  return own == planned.end() ? configuration.providers : texts_of(parse_providers(own->second));
}

void load_role(const Context& context, const SpeechModel& model, const SteppingRole& role,
               const SessionOptions& main, const Runtime& runtime, SpeechPlacement& placement) {
  Configuration& configuration = placement.configuration;
  const SessionOptions session = role.own.value_or(SessionOptions{.cache = main.cache});
  const auto load = [&](const Runtime& on, const std::vector<std::string>& providers) {
    const Overrides& own = session.overrides;
    const Overrides allowed{
        .optimization = own.optimization, .arena = own.arena, .memory_pattern = own.memory_pattern};
    role.load({context, on, overridden(configuration.settings, allowed), providers,
               of_module(configuration.recipe.rewrites, role.name), session});
    placement.providers[role.name] = providers;
  };
  if (!is_apart(role)) {
    try {
      load(runtime, providers_of_role(role, configuration, main));
    } catch (const ProviderError& error) {
      // If a plan's provider fails here, fallback leaves that provider out, and so the plan too.
      if (configuration.plan || !is_auto(main.providers) || error.spec() == &kCpu) throw;
      context.log(LogLevel::warning, fmt::format("the {} runs on the CPU: {}: {}", role.name,
                                                 error.message(), error.cause()));
      load(runtime, {"cpu"});
    }
    return;
  }
  const SessionOptions target{
      .runtime = main.runtime.empty() ? configuration.runtime : main.runtime,
      .providers = session.providers,
      .fallback = session.fallback,
      .use_saved_plan = false};
  try {
    with_fallback(context, role.graph, speech_use(model), target, [&](const Configured& found) {
      load(found.runtime, found.configuration.providers);
      std::ranges::copy(found.configuration.passed_over,
                        std::back_inserter(configuration.passed_over));
    });
  } catch (const ProviderError& error) {  // It is no reason for the encoder to fall back.
    throw Error(error.code(), error.message(), error.cause(), error.hint());
  }
}

}  // namespace

bool RoleLoader::can_keep_values() const {
  return keeps_values_on(parse_providers(providers)) && session.ranges.empty();
}

Model RoleLoader::graph_of(const Model& module) const {
  return rewritten(context, runtime, with_fixed_dimensions(module, session.ranges), rewrites,
                   session.cache.value_or(true));
}

std::unique_ptr<Engine> RoleLoader::load_part(const Model& graph, Ranges ranges) const {
  const EngineOptions options{.settings = settings,
                              .providers = parse_providers(providers),
                              .ranges = std::move(ranges),
                              .cache = session.cache.value_or(true),
                              .shared_pool = true};
  return std::make_unique<Engine>(context, runtime, graph, options);
}

std::unique_ptr<Engine> RoleLoader::load(const Model& module,
                                         const std::function<Model(const Model&)>& finish) const {
  Ranges ranges =
      Ranges::resolve(with_fixed_dimensions(module, session.ranges).info(), session.ranges);
  const Model graph = graph_of(module);
  return load_part(finish ? finish(graph) : graph, std::move(ranges));
}

LoadedEncoder load_modules(const Context& context, const SpeechModel& model,
                           const SessionOptions& session, const std::vector<SteppingRole>& roles) {
  const SessionOptions options = with_runtime(context, roles, session);
  LoadedEncoder loaded;
  const auto attempt = [&](const Configured& configured) {
    loaded = {{configured.configuration, configured.runtime}};
    Configuration& configuration = loaded.placement.configuration;
    limit_streams(configuration, model, options);
    for (const SteppingRole& role : roles) {
      const std::vector<Rewrite> own = of_module(configuration.recipe.rewrites, role.name);
      const bool is_variant = !own.empty() && own[0].name == kVariant;
      if (!role.takes_rows(
              (is_variant ? variant_named(context, role.graph, own[0]) : role.graph).info())) {
        configuration.settings.batch = 1;
      }
    }
    const RoleLoader encoder{context,
                             configured.runtime,
                             configuration.settings,
                             configuration.providers,
                             of_module(configuration.recipe.rewrites, "encoder"),
                             options};
    loaded.engine = encoder.load(model.modules.encoder);
    configuration.settings.optimization = loaded.engine->optimization();
    for (const SteppingRole& role : roles) {
      load_role(context, model, role, options, configured.runtime, loaded.placement);
    }
  };
  with_fallback(context, model.modules.encoder, speech_use(model), options, attempt);
  return loaded;
}

}  // namespace ortune
