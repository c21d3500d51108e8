#include "tune/forecast.h"

#include <algorithm>
#include <cmath>

#include "base/named.h"
#include "tune/buckets.h"
#include "tune/precision/held_out.h"
#include "tune/turns.h"

namespace ortune {
namespace {

/// The seconds of the steps that tuning is made of.
struct Costs {
  double start;   ///< Loading and checking a candidate.
  double turn;    ///< Its part in a round.
  double item;    ///< A typical input, on all threads.
  double rounds;  ///< To tell two close candidates apart.

  /// Most lose early, and they share the leader's turns.
  [[nodiscard]] double of_contender() const {
    return start + (1.3 * std::max<double>(kLeastRounds, 0.6 * rounds) * turn);
  }
};

double count_forms(const Tuning& tuning, const Candidate& provider) {
  const std::vector<Part>& parts = tuning.inputs.parts;
  return (exact_rewrites(parts, provider).empty() ? 0 : 1) +
         (kernels_after(exact_rewrites(parts, provider, true), provider).empty() ? 0 : 1) +
         static_cast<double>(option_changes(provider, false).size());
}

double count_settings(const Tuning& tuning, const Candidate& candidate) {
  const Space space = space_for(tuning, candidate);
  double count = 0;
  for (const SettingGroup group : kSettingGroups) {
    // Larger batches take longer rounds, and a new leader brings new neighbours.
    const double weight = group == SettingGroup::batching ? 2 : 1;
    count += weight * static_cast<double>(variants(space, group, candidate.settings).size());
  }
  return count;
}

double seconds_for_offer(const Tuning& tuning, const Offer& offer, const Costs& costs,
                         double items) {
  constexpr double kCalibrationItems = 32;
  constexpr double kTries = 4;
  constexpr double kLayerItems = 16;
  const double one_try = (2 * costs.start) + (std::clamp(items / 8, 25.0, 250.0) * costs.item);
  if (!offer.calibrated) return one_try + costs.of_contender();
  // A text takes about twice as long by itself as in a batch.
  const double alone = costs.item * (tuning.survey.work.batching() == Batching::tokens ? 2 : 1);
  double layers = 0;
  if (find_named(offer.candidate.rewrites, "int8") != nullptr) {  // Each layer is measured alone.
    for (const auto& [name, count] : tuning.inputs.parts.back().graph.operators) {
      if (name == "MatMul" || name == "Gemm") layers += static_cast<double>(count);
    }
  }
  // That stops after a time, which is all that an encoder for speech gets.
  constexpr double kMostForClips = 60;
  double for_layers = layers * kLayerItems * alone;
  if (tuning.survey.work.batching() == Batching::steps) {
    for_layers = std::min(for_layers, kMostForClips);
  }
  return (3 * (costs.start + (kCalibrationItems * costs.item))) + (kTries * one_try) + for_layers +
         (2 * costs.of_contender());
}

}  // namespace

Forecast forecast(const Field& field, const Choices& choices, const LossyGoal& goal) {
  const Tuning& tuning = field.tuning;
  const Survey& survey = tuning.survey;
  const Entry& defaults = *choices.defaults;
  // Until it has run, another provider is taken to be as fast as the CPU.
  const auto costs_with = [&](const Settings& settings) {
    return Costs{.start = survey.start_seconds,
                 .turn = (usual_work(tuning, settings, defaults.pace) * defaults.pace) + kPause,
                 .item = defaults.pace * survey.item_size(),
                 .rounds = static_cast<double>(rounds_to_resolve(field.race().noise()))};
  };
  const Costs costs = costs_with(defaults.candidate.settings);

  Forecast need;
  need.careful = costs.rounds * costs.turn;
  std::vector<Candidate> providers = tuning.environment.rivals;
  if (!tuning.has_named_provider()) providers.push_back(defaults.candidate);
  for (const Candidate& provider : providers) {
    const Costs own = costs_with(starting_point(space_for(tuning, provider)));
    if (provider != defaults.candidate) {
      need.forms += own.of_contender() * (tuning.inputs.parts.size() > 1 ? 4 : 2);
    }
    need.forms += count_forms(tuning, provider) * (own.of_contender() + own.start);
    if (goal.standards.empty()) continue;
    for (const Offer& offer : offers_for(tuning.inputs.parts, provider)) {
      need.lossy += seconds_for_offer(tuning, offer, own, static_cast<double>(goal.items.size()));
      if (may_use_buckets(tuning, provider)) need.lossy += 2 * own.of_contender();
      if (!offer.is_recipe) continue;
      const auto variations = static_cast<double>(option_changes(provider, true).size() + 1);
      need.lossy += variations * (own.of_contender() + own.start);
    }
  }
  need.settings = count_settings(tuning, defaults.candidate) * costs.of_contender();
  need.final = (2 * costs.start) + (((2 * costs.rounds) + 14) * costs.turn);
  if (need.lossy > 0) {
    // The reference and at least one candidate run on all of the items that a proof takes.
    const auto items = static_cast<double>(
        std::min(goal.items.size(), items_of_use(survey.work.batching(), goal.standards)));
    need.proof = (3 * costs.start) + (2.5 * items * costs.item);
    need.lossy += need.proof;
  }
  return need;
}

double rounded_budget(double seconds) {
  double step = 60;
  if (seconds <= 180) step = seconds <= 60 ? 5 : 10;
  return step * std::ceil(seconds / step);
}

}  // namespace ortune
