#include "tune/precision/mixed.h"

#include <algorithm>
#include <cmath>

#include "base/json.h"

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

Rewrite Ranking::without(Rewrite rewrite, std::size_t kept) const {
  if (kept == 0) return rewrite;
  Json parameters = parse_json(rewrite.parameters);
  for (std::size_t i = 0; i < kept; ++i) parameters.at("layers").erase(layers_[i].second);
  rewrite.parameters = dump_json(parameters);
  return rewrite;
}

}  // namespace ortune
