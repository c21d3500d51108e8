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

/// A model that must keep its answers and its speed. With no inputs, some are generated.
struct UpdateModel {
  Model model;
  std::vector<std::string> texts;
  std::vector<Tensors> calls;
};

struct UpdateOptions {
  /// `FLAVOUR[@VERSION]` or `VERSION`. Empty: the newest of the flavour that is used by default.
  std::string to;
  std::vector<UpdateModel> models;
  /// Empty: the flavour's own provider if it is ready, else the CPU.
  std::vector<std::string> providers;
  Gate gate;
  double max_slowdown = 0.05;  ///< The share of its speed that a model may lose.
  std::chrono::duration<double> budget = std::chrono::seconds(10);  ///< For timing each model.
  bool dry_run = false;  ///< Install and compare, but leave the pin.
};

struct ModelChange {
  std::string model;
  std::optional<double> relative_error;  ///< Of the new runtime's outputs against the old one's.
  std::optional<Ratio> speedup;          ///< Of the new runtime over the old.
  std::string failure;                   ///< Why it does not hold; empty if it does.
};

struct UpdateReport {
  RuntimeBuild from;
  RuntimeBuild to;  ///< The same as `from` if there is nothing newer.
  std::vector<std::string> providers;
  std::vector<ModelChange> models;
  std::vector<std::string> notes;
  bool held = true;
  bool moved = false;
  std::filesystem::path lock_file;
};

/// Runs the models on the pinned runtime and on a newer one, in turns, and moves this platform's
/// pin only if every model holds.
ORTUNE_API UpdateReport update_runtime(const Context& context, const UpdateOptions& options = {});

}  // namespace ortune
