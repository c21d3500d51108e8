#include "tune/precision/mixed.h"

#include <algorithm>
#include <cmath>

#include "base/json.h"
#include "base/named.h"
#include "graph/rewrites.h"

namespace ortune {

Ranking::Ranking(const std::map<std::string, double>& errors) {
  constexpr double kBroken = 1e30;
  layers_.reserve(errors.size());
  for (const auto& [name, error] : errors) {
    layers_.emplace_back(std::isfinite(error) ? error : kBroken, name);
  }
  std::ranges::sort(layers_, std::greater{});
}

std::size_t Ranking::more_than(std::size_t kept, double tolerable) const {
  std::vector<double> left(size() + 1);
  for (std::size_t i = size(); i > 0; --i) left[i - 1] = left[i] + layers_[i - 1].first;
  // Each try takes seconds, so it aims a little past the limit, and never at a small step.
  const double aim = left[kept] * std::clamp(0.9 * tolerable, 0.1, 0.8);
  do {
    ++kept;
  } while (kept < size() && left[kept] > aim);
  return kept;
}

Candidate Ranking::without(Candidate candidate, std::size_t kept) const {
  if (kept == 0) return candidate;
  for (const std::size_t index : calibrated_in(candidate)) {
    Rewrite& rewrite = candidate.rewrites[index];
    Json parameters = parse_json(rewrite.parameters);
    for (std::size_t i = 0; i < kept; ++i) parameters.at("layers").erase(layers_[i].second);
    rewrite.parameters = dump_json(parameters);
  }
  return candidate;
}

std::vector<std::size_t> calibrated_in(const Candidate& candidate) {
  std::vector<std::size_t> found;
  for (std::size_t i = 0; const Rewrite& each : candidate.rewrites) {
    const RewriteSpec* spec = find_named(rewrite_specs(), each.name);
    if (spec != nullptr && spec->calibrate != nullptr &&
        each.module == candidate.rewrites.back().module) {
      found.push_back(i);
    }
    ++i;
  }
  return found;
}

void refine(LayerErrors& errors, const LayerErrors& measured) {
  double estimated = 0;
  double found = 0;
  for (const auto& [name, error] : measured) {
    if (!std::isfinite(error) || !errors.contains(name)) continue;
    estimated += errors.at(name);
    found += error;
  }
  for (const auto& [name, error] : measured) {
    errors[name] = found > 0 && estimated > 0 ? error * estimated / found : error;
  }
}

}  // namespace ortune
