#pragma once

// What `ortune plan` prints. No line is wider than 80 columns.

#include "cli/console.h"
#include "workflows/saved_plans.h"

namespace ortune::cli {

Json saved_plan_document(const SavedPlan& saved);

/// A line for each plan, under the name of its model.
std::string saved_plans_table(const std::vector<SavedPlan>& plans);

std::string saved_plan_description(const SavedPlan& saved);

}  // namespace ortune::cli
