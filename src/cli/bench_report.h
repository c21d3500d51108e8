#pragma once

#include <string>

#include "cli/text.h"
#include "ortune/bench.h"

namespace ortune::cli {

enum class BenchFormat { table, json, csv, markdown };

/// With a row of headings first.
Rows speed_rows(const BenchReport& report);
Rows cost_rows(const BenchReport& report);

std::string bench_text(const BenchReport& report, BenchFormat format);

}  // namespace ortune::cli
