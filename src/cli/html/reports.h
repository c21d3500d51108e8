#pragma once

#include <string>
#include <string_view>

#include "ortune/bench.h"
#include "ortune/tune.h"
#include "server/server.h"

namespace ortune::cli {

class Page;

// Parts that the pages share.
std::string machine_text(const Machine& machine);
void add_placement(Page& page, const Placement& placement, const std::string& whose);

std::string bench_page(std::string_view model, const BenchReport& report);
/// `placement` is the plan's, if it could be profiled.
std::string tune_page(std::string_view model, const TuneReport& report,
                      const std::optional<Placement>& placement);
std::string explain_page(const Model& model, const Placement& placement);
std::string status_page(const std::vector<server::ModelStatus>& models);

}  // namespace ortune::cli
