#pragma once

#include <string>
#include <vector>

#include "cli/text.h"
#include "ortune/tune.h"

namespace ortune::cli {

/// The cells of a candidate's row: its name, speed, speed over the careful set-up, and verdict.
Words trial_cells(const Trial& trial, Goal goal);
Words trial_headings(const TuneReport& report);
/// The fastest candidate of each runtime, provider and set of rewrites, or else its first.
std::vector<const Trial*> best_of_each_kind(const TuneReport& report);

/// No line is wider than 80 columns. Without `every_trial`, candidates that only vary another's
/// settings are summed up in a sentence.
std::string report_text(const TuneReport& report, bool every_trial = false);

}  // namespace ortune::cli
