#include "tune/precision/recipe_race.h"

#include <algorithm>

#include "plan/recipe.h"
#include "tune/recipes.h"

namespace ortune {
namespace {

Prospect without_exact_steps(Prospect prospect) {
  std::erase_if(prospect.offer.candidate.rewrites,
                [](const Rewrite& each) { return !is_lossy({each}); });
  prospect.offer.name += " alone";
  return prospect;
}

}  // namespace

void RecipeRace::take(const Prospect& prospect) {
  Attempt* attempt = &attempts_.take(prospect);
  if (attempt->rows.empty()) return;  // It has no layers.
  if (const Candidate fewer = without_optional_steps(attempt->whole); fewer != attempt->whole) {
    attempt = &attempts_.vary(*attempt, {.candidate = fewer, .simpler = true, .is_owed = true});
  }
  if (const Prospect plain = without_exact_steps(prospect);
      attempt->is_broken() && plain.offer.candidate != prospect.offer.candidate) {
    // If that fails too, the steps are not to blame, and an option may yet help.
    if (Attempt& alone = attempts_.take(plain); !alone.is_broken()) attempt = &alone;
  }
  // For a model of several graphs, each recipe builds on those that have won before it.
  const auto known = std::ranges::find(best_, attempt->base, &Attempt::base);
  if (known == best_.end()) {
    best_.push_back(attempt);
  } else if (!attempts_.is_nominee(**known) || attempts_.leads_its_provider(*attempt)) {
    *known = attempt;
  }
}

void RecipeRace::vary_options() {
  constexpr double kLeastToVary = 0.5;
  // The fastest gets its options first, in case the time runs out.
  std::ranges::stable_sort(best_, std::greater{},
                           [&](const Attempt* each) { return attempts_.share_of_leader(*each); });
  for (Attempt* attempt : best_) {
    const Candidate rival = untuned(attempt->whole);
    const std::vector<OptionChange> harmless = option_changes(rival, false);
    // A provider may compute in FP32 whatever the graph says, until an option allows less.
    for (const OptionChange& change : option_changes(rival, true)) {
      if (std::ranges::count(harmless, change.key, &OptionChange::key) > 0) continue;
      attempt = &toggle(*attempt, change);
    }
    if (attempts_.share_of_leader(*attempt) < kLeastToVary) continue;
    for (const OptionChange& change : harmless) attempt = &toggle(*attempt, change);
  }
}

Attempt& RecipeRace::toggle(Attempt& from, const OptionChange& change) {
  const Candidate changed = with_option_toggled(from.whole, change);
  const ProviderChoice before = from.whole.provider();
  const ProviderChoice after = changed.provider();
  // A graph is captured for each shape, so it may pay only once there are few.
  const bool captures = after.value_of(Role::graph_capture) != before.value_of(Role::graph_capture);
  return attempts_.vary(from, {.candidate = changed,
                               .simpler = after.options.size() < before.options.size(),
                               .tries_buckets = captures});
}

/// With the options that its provider had before any were tuned.
Candidate RecipeRace::untuned(Candidate candidate) const {
  const auto rival = std::ranges::find(environment_.rivals, candidate.provider().spec,
                                       [](const Candidate& each) { return each.provider().spec; });
  if (rival != environment_.rivals.end()) candidate.providers = rival->providers;
  return candidate;
}

}  // namespace ortune
