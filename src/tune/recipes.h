#pragma once

// The providers' recipes (ProviderSpec::recipe), as rewrites.

#include <string>
#include <string_view>
#include <vector>

#include "measure/candidate.h"
#include "ortune/fusion.h"

namespace ortune {

/// Every step, in order and without parameters, for the graphs of one module.
std::vector<Rewrite> recipe_of(const ProviderSpec& provider, const std::string& module = {});

/// Whether the provider's recipe has this step, and says that it pays only for some inputs.
bool is_optional_step(const ProviderSpec& provider, std::string_view rewrite);

Candidate without_optional_steps(Candidate candidate);

/// The names of the candidate's optional steps, each after a comma: `, packed`.
std::string describe_optional_steps(const Candidate& candidate);

/// Without the misses of `fuse`, if the recipe goes on from there: its later steps take what `fuse`
/// could not, and report what is still left.
std::vector<FusionReport> left_by_recipe(const ProviderSpec& provider,
                                         std::vector<FusionReport> reports);

/// Such as `cuda (cuda13@1.32.0), decoder on cpu`.
std::string describe_placement(const Candidate& candidate);

}  // namespace ortune
