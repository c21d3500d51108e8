#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/profile.h"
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
  bool calibrated = false;       ///< Its lossy rewrites take parameters from real inputs.
  std::vector<Rewrite> kernels;  ///< To follow the rewrites, if the provider has any for them.
  double likely_gain = 2;        ///< Over its provider in FP32. It only orders the offers.
  /// To follow those too, if some layers are too sensitive. With none, such layers stay in FP32.
  std::vector<Rewrite> for_kept;
  bool is_recipe = false;  ///< It is its provider's recipe, which is varied once it has run.
};

/// Shares of a call's time.
struct TimeShares {
  double products = 0;  ///< In MatMul and Gemm.
  double convolutions = 0;
};

/// The graphs of the model that have one role.
struct Part {
  std::string module;  ///< As in Rewrite.
  GraphInfo graph;
  bool steps = false;  ///< It is a decoder, which runs on one token at a time.
  std::vector<Variant> variants;
  std::optional<TimeShares> profile;
  bool minor = false;   ///< As in Module.
  bool padded = false;  ///< Its batches have padding, which a mask marks.

  /// Whether only a profile can tell which kind of layer to quantise.
  [[nodiscard]] bool needs_profile() const;
};

TimeShares shares_of(const CallProfile& call);

std::vector<Part> parts_of(const Task& task);

/// The steps of the provider's recipe that apply to the part. A graph that is not in float32 keeps
/// its precision.
std::vector<Rewrite> recipe_for(const Part& part, const ProviderSpec& provider);

/// The exact rewrites that are worth a race on the candidate's providers; none if they would find
/// nothing. With `for_kernels`, also those that only prepare a graph for kernels_after().
std::vector<Rewrite> exact_rewrites(const std::vector<Part>& parts, const Candidate& candidate,
                                    bool for_kernels = false);

/// The `kernels` rewrites that could follow these; none where the provider or processor lacks them.
std::vector<Rewrite> kernels_after(const std::vector<Rewrite>& rewrites,
                                   const Candidate& candidate);

/// What the provider of `exact` can run, the most promising first.
std::vector<Offer> offers_for(const std::vector<Part>& parts, const Candidate& exact);

}  // namespace ortune
