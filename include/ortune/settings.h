#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ortune/export.h"

namespace ortune {

enum class Goal { throughput, latency };

/// From strictest to loosest.
enum class Accuracy { exact, close, fast };

/// How far ONNX Runtime rewrites the graph when it loads it.
enum class Optimization { none, basic, extended, all };

ORTUNE_API std::string_view to_string(Goal goal) noexcept;
ORTUNE_API std::string_view to_string(Accuracy accuracy) noexcept;
ORTUNE_API std::string_view to_string(Optimization optimization) noexcept;

/// How a model uses the machine.
struct Settings {
  /// The total number of compute threads, over all streams. 0 lets ONNX Runtime choose.
  int threads = 1;
  /// The number of batches that run at once. Each stream has its own thread, and the remaining
  /// threads form a shared pool.
  int streams = 1;
  bool spinning = true;  ///< Whether idle pool threads spin before they sleep.
  Optimization optimization = Optimization::all;
  bool arena = true;           ///< Keep working memory between calls.
  bool memory_pattern = true;  ///< Remember a memory layout for each input shape.
  int batch = 0;               ///< The most inputs in a batch; 0 for no limit.
  int batch_tokens = 0;        ///< The most tokens in a batch, padding included; 0 for no limit.
  /// Batch sizes, ascending, that each get a session of fixed shape. Empty: shapes stay dynamic.
  std::vector<int> buckets;
  std::vector<int> length_buckets;  ///< The same for the tokens of a text.
  /// Declares that rows along the first axis are independent, even if the graph does not prove it.
  /// Calls may then be split, merged and padded along that axis.
  bool assume_independent_rows = false;
  /// On the CPU, a batch also uses the threads of the streams that are idle. The tasks' defaults
  /// set it. Without it, full streams are a little faster, and a lone batch much slower.
  bool lend_threads = false;

  friend bool operator==(const Settings&, const Settings&) = default;
};

/// For example `2 threads, 2 streams, 256 tokens`.
ORTUNE_API std::string describe(const Settings& settings);

/// Settings that the caller fixes. They override a plan, and tune() does not search them.
struct Overrides {
  std::optional<int> threads;
  std::optional<int> streams;
  std::optional<bool> spinning;
  std::optional<Optimization> optimization;
  std::optional<bool> arena;
  std::optional<bool> memory_pattern;
  std::optional<int> batch;
  std::optional<int> batch_tokens;
  std::optional<std::vector<int>> buckets;
  std::optional<std::vector<int>> length_buckets;
  std::optional<bool> assume_independent_rows;
  std::optional<bool> lend_threads;
};

}  // namespace ortune
