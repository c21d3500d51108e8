#pragma once

// How the measures of accuracy in a TuneReport are named and written.

#include <string>

#include "cli/text.h"
#include "ortune/tune.h"

namespace ortune::cli {

/// For each measure that the plan has: its name, its value, and its bound or nothing.
Rows quality_rows(const Plan& plan);
/// The most telling measure of a candidate, with its bound. Empty if it has none.
std::string main_quality(const Trial& trial);

}  // namespace ortune::cli
