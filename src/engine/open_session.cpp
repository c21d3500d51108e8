#include "engine/open_session.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "engine/captured_graphs.h"
#include "engine/known_issues.h"
#include "engine/model_versions.h"
#include "engine/session_cache.h"

namespace ortune {
namespace {

/// Throws if the provider took no node, since ONNX Runtime would silently use the CPU.
void check_placement(const Context& context, const Model& model, const EngineOptions& options,
                     const SessionLog& log) {
  const std::vector<std::string> placed = log.placed();
  if (is_cpu_only(options.providers) || placed.empty() || options.profile) return;
  const ProviderChoice& first = options.providers.front();
  if (placed == std::vector<std::string>{"cpu"}) {
    throw ProviderError(
        first,
        fmt::format("the provider `{}` would run nothing of `{}`", first.spec->name, model.name()),
        "it starts, but leaves every node to the CPU",
        "`ortune explain` with the same flags says why");
  }
  if (first.spec != &kPlugin && options.providers.size() > 1 &&
      std::ranges::count(placed, first.spec->name) == 0) {
    context.log(LogLevel::warning,
                fmt::format("`{}` takes no node of this model; `ortune explain` says more",
                            first.spec->name));
  }
}

OpenSession open_with_workarounds(const Context& context, const Runtime& runtime,
                                  const Model& model, EngineOptions options) {
  const Model graph = work_around_known_issues(context, runtime, model, options);
  OpenSession session = load_through_cache({context, runtime, graph, options});
  check_placement(context, graph, options, *session.log);
  session.model = graph;
  return session;
}

/// ONNX Runtime's optimiser can break a valid graph. Returns nullopt if no lower level loads.
std::optional<OpenSession> open_less_optimised(const Context& context, const Runtime& runtime,
                                               const Model& model, EngineOptions options) {
  const Optimization asked = options.settings.optimization;
  const auto open_at = [&](Optimization level) -> std::optional<OpenSession> {
    options.settings.optimization = level;
    try {
      return open_with_workarounds(context, runtime, model, options);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::invalid_model) throw;
      return std::nullopt;
    }
  };
  // Try `none` first. An invalid graph fails there too, which saves trying the other levels.
  if (asked == Optimization::none || !open_at(Optimization::none)) return std::nullopt;
  for (const Optimization level : {Optimization::extended, Optimization::basic}) {
    if (auto session = level < asked ? open_at(level) : std::nullopt) return session;
  }
  return open_at(Optimization::none);
}

}  // namespace

OpenSession open_session(const Context& context, const Runtime& runtime, const Model& model,
                         const EngineOptions& options) {
  check_capture(model, options);
  try {
    return open_with_workarounds(context, runtime, model, options);
  } catch (const Error& error) {
    // Other providers throw ProviderError, and may take minutes over each attempt.
    if (error.code() != ErrorCode::invalid_model || too_new(model.info(), runtime.version())) throw;
    auto session = open_less_optimised(context, runtime, model, options);
    if (!session) throw;
    context.log(LogLevel::warning,
                fmt::format("ONNX Runtime {}'s optimiser breaks `{}`, so it runs with "
                            "`--optimization {}`, the highest level that works: {}",
                            runtime.version(), model.name(), to_string(session->optimization),
                            error.cause()));
    return std::move(*session);
  }
}

}  // namespace ortune
