#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "ortune/export.h"
#include "ortune/plan.h"
#include "ortune/settings.h"

namespace ortune {

/// How to load a model, for any task.
struct ORTUNE_API SessionOptions {
  /// The options that `ORTUNE_RUNTIME`, `ORTUNE_PROVIDER`, `ORTUNE_THREADS` and `ORTUNE_PLAN` give.
  static SessionOptions from_environment();

  std::string runtime;                 ///< As for Runtime::open().
  std::vector<std::string> providers;  ///< In order. Empty means `auto`.
  Overrides overrides;

  std::filesystem::path plan_file;  ///< Use this plan instead of a saved one.
  bool use_saved_plan = true;
  /// Which saved plan to use. Unset: the one tuned last.
  std::optional<Goal> goal;
  /// The loosest accuracy that a plan may have.
  Accuracy accuracy = Accuracy::exact;
};

/// What a loaded model ended up with.
struct Configuration {
  std::string runtime;
  std::vector<std::string> providers;
  Settings settings;
  std::optional<Plan> plan;  ///< Unset when the settings are defaults and overrides only.
};

}  // namespace ortune
