#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ortune/explain.h"

namespace ortune {

/// One way to run a model.
struct BenchEntry {
  std::string name;
  Model model;
  SessionOptions session;
};

struct BenchOptions {
  /// The task and any real inputs. Its `session` is not used.
  ExplainOptions work;
  /// The items of a call. Empty: 1 and 32 for texts and pictures, and otherwise the inputs' own.
  std::vector<int> batches;
  /// A named dimension of generated tensors, and the sizes to try it at.
  std::string swept_dimension;
  std::vector<int> swept_sizes;

  /// How long each entry is timed at each size, after its warm-up.
  std::chrono::duration<double> duration = std::chrono::seconds(5);
  std::optional<std::size_t> iterations;  ///< So many calls instead.
  int concurrency = 1;                    ///< Threads that make calls.
  /// Calls a second, which arrive at random whether or not earlier ones are done. Their latency
  /// includes the wait. Unset: each thread calls again as soon as it can.
  std::optional<double> rate;
  bool profile = false;  ///< Fill in BenchRow::placement on the CPU too.
};

enum class Difference { none, faster, slower };

ORTUNE_API std::string_view to_string(Difference difference) noexcept;

/// One entry at one size. Times are in seconds.
struct BenchRow {
  /// The latency that this share of the calls kept to.
  [[nodiscard]] double latency(int percent) const { return percentiles.at(percent); }

  std::string name;
  std::size_t batch = 0;  ///< Items a call; for real calls of several sizes, the first one's.
  std::string inputs;     ///< Their shapes, or what they are.
  std::string runtime;
  std::vector<std::string> providers;
  Settings settings;
  std::string rewrites;

  double cold_load = 0;    ///< Creating the session with no cache, compiling included.
  double cached_load = 0;  ///< The same with it, in a new process.
  double first_run = 0;
  std::vector<double> percentiles;  ///< 101 of them, from the fastest call to the slowest.
  std::size_t calls = 0;
  Ratio items_per_second;
  double cpu_seconds = 0;  ///< For a call, over all threads.
  std::uint64_t peak_bytes = 0;
  /// For a call, over all threads: `preprocessing`, `inference` and `postprocessing`; on a device,
  /// also the parts of a profiled call, `compute` and `copies`.
  std::map<std::string, double> steps;
  std::optional<Placement> placement;

  /// Over the first entry, in the same rounds. Unset for that one.
  std::optional<Ratio> speedup;
  Difference difference = Difference::none;
  bool noisy = false;  ///< Its rounds disagree too much to conclude anything.
};

struct BenchReport {
  std::string task;
  Machine machine;
  std::vector<BenchRow> rows;  ///< By size, then by entry.
  std::vector<std::string> notes;
};

/// Times each entry in a child process of its own. They take turns in short rounds, so that
/// changes in the machine's speed affect all alike.
ORTUNE_API BenchReport bench(const Context& context, const std::vector<BenchEntry>& entries,
                             const BenchOptions& options = {});

}  // namespace ortune
