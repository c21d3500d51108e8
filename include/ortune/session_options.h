#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "ortune/export.h"
#include "ortune/plan.h"
#include "ortune/settings.h"
#include "ortune/shape_ranges.h"

namespace ortune {

/// How to load a model, for any task.
struct ORTUNE_API SessionOptions {
  /// The options that `ORTUNE_RUNTIME`, `ORTUNE_PROVIDER`, `ORTUNE_THREADS` and `ORTUNE_PLAN` give.
  static SessionOptions from_environment();

  std::string runtime;  ///< As for Runtime::open().
  /// Execution providers in priority order, each as `NAME[:KEY=VALUE,...]`.
  /// Empty means `auto`.
  std::vector<std::string> providers;
  /// If a provider cannot start, try the next one and finally the CPU. Off by default.
  std::optional<bool> fallback;
  /// Keep compiled and optimised graphs in the store. On by default.
  std::optional<bool> cache;
  ShapeRanges ranges;
  Overrides overrides;

  std::filesystem::path plan_file;  ///< Use this plan instead of a saved one.
  bool use_saved_plan = true;
  /// Which saved plan to use. Unset: the one tuned last.
  std::optional<Goal> goal;
  /// The loosest accuracy that a plan may have.
  Accuracy accuracy = Accuracy::exact;
  /// Rewrite the graph in this way, instead of the plan's. No gate is applied to it.
  std::optional<Recipe> recipe;
  /// Compile each bucket when it is first needed, and not at load.
  bool lazy_buckets = false;
};

/// A provider that `auto` did not choose, or that failed and was skipped by fallback.
struct PassedOver {
  std::string provider;
  std::string reason;
};

/// The runtime, providers and settings that a loaded model actually uses.
struct Configuration {
  std::string runtime;
  std::vector<std::string> providers;
  Settings settings;
  std::optional<Plan> plan;  ///< Unset when the settings are defaults and overrides only.
  std::vector<PassedOver> passed_over;
  Recipe recipe;
};

}  // namespace ortune
