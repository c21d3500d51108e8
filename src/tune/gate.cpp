#include "tune/gate.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/named.h"
#include "tasks/distance.h"

namespace ortune {

double limit_for(const std::map<std::string, double>& limits, std::string name, double otherwise) {
  while (true) {
    if (const auto own = limits.find(name); own != limits.end()) return own->second;
    const std::size_t dot = name.rfind('.');
    if (dot == std::string::npos) return otherwise;
    name.resize(dot);
  }
}

double invariance(const Answers& answers) {
  double least = 1;
  for (std::size_t i = 0; i < answers.alone.size(); ++i) {
    for (std::size_t k = 0; k < answers.alone[i].size(); ++k) {
      least = std::min(least,
                       distance(answers.alone[i][k].tensor, answers.batched[i][k].tensor).cosine);
    }
  }
  return least;
}

std::string describe_variance(double cosine) {
  return fmt::format("alone and batched agree only to cosine {:.4f}",
                     std::floor(cosine * 1e4) / 1e4);
}

Judgement judge_finite(const std::vector<Tensors>& outputs) {
  for (const Tensors& call : outputs) {
    for (const auto& [name, tensor] : call) {
      if (distance(tensor, tensor).finite) continue;
      return {.relative_error = INFINITY, .failure = fmt::format("`{}` holds NaN or Inf", name)};
    }
  }
  return {};
}

Judgement judge_outputs(const std::vector<Tensors>& reference,
                        const std::vector<Tensors>& outputs) {
  if (!std::ranges::equal(reference, outputs, {}, names_of<NamedTensor>, names_of<NamedTensor>)) {
    return {.relative_error = INFINITY, .failure = "it gives other outputs"};
  }
  return judge_finite(outputs);
}

Judgement judge(const Gate& gate, const std::vector<Tensors>& reference, const Answers& answers) {
  Judgement judgement = judge_outputs(reference, answers.batched);
  if (!judgement.failure.empty()) return judgement;
  double worst_failure = 0;
  for (std::size_t i = 0; i < reference.size(); ++i) {
    for (std::size_t k = 0; k < reference[i].size(); ++k) {
      const auto& [name, expected] = reference[i][k];
      const double error = distance(expected, answers.batched[i][k].tensor).relative_error;
      judgement.relative_error = std::max(judgement.relative_error, error);
      const double limit = limit_for(gate.output_errors, name, gate.max_relative_error);
      if (error <= limit || error <= worst_failure) continue;
      worst_failure = error;
      judgement.failure =
          std::isinf(error) ? fmt::format("`{}` differs", name)
                            : fmt::format("`{}` is off by {:.1e}, over {:.0e}", name, error, limit);
    }
  }
  if (const double least = invariance(answers); least < gate.min_invariance) {
    judgement.failure = describe_variance(least);
  }
  return judgement;
}

}  // namespace ortune
