#pragma once

#include <string>
#include <vector>

#include "models/variants.h"
#include "ortune/graph_info.h"
#include "tasks/task.h"
#include "tune/environment.h"

namespace ortune {

/// A lower precision to try.
struct Offer {
  std::string name;
  /// Its rewrites are all for one module, and replace the leader's for that module.
  Candidate candidate;
  bool calibrated = false;       ///< The last rewrite takes its parameters from real inputs.
  std::vector<Rewrite> kernels;  ///< To follow the rewrites, if the provider has any for them.
};

/// The graphs of the model that have one role.
struct Part {
  std::string module;  ///< As in Rewrite.
  GraphInfo graph;
  bool steps = false;  ///< It is a decoder, which runs on one token at a time.
  std::vector<Variant> variants;
};

std::vector<Part> parts_of(const Task& task);

/// The exact rewrites that are worth a race on this provider; none if they would find nothing.
std::vector<Rewrite> exact_rewrites(const std::vector<Part>& parts, const ProviderSpec& provider);

/// The `kernels` rewrites that could follow these; none where the provider or processor lacks them.
std::vector<Rewrite> kernels_after(const std::vector<Rewrite>& rewrites,
                                   const ProviderSpec& provider);

/// What the provider of `exact` can run, the most promising first.
std::vector<Offer> offers_for(const std::vector<Part>& parts, const Candidate& exact);

}  // namespace ortune
