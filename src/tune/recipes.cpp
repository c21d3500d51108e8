#include "tune/recipes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "graph/rewrites.h"

namespace ortune {

std::vector<Rewrite> recipe_of(const ProviderSpec& provider, const std::string& module) {
  std::vector<Rewrite> rewrites;
  for (std::string_view step : words_of(provider.recipe)) {
    if (step.ends_with('?')) step.remove_suffix(1);
    rewrites.push_back({std::string(step), module});
  }
  return rewrites;
}

bool is_optional_step(const ProviderSpec& provider, std::string_view rewrite) {
  return std::ranges::count(words_of(provider.recipe), fmt::format("{}?", rewrite)) > 0;
}

Candidate without_optional_steps(Candidate candidate) {
  std::erase_if(candidate.rewrites, [&](const Rewrite& each) {
    return is_optional_step(*candidate.provider(each.module).spec, each.name);
  });
  return candidate;
}

std::string describe_optional_steps(const Candidate& candidate) {
  std::string text;
  for (const Rewrite& each : candidate.rewrites) {
    if (is_optional_step(*candidate.provider(each.module).spec, each.name)) {
      text += ", " + each.name;
    }
  }
  return text;
}

std::vector<FusionReport> left_by_recipe(const ProviderSpec& provider,
                                         std::vector<FusionReport> reports) {
  for (FusionReport& report : reports) {
    if (report.rewrite == kFuseRewrite && !provider.recipe.empty()) report.missed.clear();
  }
  return reports;
}

std::string describe_placement(const Candidate& candidate) {
  std::string text =
      fmt::format("{} ({})", fmt::join(candidate.providers, " + "), candidate.runtime);
  for (const auto& [role, providers] : candidate.module_providers) {
    text += fmt::format(", {} on {}", role, fmt::join(providers, " + "));
  }
  return text;
}

}  // namespace ortune
