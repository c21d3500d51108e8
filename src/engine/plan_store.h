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

/// It has a folder for each model's digest, and may not exist yet.
std::filesystem::path plans_folder(const Context& context);

/// The value for Plan::device on this machine. It is empty only if every module is on the CPU.
std::string device_identity(const Context& context, const Plan& plan);

/// Describes how the plan's setup differs from this one; empty if its timings apply here.
std::string setup_difference(const Context& context, const Plan& plan, const Setup& setup,
                             const ShapeRanges& ranges);
/// The same for its task's options.
std::string option_difference(const Plan& plan, const TaskKey& task);
/// Whether the plan met a limit on a fraction or a mean only on its sample, without a bound.
bool lacks_bound(const Plan& plan);
/// Whether the plan has a goal and an accuracy that `options` accept, and needs no provider named.
bool is_allowed(const Plan& plan, const Setup& setup, const SessionOptions& options);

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
