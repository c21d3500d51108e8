#pragma once

// The gate is the accuracy check that every candidate must pass. This is its `exact` level.

#include <string>
#include <vector>

#include "ortune/plan.h"
#include "ortune/tensor.h"

namespace ortune {

/// What a candidate gave for the inputs under check.
struct Answers {
  std::vector<Tensors> batched;
  std::vector<Tensors> alone;  ///< The first few of the same inputs, each run by itself.
};

struct Judgement {
  double relative_error = 0;  ///< The worst of any output of any input.
  std::string failure;        ///< Why the candidate does not pass; empty if it does.
};

Judgement judge(const Gate& gate, const std::vector<Tensors>& reference, const Answers& answers);

/// Only that they are the reference's outputs by name, and are finite.
Judgement judge_outputs(const std::vector<Tensors>& reference, const std::vector<Tensors>& outputs);

/// The least cosine between an answer alone and batched.
double invariance(const Answers& answers);
std::string describe_variance(double cosine);

/// The limit for an output, or for the sequence or map that it is a part of.
double limit_for(const std::map<std::string, double>& limits, std::string name, double otherwise);

/// For a model that is random by design, whose outputs can only be checked for NaN and Inf.
Judgement judge_finite(const std::vector<Tensors>& outputs);

}  // namespace ortune
