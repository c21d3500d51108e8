// The Runner that works in child processes. host.cpp is their side.

#include <utility>

#include "base/channel.h"
#include "base/clock.h"
#include "base/worker_client.h"
#include "engine/engine_options.h"
#include "measure/messages.h"

namespace ortune {
namespace {

/// Has the worker's Host do one operation.
Json ask_host(WorkerClient& worker, const char* operation, Json request, double timeout) {
  request["operation"] = operation;
  return worker.call(kMeasure, std::move(request), timeout);
}

class ChildInstance final : public Instance {
 public:
  ChildInstance(const Context& context, const Workload& workload, const LoadOptions& options,
                double timeout)
      : worker_(context) {
    const Json reply = ask_host(
        worker_, "load", {{"workload", to_message(workload)}, {"options", options}}, timeout);
    load_seconds = reply.at("seconds");
    fingerprint = reply.at("fingerprint");
    configuration.runtime = reply.at("runtime");
    reply.at("providers").get_to(configuration.providers);
    reply.at("settings").get_to(configuration.settings);
    reply.at("rewrites").get_to(configuration.recipe.rewrites);
  }

  Replies answer(std::span<const Item> items, Calls calls, double timeout) override {
    const Json reply =
        ask_host(worker_, "answer", {{"items", items_message(items)}, {"calls", calls}}, timeout);
    return {calls_from(reply.at("answers")), reply.at("seconds")};
  }

  Round time(const Load& load, double timeout) override {
    return ask_host(worker_, "time", load, timeout);
  }

  Footprint stress(double seconds, double timeout) override {
    return ask_host(worker_, "stress", {{"seconds", seconds}}, timeout);
  }

  bool has_independent_rows(double timeout) override {
    return ask_host(worker_, "has_independent_rows", {}, timeout);
  }

 private:
  WorkerClient worker_;
};

class ChildRunner final : public Runner {
 public:
  explicit ChildRunner(Context context) : context_(std::move(context)) {}

  [[nodiscard]] double now() const override { return watch_.seconds(); }

  std::unique_ptr<Instance> load(const Workload& workload, const LoadOptions& options,
                                 double timeout) override {
    return std::make_unique<ChildInstance>(context_, workload, options, timeout);
  }

  Calibrated calibrate(const GraphRun& run, double timeout) override {
    return ask("calibrate", run, timeout);
  }

  LayerErrors measure_layers(const GraphRun& run, double timeout) override {
    return ask("measure_layers", run, timeout);
  }

  std::string find_non_finite(const GraphRun& run, double timeout) override {
    return ask("find_non_finite", run, timeout);
  }

  std::string make_samples(const GraphRun& run, double timeout) override {
    return ask("make_samples", run, timeout);
  }

  std::vector<FusionReport> report_fusion(const GraphRun& run, double timeout) override {
    return ask("report_fusion", run, timeout);
  }

  Observation profile(const GraphRun& run, double timeout) override {
    const Json reply = ask("profile", run, timeout);
    if (!reply.contains("failed")) return reply;
    const Error error = error_from(reply.at("error"));
    throw ProviderError({.spec = &find_provider(reply.at("failed").get<std::string>())},
                        error.message(), error.cause(), error.hint(), reply.at("reason"));
  }

 private:
  Json ask(const char* operation, const GraphRun& run, double timeout) {
    WorkerClient worker(context_);
    Json request = to_message(run);
    request["timeout"] = timeout;
    return ask_host(worker, operation, std::move(request), timeout);
  }

  Context context_;
  Stopwatch watch_;
};

}  // namespace

std::unique_ptr<Runner> child_runner(const Context& context) {
  return std::make_unique<ChildRunner>(context);
}

}  // namespace ortune
