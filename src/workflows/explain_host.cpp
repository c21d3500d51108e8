#include "workflows/explain_host.h"

#include <algorithm>
#include <cstdio>

#include "base/channel.h"
#include "base/clock.h"
#include "base/version_number.h"
#include "engine/engine.h"
#include "engine/rewritten.h"
#include "models/model_files.h"
#include "plan/recipe.h"
#include "plan/settings_json.h"
#include "workflows/placement.h"

namespace ortune {
namespace {

/// Keeps what is only for `--verbose`, since the reasons for a placement are in it.
Context listening(const Context& context, std::string& log) {
  ContextOptions options = context.options();
  options.log = [context, &log](LogLevel level, std::string_view text) {
    if (level == LogLevel::debug) (log += text) += '\n';
    context.log(level, text);
  };
  return Context(options);
}

CallProfile typical_call(Engine& engine, const Tensors& inputs) {
  constexpr int kLeastCalls = 2;
  constexpr int kMostCalls = 10;
  const Stopwatch watch;
  for (int call = 0; call < kLeastCalls || (call < kMostCalls && watch.seconds() < 2); ++call) {
    std::ignore = engine.run(inputs, {});
  }
  std::vector<CallProfile> calls = engine.end_profile();
  if (calls.empty()) {
    throw Error(ErrorCode::runtime, "ONNX Runtime's profile has no whole call",
                "a call has more events than the profiler keeps", "pass smaller inputs");
  }
  // The first call allocates and compiles.
  if (calls.size() > 1) calls.erase(calls.begin());
  std::ranges::sort(calls, {}, &CallProfile::seconds);
  return calls[(calls.size() - 1) / 2];
}

}  // namespace

Json run_explain(const Context& context, const Json& request) {
  const ShapeRanges ranges = request.at("ranges");
  const Model model = with_fixed_dimensions(model_from(request.at("model")), ranges);
  const Runtime runtime = Runtime::open(context, request.at("runtime").get<std::string>());
  EngineOptions options{
      .settings = request.at("settings"),
      .providers = parse_providers(request.at("providers").get<std::vector<std::string>>()),
      .ranges = Ranges::resolve(model.info(), ranges),
      .cache = request.at("cache"),
      .profile = true};
  const ScratchFolder scratch;
  const fs::path printed = scratch.path() / "printed";
  for (ProviderChoice& provider : options.providers) {
    // A replayed graph has no nodes to profile.
    for (const OptionSpec& option : provider.spec->options) {
      if (option.role == Role::graph_capture) provider.options.erase(std::string(option.key));
    }
    if (provider.spec != &kCoreMl || is_older(runtime.version(), "1.21")) continue;
    // CoreML prints its compute plan, and does not log it.
    if (std::freopen(printed.string().c_str(), "w", stderr) != nullptr) {
      provider.options.try_emplace("ProfileComputePlan", "true");
    }
  }

  Observation seen;
  try {
    Engine engine(listening(context, seen.log), runtime,
                  rewritten(context, runtime, model, request.at("rewrites"), options.cache),
                  options);
    seen.call = typical_call(engine, calls_from(request.at("calls")).at(0));
    seen.assigned = engine.assigned_nodes();
  } catch (const ProviderError& error) {
    return {{"failed", error.spec()->name}, {"error", to_message(error)}};
  }
  std::fflush(stderr);
  if (is_file(printed)) seen.log += read_file(printed);
  return seen;
}

}  // namespace ortune
