#pragma once

#include <string>

#include "ortune/bench.h"
#include "ortune/tune.h"
#include "server/server.h"

namespace ortune::cli {

std::string bench_page(const Model& model, const BenchReport& report);
/// `placement` is the plan's, if it could be profiled.
std::string tune_page(const Model& model, const TuneReport& report,
                      const std::optional<Placement>& placement);
std::string explain_page(const Model& model, const Placement& placement);
std::string status_page(const std::vector<server::ModelStatus>& models);

}  // namespace ortune::cli
