#include "tune/gate.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/named.h"
#include "tasks/tensors/distance.h"

namespace ortune {
namespace {

/// The limit for an output, or for the sequence or map that it is a part of.
double limit_for(const Gate& gate, std::string name) {
  while (true) {
    if (const auto own = gate.output_errors.find(name); own != gate.output_errors.end()) {
      return own->second;
    }
    const std::size_t dot = name.rfind('.');
    if (dot == std::string::npos) return gate.max_relative_error;
    name.resize(dot);
  }
}

std::string invariance_failure(const Gate& gate, const Answers& answers) {
  double least = 1;
  for (std::size_t i = 0; i < answers.alone.size(); ++i) {
    for (std::size_t k = 0; k < answers.alone[i].size(); ++k) {
      least = std::min(least,
                       distance(answers.alone[i][k].tensor, answers.batched[i][k].tensor).cosine);
    }
  }
  if (least >= gate.min_invariance) return {};
  return fmt::format("alone and batched agree only to cosine {:.4f}", least);
}

}  // namespace

Judgement judge_finite(const std::vector<Tensors>& outputs) {
  for (const Tensors& call : outputs) {
    for (const auto& [name, tensor] : call) {
      if (distance(tensor, tensor).finite) continue;
      return {.relative_error = INFINITY, .failure = fmt::format("`{}` holds NaN or Inf", name)};
    }
  }
  return {};
}

Judgement judge(const Gate& gate, const std::vector<Tensors>& reference, const Answers& answers) {
  Judgement judgement = judge_finite(answers.batched);
  if (!judgement.failure.empty()) return judgement;
  if (!std::ranges::equal(reference, answers.batched, {}, names_of<NamedTensor>,
                          names_of<NamedTensor>)) {
    return {.relative_error = INFINITY, .failure = "it gives other outputs"};
  }
  double worst_failure = 0;
  for (std::size_t i = 0; i < reference.size(); ++i) {
    for (std::size_t k = 0; k < reference[i].size(); ++k) {
      const auto& [name, expected] = reference[i][k];
      const double error = distance(expected, answers.batched[i][k].tensor).relative_error;
      judgement.relative_error = std::max(judgement.relative_error, error);
      if (error <= limit_for(gate, name) || error <= worst_failure) continue;
      worst_failure = error;
      judgement.failure = std::isinf(error) ? fmt::format("`{}` differs", name)
                                            : fmt::format("`{}` is off by {:.1e}, over {:.0e}",
                                                          name, error, limit_for(gate, name));
    }
  }
  if (std::string variance = invariance_failure(gate, answers); !variance.empty()) {
    judgement.failure = std::move(variance);
  }
  return judgement;
}

bool is_looser_than_exact(const Gate& gate) {
  const double exact = Gate().max_relative_error;
  return gate.max_relative_error > exact ||
         std::ranges::any_of(gate.output_errors,
                             [&](const auto& each) { return each.second > exact; });
}

bool agree(const Tensors& first, const Tensors& second) {
  return judge({}, {first}, {.batched = {second}}).failure.empty();
}

}  // namespace ortune
