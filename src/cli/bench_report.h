#pragma once

#include <string>

#include "cli/bench_flags.h"
#include "cli/console.h"
#include "cli/text.h"

namespace ortune::cli {

/// With a row of headings first.
Rows speed_rows(const BenchReport& report);
Rows cost_rows(const BenchReport& report);

std::string bench_text(const BenchReport& report, BenchFormat format);

}  // namespace ortune::cli
