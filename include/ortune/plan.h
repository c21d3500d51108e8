#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ortune/export.h"
#include "ortune/machine.h"
#include "ortune/recipe.h"
#include "ortune/settings.h"
#include "ortune/shape_ranges.h"

namespace ortune {

/// How many times as fast one thing is as another, with a 95% confidence interval.
struct Ratio {
  double value = 1;
  double low = 1;
  double high = 1;
};

/// The accuracy that a candidate must keep. NaN and Inf never pass.
struct Gate {
  // For `exact`.
  double max_relative_error = 1e-4;             ///< L2, for each output of each checked input.
  std::map<std::string, double> output_errors;  ///< The same limit, for single outputs.
  /// Cosine between an input alone and batched; for every level.
  double min_invariance = 0.9999;

  // For `close` and `fast`; each applies to the tasks that have its measure. Unset: the level's.
  // All but the worst cosines must hold at 95% confidence.
  std::optional<double> min_cosine;              ///< The worst of any embedding or output.
  std::map<std::string, double> output_cosines;  ///< The same limit, for single outputs.
  std::optional<double> min_mean_cosine;         ///< Of embeddings.
  std::optional<double> min_spearman;            ///< Of a reranker's scores.
  std::optional<double> min_top1;                ///< The share of images that keep their class.
  std::optional<double> max_word_error;          ///< Against the reference's transcript.

  friend bool operator==(const Gate&, const Gate&) = default;
};

/// How near some answers are to the reference's, by the measures of their task: `mean_cosine`,
/// `cosine` (the worst), `top10` (the share of neighbours kept), `spearman`, `top1`, `word_error`.
using Quality = std::map<std::string, double>;

/// What inputs that had no part in calibrating or choosing a candidate show about all like them.
struct QualityEvidence {
  std::size_t inputs = 0;  ///< How many; 0 if there was no such check.
  /// At 95% confidence, the worst that each share or mean of Quality may be. For the worst cosine,
  /// `within_worst` is the least share of inputs that are no worse.
  Quality bounds;
};

/// How to run one model for one task. It holds nothing of the inputs it was tuned on.
struct ORTUNE_API Plan {
  /// Throws Error (`invalid_plan`) for a corrupt plan, or one from a newer release.
  static Plan load(const std::filesystem::path& path);
  /// Throws if `path` holds anything but a plan that this release reads, since that would be lost.
  static void check_replaceable(const std::filesystem::path& path);
  /// Replaces `path` in one step, if it is replaceable.
  void save(const std::filesystem::path& path) const;
  [[nodiscard]] std::string to_json() const;

  std::string model_digest;
  std::string task;  ///< `embed`, `rerank`, `transcribe`, `classify` or `tensors`.
  std::map<std::string, std::string> task_options;
  Goal goal = Goal::throughput;
  Accuracy accuracy = Accuracy::exact;
  Gate gate;  ///< The limits that it passed.
  Recipe recipe;

  std::string runtime;
  std::vector<std::string> providers;
  /// The provider was asked for, and is no faster than the CPU, so `auto` leaves this plan aside.
  bool only_by_name = false;
  ShapeRanges ranges;  ///< What a provider other than the CPU compiled for.
  Settings settings;
  Machine machine;
  std::string device;  ///< The accelerators and drivers; empty for a plan on the CPU provider.

  std::int64_t tuned_at_ms = 0;  ///< Since the Unix epoch.
  Ratio speedup;                 ///< Over plain ONNX Runtime.
  double relative_error = 0;     ///< The worst that the gate saw.
  Quality quality;               ///< On the held-out inputs; empty for an exact plan.
  QualityEvidence evidence;
  /// The level that the gate's reference ran at: lower if one was fixed, or the default one fails.
  Optimization reference_optimization = Optimization::all;
};

}  // namespace ortune
