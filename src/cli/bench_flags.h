#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "cli/parser.h"
#include "ortune/bench.h"

namespace ortune::cli {

enum class BenchFormat { table, json, csv, markdown };

struct BenchArguments {
  BenchOptions options;  ///< All but the work.
  std::vector<std::string> rivals;
  BenchFormat format = BenchFormat::table;
  std::string baseline;
  double tolerance = 0.05;
};

void add_bench_flags(const Flags& command, BenchArguments& args);

}  // namespace ortune::cli
