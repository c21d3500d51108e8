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
  /// Each is `NAME[:KEY=VALUE,...]`, and takes what it can of the nodes that those before it leave.
  /// Empty means `auto`.
  std::vector<std::string> providers;
  /// Whether a provider that cannot start gives way to the next, and the last to the CPU. Unset:
  /// no.
  std::optional<bool> fallback;
  /// Whether compiled and optimised graphs are kept in the store. Unset: yes.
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

/// A provider that `auto` did not take, or that failed and gave way.
struct PassedOver {
  std::string provider;
  std::string reason;
};

/// What a loaded model ended up with.
struct Configuration {
  std::string runtime;
  std::vector<std::string> providers;
  Settings settings;
  std::optional<Plan> plan;  ///< Unset when the settings are defaults and overrides only.
  std::vector<PassedOver> passed_over;
  Recipe recipe;
};

}  // namespace ortune
