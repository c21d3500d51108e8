#pragma once

// The plans in the store, and which of them commands would use here.

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "ortune/session_options.h"
#include "tasks/task.h"

namespace ortune {

enum class PlanState {
  in_use,
  spare,          ///< It applies here, but is used only if it is asked for.
  other_options,  ///< It needs other task options, shapes or providers, or another runtime.
  other_machine,
  unproven,  ///< Its accuracy has no confidence bound.
  corrupt,
  newer,
};

inline constexpr std::size_t kPlanIdDigits = 8;

struct SavedPlan {
  std::string id;  ///< It stays when tuning replaces the plan. Empty for a file outside the store.
  std::filesystem::path file;
  std::string model_digest;
  std::string model_name;  ///< Empty if none was recorded.
  bool bundled = false;
  std::optional<Plan> plan;  ///< Unset if the file cannot be read.
  PlanState state = PlanState::spare;
  std::string reason;  ///< Why it is not in use, as a clause.
};

/// All plans in the store, by model and then newest first. With no model to ask for its options,
/// one plan can be in use for each set of task options.
ORTUNE_API std::vector<SavedPlan> list_plans(const Context& context, const SessionOptions& session);

/// The plans that are keyed on this graph, with those of its bundle. `request` gives the task
/// options that commands would have.
ORTUNE_API std::vector<SavedPlan> list_plans(const Context& context, const SessionOptions& session,
                                             const Model& model, const TaskRequest& request);

/// For any plan file. Throws as Plan::load() does.
ORTUNE_API SavedPlan examine_plan(const Context& context, const SessionOptions& session,
                                  const std::filesystem::path& file);

/// Deletes a plan of the store. Throws Error (`io`) if it cannot.
ORTUNE_API void remove_plan(const SavedPlan& saved);

/// Records a name to list this model's plans under. It is kept beside them, since plans get shared.
void record_model_name(const Context& context, const Task& task);

}  // namespace ortune
