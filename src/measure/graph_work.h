#pragma once

// Does Runner's work on a GraphRun in this process. See there for the contracts.

#include "measure/runner.h"

namespace ortune {

Calibrated calibrate_here(const Context& context, const GraphRun& run);
LayerErrors measure_layers_here(const Context& context, const GraphRun& run, double seconds);
std::string find_non_finite_here(const Context& context, const GraphRun& run);
std::string make_samples_here(const Context& context, const GraphRun& run);
std::vector<FusionReport> report_fusion_here(const Context& context, const GraphRun& run);
Observation profile_here(const Context& context, const GraphRun& run);

}  // namespace ortune
