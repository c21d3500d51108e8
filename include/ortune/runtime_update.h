#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "ortune/context.h"
#include "ortune/export.h"
#include "ortune/model.h"
#include "ortune/plan.h"
#include "ortune/runtime_store.h"
#include "ortune/tensor.h"

namespace ortune {

/// A model whose results and speed must not regress. If no inputs are given, some are generated.
struct UpdateModel {
  Model model;
  std::vector<std::string> texts;
  std::vector<Tensors> calls;
};

struct UpdateOptions {
  /// `FLAVOUR[@VERSION]` or `VERSION`. If empty, the newest version of the default flavour.
  std::string to;
  std::vector<UpdateModel> models;
  /// If empty, the flavour's own provider is used when it is ready, and the CPU otherwise.
  std::vector<std::string> providers;
  Gate gate;
  double max_slowdown = 0.05;  ///< The fraction of its speed that a model may lose.
  std::chrono::duration<double> budget = std::chrono::seconds(10);  ///< For timing each model.
  bool dry_run = false;  ///< Install and compare, but do not change the pin.
};

struct ModelChange {
  std::string model;
  std::optional<double> relative_error;  ///< The new runtime's outputs against the old one's.
  std::optional<Ratio> speedup;          ///< The new runtime's speed over the old one's.
  std::string failure;                   ///< How the model regressed; empty if it did not.
};

struct UpdateReport {
  RuntimeBuild from;
  RuntimeBuild to;  ///< The same as `from` if there is nothing newer.
  std::vector<std::string> providers;
  std::vector<ModelChange> models;
  std::vector<std::string> notes;
  bool held = true;    ///< No model regressed.
  bool moved = false;  ///< The pin was updated.
  std::filesystem::path lock_file;
};

/// Compares the models on the pinned runtime and on a newer one, in alternating rounds. Updates
/// this platform's pin only if no model regresses.
ORTUNE_API UpdateReport update_runtime(const Context& context, const UpdateOptions& options = {});

}  // namespace ortune
