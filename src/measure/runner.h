#pragma once

// Everything that tune, bench and explain know of processes and clocks. child_runner() does the
// work in child processes, and the tests have a simulated machine.
//
// Timeouts are in seconds. Failures are thrown as Error: `crashed`, `timeout`, `cancelled`, or
// whatever the model reported. An Instance must not be used after it has thrown.

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/profile.h"
#include "measure/candidate.h"
#include "measure/load.h"
#include "ortune/fusion.h"
#include "tasks/task.h"

namespace ortune {

/// A task, the items to time it on, and how they are handed to it.
struct Workload {
  [[nodiscard]] Batching batching() const { return task->spec().batching; }
  [[nodiscard]] const GraphInfo& graph() const { return task->model().info(); }

  std::shared_ptr<const Task> task;
  std::vector<Item> items;
  std::vector<std::size_t> rows;  ///< Of each item, if speeds count rows and not items.
  std::size_t call_size = 0;      ///< Items in a call of the task; 0 for as many as there are.
  int callers = 1;                ///< Threads that make calls.
};

/// The first `count` of `items`, or all of them if there are fewer.
inline std::span<const Item> first_few(std::span<const Item> items, std::size_t count) {
  return count < items.size() ? items.first(count) : items;
}

/// Whether items are batched as in a timed round, or each gets a call of its own.
enum class Calls { as_timed, one_by_one };

struct Replies {
  Results answers;              ///< Row::answer() of each item.
  std::vector<double> seconds;  ///< Of each call.
};

/// What a model takes under full load.
struct Footprint {
  double p95_seconds = 0;  ///< Of one call of the graph.
  std::uint64_t peak_bytes = 0;
};

/// A model that is loaded for a Workload. Destroying it frees the model.
class Instance {
 public:
  Instance() = default;
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;
  virtual ~Instance() = default;

  /// `items` need not be among the workload's.
  virtual Replies answer(std::span<const Item> items, Calls calls, double timeout) = 0;
  virtual Round time(const Load& load, double timeout) = 0;
  /// Keeps all streams busy for about `seconds`.
  virtual Footprint stress(double seconds, double timeout) = 0;
  virtual bool has_independent_rows(double timeout) = 0;

  Configuration configuration;  ///< Without its plan and the providers that were passed over.
  double load_seconds = 0;
  std::string fingerprint;  ///< Only if it was loaded with a plan file.
};

/// One graph with its inputs, for work below the level of a task.
struct GraphRun {
  Model model;
  Candidate candidate;
  ShapeRanges ranges;
  bool cache = true;
  Promises promises;
  std::vector<Tensors> feeds;
};

/// For each layer of a rewrite, about what it adds to the model's squared error.
using LayerErrors = std::map<std::string, double>;

struct Calibrated {
  std::string parameters;  ///< As in Rewrite.
  LayerErrors errors;      ///< Estimates.
};

/// A typical call, as ONNX Runtime's profiler saw it.
struct Observation {
  CallProfile call;
  std::map<std::string, std::size_t> assigned;  ///< As Engine::assigned_nodes() gives it.
  std::string log;                              ///< ONNX Runtime's, and what CoreML printed.
  std::vector<FusionReport> fusion;
};

class Runner {
 public:
  Runner() = default;
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  virtual ~Runner() = default;

  /// Seconds since any fixed moment.
  [[nodiscard]] virtual double now() const = 0;

  virtual std::unique_ptr<Instance> load(const Workload& workload, const LoadOptions& options,
                                         double timeout) = 0;

  /// Finds the parameters of the candidate's last rewrite from the feeds.
  virtual Calibrated calibrate(const GraphRun& run, double timeout) = 0;
  /// Measures the error that each layer of the last rewrite, `int8`, adds by itself. It uses as
  /// many feeds as the timeout allows, and is empty if that is not even one.
  virtual LayerErrors measure_layers(const GraphRun& run, double timeout) = 0;
  /// The first node that makes NaN or Inf from the first feed; empty if none does.
  virtual std::string find_non_finite(const GraphRun& run, double timeout) = 0;
  /// Recipe::samples for the first feed.
  virtual std::string make_samples(const GraphRun& run, double timeout) = 0;
  /// What `fuse` and `kernels` match and miss in the graph.
  virtual std::vector<FusionReport> report_fusion(const GraphRun& run, double timeout) = 0;
  /// Profiles the first feed. Throws ProviderError if a provider fails.
  virtual Observation profile(const GraphRun& run, double timeout) = 0;
};

/// Gives each instance, and each piece of work on a graph, an ortune-worker of its own. A crash or
/// a hang then costs only that candidate, and no candidate inherits another's memory or threads.
std::unique_ptr<Runner> child_runner(const Context& context);

/// Loads the workload's task in this process. The instance ignores timeouts.
std::unique_ptr<Instance> load_here(const Context& context, Workload workload,
                                    const LoadOptions& options);

/// Logs everything as `debug`, for work whose notices the user has had already.
Context quieter(const Context& context);

}  // namespace ortune
