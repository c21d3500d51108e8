#pragma once

#include <filesystem>
#include <optional>

#include "tune/tuning.h"

namespace ortune {

/// The plan that a command with no flags uses, or with only `--plan file`. Throws if that file is
/// for another model or task.
std::optional<Plan> plan_in_use(const Tuning& tuning, const std::filesystem::path& file = {});

/// Puts the report's plans in the store, and adds to it what that changes for later commands.
void save_plans(const Tuning& tuning, TuneReport& report);

}  // namespace ortune
