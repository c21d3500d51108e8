#include "measure/host.h"

#include <cmath>
#include <map>

#include "base/channel.h"
#include "base/clock.h"
#include "engine/engine_options.h"
#include "measure/graph_work.h"
#include "measure/local_instance.h"

namespace ortune {
namespace {

struct HostRequest {
  [[nodiscard]] GraphRun run() const { return graph_run_from(arguments); }

  const Context& context;
  Context quiet;  ///< The parent has given the notices about the model already.
  const Json& arguments;
  std::unique_ptr<Instance>& instance;
};

Json host_load(const HostRequest& in) {
  const Stopwatch watch;
  in.instance = load_here(in.quiet, workload_from(in.quiet, in.arguments.at("workload")),
                          in.arguments.at("options"));
  const Configuration& configuration = in.instance->configuration;
  return {{"seconds", watch.seconds()},
          {"runtime", configuration.runtime},
          {"providers", configuration.providers},
          {"settings", configuration.settings},
          {"rewrites", configuration.recipe.rewrites}};
}

/// Replies once this process has stopped using the cores, since another is about to be timed.
Json when_idle(Json reply) {
  wait_until_idle();
  return reply;
}

Json host_answer(const HostRequest& in) {
  const Calls calls = in.arguments.at("calls");
  const Replies replies =
      in.instance->answer(items_from(in.arguments.at("items")), calls, INFINITY);
  if (calls == Calls::as_timed) wait_until_idle();
  return {{"answers", to_message(replies.answers)}, {"seconds", replies.seconds}};
}

/// Returns the options of a `load` as this worker has understood them.
Json host_echo(const HostRequest& in) {
  return {{"request", in.arguments.at("request").get<TaskRequest>()},
          {"options", in.arguments.at("options").get<LoadOptions>()}};
}

Json host_profile(const HostRequest& in) try {
  return profile_here(in.context, in.run());
} catch (const ProviderError& error) {
  return {{"failed", error.spec()->name}, {"reason", error.reason()}, {"error", to_message(error)}};
}

}  // namespace

Json serve_runner(const Context& context, const Json& request,
                  std::unique_ptr<Instance>& instance) {
  using In = const HostRequest&;
  static const std::map<std::string, Json (*)(In)> operations{
      {"load", host_load},
      {"echo", host_echo},
      {"answer", host_answer},
      {"time", [](In in) { return when_idle(in.instance->time(in.arguments, INFINITY)); }},
      {"stress",
       [](In in) { return when_idle(in.instance->stress(in.arguments.at("seconds"), INFINITY)); }},
      {"has_independent_rows",
       [](In in) -> Json { return in.instance->has_independent_rows(INFINITY); }},
      {"calibrate", [](In in) -> Json { return calibrate_here(in.quiet, in.run()); }},
      {"measure_layers",
       [](In in) -> Json {
         // It stops early enough to get its answer back in time.
         return measure_layers_here(in.quiet, in.run(),
                                    0.8 * in.arguments.at("timeout").get<double>());
       }},
      {"find_non_finite", [](In in) -> Json { return find_non_finite_here(in.quiet, in.run()); }},
      {"make_samples", [](In in) -> Json { return make_samples_here(in.quiet, in.run()); }},
      {"report_fusion", [](In in) -> Json { return report_fusion_here(in.quiet, in.run()); }},
      {"profile", host_profile},
  };
  return operations.at(request.at("operation"))({context, quieter(context), request, instance});
}

}  // namespace ortune
