#include "engine/ort_options.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/strings.h"
#include "engine/attach.h"
#include "engine/runtime_access.h"
#include "engine/thread_lending.h"

namespace ortune {
namespace {

ort::GraphOptimizationLevel level_of(Optimization optimization) {
  switch (optimization) {
    case Optimization::none: return ort::ORT_DISABLE_ALL;
    case Optimization::basic: return ort::ORT_ENABLE_BASIC;
    case Optimization::extended: return ort::ORT_ENABLE_EXTENDED;
    case Optimization::all: break;
  }
  return ort::ORT_ENABLE_ALL;
}

void apply_threads(const ort::Api& api, ort::OrtSessionOptions* options,
                   const EngineOptions& wanted, bool in_shared_pool) {
  if (in_shared_pool) {
    api.check(api.DisablePerSessionThreads(options));
    return;
  }
  const ort::ThreadPool pool = intra_op_pool(wanted);
  if (pool.threads > 0) api.check(api.SetIntraOpNumThreads(options, pool.threads));
  if (!pool.spinning) {
    api.check(api.AddSessionConfigEntry(options, "session.intra_op.allow_spinning", "0"));
  } else if (wanted.shared_pool && pool.threads > 1) {
    // A per-session pool must not keep spinning while another module runs.
    api.check(api.AddSessionConfigEntry(options, "session.force_spinning_stop", "1"));
  }
}

void apply_settings(const ort::Api& api, ort::OrtSessionOptions* options,
                    const EngineOptions& wanted) {
  const Settings& settings = wanted.settings;
  const auto any = [&](auto holds) { return std::ranges::any_of(wanted.providers, holds); };
  if (!settings.arena) api.check(api.DisableCpuMemArena(options));
  if (!settings.memory_pattern ||
      any([](const ProviderChoice& each) { return !each.spec->memory_pattern; })) {
    api.check(api.DisableMemPattern(options));
  }
  for (const auto& [name, range] : wanted.ranges.dims) {
    if (range.min == range.max) {
      api.check(api.AddFreeDimensionOverrideByName(options, name.c_str(), range.min));
    }
  }
}

void apply_extras(const ort::Api& api, ort::OrtSessionOptions* options, const LoadExtras& extras) {
  const auto set = [&](const char* key, const std::string& value) {
    api.check(api.AddSessionConfigEntry(options, key, value.c_str()));
  };
  if (!extras.profile_prefix.empty()) {
    api.check(api.EnableProfiling(options, extras.profile_prefix.c_str()));
  }
  if (!extras.optimised_copy.empty()) {
    api.check(api.SetOptimizedModelFilePath(options, extras.optimised_copy.c_str()));
    // External weights are mapped instead of parsed. Small tensors, such as shapes, must stay
    // inline.
    set("session.optimized_model_external_initializers_file_name", "weights.bin");
    set("session.optimized_model_external_initializers_min_size_in_bytes", "65536");
  }
  if (!extras.context_copy.empty()) {
    set("ep.context_enable", "1");
    set("ep.context_file_path", extras.context_copy.string());
    set("ep.context_embed_mode", "0");
  }
}

Supplied supplied_for(const ProviderChoice& provider, const EngineOptions& wanted,
                      const LoadExtras& extras) {
  Supplied supplied;
  if (wanted.settings.threads > 0) {
    supplied[Role::threads] = std::to_string(wanted.settings.threads);
  }
  if (!extras.cache_folder.empty()) {
    supplied[Role::cache_folder] = extras.cache_folder.string();
    supplied[Role::cache_switch] = "true";
  }
  const Ranges& ranges = wanted.ranges;
  if (!provider.has(Role::min_shapes) || (ranges.dims.empty() && ranges.min.empty())) {
    return supplied;
  }
  if (!ranges.open.empty()) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("the shape profile for `{}` is incomplete", provider.spec->name),
                fmt::format("there is no range for {}", quoted_list(ranges.open)),
                "give every dynamic dimension one, with `--dim` or with `--min-shapes`, "
                "`--opt-shapes` and `--max-shapes`");
  }
  supplied[Role::min_shapes] = profile_text(ranges.min);
  supplied[Role::opt_shapes] = profile_text(ranges.opt);
  supplied[Role::max_shapes] = profile_text(ranges.max);
  return supplied;
}

}  // namespace

ort::ThreadPool intra_op_pool(const EngineOptions& wanted) {
  const Settings& settings = wanted.settings;
  // Spinning would take cores from a provider that has a pool of its own.
  const bool provider_has_pool = std::ranges::any_of(
      wanted.providers, [](const ProviderChoice& each) { return each.has(Role::threads); });
  // ONNX Runtime's count includes one calling thread. Each further stream adds its own caller.
  const int further_callers = lends_threads(wanted) ? 0 : settings.streams - 1;
  return {.threads = settings.threads > 0 ? settings.threads - further_callers : 0,
          .spinning = settings.spinning && !provider_has_pool};
}

ort::Handle<ort::OrtSessionOptions> make_ort_options(const Context& context, const Runtime& runtime,
                                                     const EngineOptions& wanted,
                                                     const LoadExtras& extras, SessionLog& log) {
  const ort::Library& library = *RuntimeAccess::library(runtime);
  const ort::Api& api = library.api();
  auto handle = library.create(api.ReleaseSessionOptions, api.CreateSessionOptions);
  ort::OrtSessionOptions* options = handle.get();
  log.connect(api, options, !is_cpu_only(wanted.providers));
  api.check(api.SetSessionGraphOptimizationLevel(
      options,
      level_of(extras.already_optimised ? Optimization::none : wanted.settings.optimization)));
  apply_threads(api, options, wanted, extras.in_shared_pool);
  apply_settings(api, options, wanted);
  apply_extras(api, options, extras);
  if (wanted.profile && library.api_version() >= 24) {
    api.check(api.AddSessionConfigEntry(options, "session.record_ep_graph_assignment_info", "1"));
  }
  // Last, because providers read the session's configuration as they are attached.
  for (const ProviderChoice& provider : wanted.providers) {
    attach_provider(context, runtime, options, provider, supplied_for(provider, wanted, extras));
  }
  return handle;
}

}  // namespace ortune
