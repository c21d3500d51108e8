#pragma once

#include <string>

#include "ortune/bench.h"
#include "ortune/tune.h"

namespace ortune::cli {

std::string bench_page(const Model& model, const BenchReport& report);
/// `placement` is the plan's, if it could be profiled.
std::string tune_page(const Model& model, const TuneReport& report,
                      const std::optional<Placement>& placement);
std::string explain_page(const Model& model, const Placement& placement);

}  // namespace ortune::cli
