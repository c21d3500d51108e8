#pragma once

#include <string>

#include "cli/text.h"
#include "ortune/tune.h"

namespace ortune::cli {

/// With a row of headings first.
Rows trial_rows(const TuneReport& report);
/// Likewise, for the plans that lower precision.
Rows evidence_rows(const TuneReport& report);
std::string report_text(const TuneReport& report);

}  // namespace ortune::cli
