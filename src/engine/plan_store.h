#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "ortune/context.h"
#include "ortune/model.h"
#include "ortune/plan.h"
#include "ortune/session_options.h"
#include "plan/graph_use.h"

namespace ortune {

/// Where a model is about to run. If `runtime` or `providers` is empty, the plan may choose it.
struct Setup {
  std::string runtime;
  std::vector<std::string> providers;
  Machine machine;
};

/// This model's plans for all tasks, newest first. Plans whose accuracy has no confidence bound are
/// left out.
std::vector<Plan> saved_plans(const Context& context, const Model& model);

/// Throws the error for a plan file that was made for `other`, such as "another model".
[[noreturn]] void reject_plan(const std::filesystem::path& file, std::string_view other);

struct FoundPlan {
  std::optional<Plan> plan;  ///< A plan whose settings apply here.
  /// If there is none: how the setup of the closest plan differs from this one.
  std::string difference;
  /// A plan for this model and task but another setup. Its recipe may still be usable.
  std::optional<Plan> foreign;
};

/// The plan that `options` ask for. A plan named by its file must be for this model and task.
FoundPlan find_plan(const Context& context, const Model& model, const TaskKey& task,
                    const Setup& setup, const SessionOptions& options);

/// Creates the store's folder for this plan, and returns the plan's path. Throws if that file holds
/// something this release cannot read, which must not be overwritten.
std::filesystem::path reserve_plan_file(const Context& context, const Plan& plan);

}  // namespace ortune
