#pragma once

// Puts what tuning did, or why it could not, into words.

#include <optional>
#include <string>

#include "tune/tuning.h"

namespace ortune {

/// Sets the report's texts. It must have its plans, its trials and its fusion reports.
void describe_tuning(const Tuning& tuning, const Settings& careful, TuneReport& report);

/// For TuneReport::changed_results. It takes the plans that commands use.
std::string describe_change(const Tuning& tuning, const std::optional<Plan>& before,
                            const std::optional<Plan>& after);

[[noreturn]] void rethrow_for_user(const Error& error, const Tuning& tuning);

}  // namespace ortune
