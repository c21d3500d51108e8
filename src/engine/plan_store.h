#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ortune/context.h"
#include "ortune/model.h"
#include "ortune/plan.h"
#include "ortune/session_options.h"
#include "plan/graph_use.h"

namespace ortune {

/// What a model is about to run on. A runtime or providers that are empty are left to the plan.
struct Setup {
  std::string runtime;
  std::vector<std::string> providers;
  Machine machine;
};

/// This model's plans for every task, the last tuned first. Those whose accuracy lacks a confidence
/// bound are left out.
std::vector<Plan> saved_plans(const Context& context, const Model& model);

/// For a plan that was named by its file, but made for `other`.
[[noreturn]] void reject_plan(const std::filesystem::path& file, std::string_view other);

struct FoundPlan {
  std::optional<Plan> plan;  ///< Its settings hold here.
  /// Otherwise, what the nearest one was tuned with instead, if there is any.
  std::string difference;
  /// One whose recipe is for this model and task, though its settings are for another setup.
  std::optional<Plan> foreign;
};

/// The plan that `options` ask for. A plan named by its file must be for this model and task.
FoundPlan find_plan(const Context& context, const Model& model, const TaskKey& task,
                    const Setup& setup, const SessionOptions& options);

/// Creates the folder for a plan with this identity, and returns its file. Throws if the file
/// holds something that this release cannot read, since that must not be overwritten.
std::filesystem::path reserve_plan_file(const Context& context, const Plan& plan);

}  // namespace ortune
