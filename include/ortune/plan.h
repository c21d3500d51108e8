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

/// A speed ratio, with its 95% confidence interval.
struct Ratio {
  double value = 1;
  double low = 1;
  double high = 1;
};

/// The accuracy limits that a candidate must meet, measured against the unmodified model (the
/// reference). Outputs with NaN or Inf always fail.
struct Gate {
  // Limits for `exact`.
  double max_relative_error = 1e-4;             ///< Relative L2 error, per output and input.
  std::map<std::string, double> output_errors;  ///< Overrides that limit by output name.
  /// The minimum cosine between an input's result alone and in a batch. Applies at every level.
  double min_invariance = 0.9999;

  // Limits for `close` and `fast`. Each applies to the tasks that use its measure, and defaults to
  // the level's limit. Except for the minimum cosines, each must hold at 95% confidence.
  std::optional<double> min_cosine;              ///< For every single embedding or output.
  std::map<std::string, double> output_cosines;  ///< Overrides that limit by output name.
  std::optional<double> min_mean_cosine;         ///< The mean over all embeddings.
  std::optional<double> min_spearman;            ///< Rank correlation of a reranker's scores.
  std::optional<double> min_top1;        ///< The fraction of inputs with the same top class.
  std::optional<double> max_word_error;  ///< Word error rate against the reference.
  /// For a classifier with labelled inputs: the most that the fraction of right answers may drop.
  /// It has no default. If it is set, `min_top1` has none either, except for a `close` plan.
  std::optional<double> max_accuracy_loss;
  /// The fraction of a detector's boxes, and of the reference's, that the other has too.
  std::optional<double> min_same_boxes;

  friend bool operator==(const Gate&, const Gate&) = default;
};

/// How close results are to the reference, by the task's measures: `mean_cosine`, `cosine` (the
/// minimum), `top10` (the fraction of nearest neighbours kept), `spearman`, `top1`, `same_boxes`,
/// `word_error`. With true labels, also `accuracy`, `reference_accuracy` and their difference,
/// `accuracy_loss`.
using Quality = std::map<std::string, double>;

/// Confidence bounds from held-out inputs, which were not used to calibrate or choose a candidate.
struct QualityEvidence {
  std::size_t inputs = 0;  ///< The number of held-out inputs; 0 if there was no such check.
  /// The 95% confidence bound on each fraction or mean in Quality. For the minimum cosine,
  /// `within_worst` is a lower bound on the fraction of inputs that reach it.
  Quality bounds;
};

/// By role, such as `decoder`: the providers of the modules that do not use the main graph's.
using ModuleProviders = std::map<std::string, std::vector<std::string>>;

/// The result of tuning: how to run one model for one task. It contains none of the tuning inputs.
struct ORTUNE_API Plan {
  /// Throws Error (`invalid_plan`) for a corrupt plan, or one from a newer release.
  static Plan load(const std::filesystem::path& path);
  /// Throws if `path` exists and is not a plan that this release can read, to avoid overwriting it.
  static void check_replaceable(const std::filesystem::path& path);
  /// Replaces `path` atomically, after check_replaceable().
  void save(const std::filesystem::path& path) const;
  [[nodiscard]] std::string to_json() const;

  std::string model_digest;
  std::string task;  ///< The task's name, such as `embed` or `tensors`.
  std::map<std::string, std::string> task_options;
  Goal goal = Goal::throughput;
  Accuracy accuracy = Accuracy::exact;
  Gate gate;  ///< The limits that it passed.
  Recipe recipe;

  std::string runtime;
  std::vector<std::string> providers;
  /// The provider is no faster than the CPU, so the plan is used only when that provider is named.
  bool only_by_name = false;
  ShapeRanges ranges;  ///< The shapes that a non-CPU provider compiled for.
  Settings settings;
  Machine machine;
  std::string device;  ///< The accelerators and drivers; empty for a plan on the CPU provider.

  std::int64_t tuned_at_ms = 0;  ///< Since the Unix epoch.
  Ratio speedup;                 ///< Over plain ONNX Runtime; exactly 1 if that was not timed.
  double relative_error = 0;     ///< The largest error that the gate measured.
  Quality quality;               ///< On the held-out inputs; empty for an exact plan.
  QualityEvidence evidence;
  /// The optimisation level of the reference. It is below `all` if the user fixed a lower level, or
  /// if the model fails at `all`.
  Optimization reference_optimization = Optimization::all;
  /// Its speed over ONNX Runtime set up with care. Unset if that was not timed.
  std::optional<Ratio> over_careful;
  ModuleProviders module_providers;
};

}  // namespace ortune
