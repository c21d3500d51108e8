// The worker's side of child_runner().

#include <cmath>

#include "base/channel.h"
#include "base/clock.h"
#include "engine/engine_options.h"
#include "measure/graph_work.h"
#include "measure/messages.h"

namespace ortune {
namespace {

Json host_load(const Context& context, const Json& request, std::unique_ptr<Instance>& instance) {
  const Stopwatch watch;
  instance =
      load_here(context, workload_from(context, request.at("workload")), request.at("options"));
  const Configuration& configuration = instance->configuration;
  return {{"seconds", watch.seconds()},         {"fingerprint", instance->fingerprint},
          {"runtime", configuration.runtime},   {"providers", configuration.providers},
          {"settings", configuration.settings}, {"rewrites", configuration.recipe.rewrites}};
}

/// Replies once this process has stopped using the cores, since another is about to be timed.
Json when_idle(Json reply) {
  wait_until_idle();
  return reply;
}

Json host_answer(Instance& instance, const Json& request) {
  const Calls calls = request.at("calls");
  const Replies replies = instance.answer(items_from(request.at("items")), calls, INFINITY);
  if (calls == Calls::as_timed) wait_until_idle();
  return {{"answers", to_message(replies.answers)}, {"seconds", replies.seconds}};
}

Json host_profile(const Context& context, const GraphRun& run) try {
  return profile_here(context, run);
} catch (const ProviderError& error) {
  return {{"failed", error.spec()->name}, {"reason", error.reason()}, {"error", to_message(error)}};
}

}  // namespace

Json serve_runner(const Context& context, const Json& request,
                  std::unique_ptr<Instance>& instance) {
  const std::string operation = request.at("operation");
  const Context quiet = quieter(context);  // The parent has logged the notices about the model.
  if (operation == "load") return host_load(quiet, request, instance);
  if (operation == "answer") return host_answer(*instance, request);
  if (operation == "time") return when_idle(instance->time(request, INFINITY));
  if (operation == "stress") return when_idle(instance->stress(request.at("seconds"), INFINITY));
  if (operation == "has_independent_rows") return instance->has_independent_rows(INFINITY);
  if (operation == "echo") {  // For tests: the options of a `load`, as this worker reads them.
    return {{"request", request.at("request").get<TaskRequest>()},
            {"options", request.at("options").get<LoadOptions>()}};
  }

  const GraphRun run = graph_run_from(request);
  if (operation == "calibrate") return calibrate_here(quiet, run);
  if (operation == "measure_layers") {  // It stops early, so that its answer is back in time.
    return measure_layers_here(quiet, run, 0.8 * request.at("timeout").get<double>());
  }
  if (operation == "find_non_finite") return find_non_finite_here(quiet, run);
  if (operation == "make_samples") return make_samples_here(quiet, run);
  if (operation == "report_fusion") return report_fusion_here(quiet, run);
  if (operation == "profile") return host_profile(context, run);
  reject_json("there is no operation `" + operation + "`");
}

}  // namespace ortune
