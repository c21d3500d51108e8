#include "tune/report.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "base/names.h"
#include "engine/auto_provider.h"
#include "engine/plan_store.h"
#include "tune/speeds.h"

namespace ortune {
namespace {

/// All speeds on one scale, that of the plan.
class Figures {
 public:
  Figures(const Field& field, const Choices& choices)
      : field_(field), choices_(choices), speeds_(field, *choices.best(), from_final_rounds()) {}

  [[nodiscard]] std::optional<Ratio> ratio(const Entry& of, const Entry& over) const {
    if (of.rounds.empty() || over.rounds.empty()) return std::nullopt;
    if (&of == &over) return Ratio{};
    const auto first = speeds_.of(of);
    const auto second = speeds_.of(over);
    if (!first || !second) return std::nullopt;
    // A winner is chosen partly for its process's luck, which is an offset and does not average
    // out.
    const Ratio measured = chain(first->speedup, inverse(second->speedup));
    return Ratio{measured.value, measured.low / kProcessBias, measured.high * kProcessBias};
  }

  /// What changed from the careful yardstick to the plan.
  [[nodiscard]] std::vector<Gain> gains() const {
    std::vector<Gain> gains;
    const Entry* const careful = choices_.careful;
    if (!ratio(*choices_.best(), *careful)) return gains;
    for (const Entry* entry = choices_.best(); entry != careful;) {
      // An ancestor that was never timed has its change counted with that of the one before it.
      const Entry* step = entry;
      while (step->parent != nullptr && !speeds_.of(*step->parent)) step = step->parent;
      // An earlier plan is many changes in one.
      if (entry->earlier && !entry->candidate.rewrites.empty()) return {};
      const Entry* from = step->parent != nullptr ? step->parent : careful;
      add(gains, step->source, speeds_.value_of(*entry) / speeds_.value_of(*from));
      entry = from;
    }
    return gains;
  }

  [[nodiscard]] std::vector<Gain> gains_of_care() const {
    std::vector<Gain> gains;
    const auto all = ratio(*choices_.careful, *choices_.plain);
    if (!all) return gains;
    const Entry& batched = *choices_.careful_ways.front();
    // The opening has compared the two ways directly.
    const auto threads = field_.compare(*choices_.careful, batched);
    const double of_threads = threads && &batched != choices_.careful ? threads->speedup.value : 1;
    const bool batches = field_.tuning.options.goal == Goal::throughput;
    add(gains, batches ? GainSource::batching : GainSource::threads, all->value / of_threads);
    if (of_threads != 1) add(gains, GainSource::threads, of_threads);
    return gains;
  }

  [[nodiscard]] Trial row_of(const Entry& entry) const {
    Trial trial = entry.trial;
    trial.rounds = static_cast<int>(entry.rounds.size());
    trial.careful = &entry == choices_.careful;
    trial.speedup = ratio(entry, *choices_.plain);
    trial.over_careful = ratio(entry, *choices_.careful);
    if (speeds_.of(entry) && !choices_.best()->rounds.empty()) {
      trial.items_per_second = speeds_.value_of(entry) * plan_rate();
    }
    if (const Entry* assessed = entry.assessed) {
      trial.lossy = true;
      trial.quality = assessed->trial.quality;
      trial.evidence = assessed->trial.evidence;
      trial.relative_error = assessed->trial.relative_error;
    }
    if (field_.tuning.survey.random) trial.relative_error.reset();
    if (!entry.has_failed()) set_verdict(entry, trial);
    if (entry.took_too_long_to_compile()) trial.verdict = Verdict::unfinished;
    return trial;
  }

  /// Whether commands that name no provider might be faster without this entry's plan.
  [[nodiscard]] bool may_lose_to_untuned(const Entry& entry) const {
    const Tuning& tuning = field_.tuning;
    if (const Entry* untuned = choices_.untuned) {
      return !untuned->has_failed() && ratio(entry, *untuned).value_or(Ratio{0}).value < 1;
    }
    if (!entry.on_cpu || entry.earlier || tuning.survey.random) return false;
    return std::ranges::any_of(tuning.environment.rivals, [&](const Candidate& rival) {
      const ProviderSpec* spec = rival.provider().spec;
      return is_tried_untuned(*spec) &&
             std::ranges::none_of(field_.entries(), [&](const Entry& other) {
               return other.candidate.provider().spec == spec &&
                      (other.has_failed() || speeds_.of(other));
             });
    });
  }

  /// Whether the plan's speed rests on the rounds that chose it.
  [[nodiscard]] bool may_flatter() const {
    return choices_.best() != choices_.careful && ratio(*choices_.best(), *choices_.careful) &&
           !from_final_rounds().contains(choices_.careful);
  }

 private:
  static void add(std::vector<Gain>& gains, GainSource source, double ratio) {
    auto same = std::ranges::lower_bound(gains, source, {}, &Gain::source);
    if (same == gains.end() || same->source != source) same = gains.insert(same, {source});
    same->ratio *= ratio;
  }

  [[nodiscard]] std::map<const Entry*, Comparison> from_final_rounds() const {
    std::map<const Entry*, Comparison> known;
    if (!choices_.first_final_round) return known;
    for (const Entry& entry : field_.entries()) {
      const auto fresh = field_.compare(entry, *choices_.best(), *choices_.first_final_round);
      if (fresh && fresh->rounds >= kLeastRounds) known[&entry] = *fresh;
    }
    return known;
  }

  [[nodiscard]] double plan_rate() const {
    std::vector<double> paces;
    for (const auto& [round, pace] : choices_.best()->log_paces) paces.push_back(pace);
    std::ranges::sort(paces);
    return 1 / (std::exp(percentile(paces, 0.5)) * field_.tuning.survey.item_size());
  }

  void set_verdict(const Entry& entry, Trial& trial) const {
    const auto speed = speeds_.of(entry);
    if (&entry == choices_.best()) {
      trial.verdict = Verdict::chosen;
      trial.detail.clear();
    } else if (&entry == choices_.plain) {
      trial.verdict = Verdict::baseline;
    } else if (speed && speed->speedup.high < 1) {
      trial.verdict = Verdict::slower;
    } else if (speed && entry.assessed != nullptr && !entry.assessed->proof && is_gain(speed)) {
      trial.detail = "its accuracy was not confirmed";
    } else if (speed) {
      trial.verdict = Verdict::no_gain;
      if (entry.only_timed && is_gain(speed) && trial.detail.empty()) {
        trial.detail = "faster, but not what was asked for";
      }
    }
  }

  const Field& field_;
  const Choices& choices_;
  Speeds speeds_;
};

const char* note_on_untuned(const Choices& choices) {
  return choices.untuned != nullptr
             ? "The plan did not beat running only the main graph on that provider, so it is used "
               "only with `--provider`. Tune without that flag to race both."
             : "An accelerator that `auto` may choose was not raced, so the plan is used only with "
               "`--provider cpu`. Tune for longer to race it.";
}

Plan plan_of(Tuning& tuning, const Entry& entry, const Trial& row, Plan plan) {
  const Candidate& candidate = entry.candidate;
  plan.runtime = candidate.runtime;
  plan.providers = candidate.providers;
  plan.module_providers = candidate.module_providers;
  plan.device = device_identity(tuning.context, plan);
  if (!candidate.is_on_cpu()) plan.ranges = tuning.options.ranges;
  plan.only_by_name = tuning.has_named_provider() && row.over_careful.value_or(Ratio{}).low <= 1;
  plan.recipe = recipe_with_samples(tuning, candidate);
  plan.settings = candidate.settings;
  plan.speedup = row.speedup.value_or(Ratio{});
  plan.over_careful = row.over_careful;
  plan.relative_error = entry.trial.relative_error.value_or(0);
  plan.reference_optimization = tuning.survey.baseline.settings.optimization;
  if (plan.relative_error > Gate().max_relative_error) plan.accuracy = Accuracy::fast;
  if (entry.assessed != nullptr && entry.assessed->proof) {
    const Proof& proof = *entry.assessed->proof;
    plan.accuracy = proof.level;
    plan.gate = proof.gate;
    plan.quality = proof.quality;
    plan.evidence = proof.evidence;
    plan.relative_error = proof.relative_error;
  }
  return plan;
}

}  // namespace

std::string_view to_string(Verdict verdict) noexcept {
  return name_at(verdict, {"baseline", "chosen", "no_gain", "slower", "inaccurate", "failed",
                           "crashed", "hung", "unfinished", "over_limit"});
}

std::string_view to_string(GainSource source) noexcept {
  return name_at(source, {"batching", "threads", "fusion", "precision", "provider", "options"});
}

TuneReport report_on(Field& field, const Choices& choices, const Plan& identity) {
  const Figures figures(field, choices);
  TuneReport report{.gains = figures.gains(), .gains_of_care = figures.gains_of_care()};
  for (const Entry& entry : field.entries()) {
    // A neighbour that was listed, but that the search moved away from, is of no interest.
    if (entry.started || entry.has_failed() || !entry.trial.detail.empty() || entry.yardstick ||
        entry.earlier) {
      report.trials.push_back(figures.row_of(entry));
    }
  }

  Entries winners;
  if (choices.exact.leader != nullptr) winners.push_back(choices.exact.leader);
  for (const auto& [level, standing] : choices.lossy) winners.push_back(standing.leader);
  std::int64_t now =
      std::chrono::system_clock::now().time_since_epoch() / std::chrono::milliseconds(1);
  for (const auto& [entry, plan] : choices.earlier) now = std::max(now, plan.tuned_at_ms + 1);
  for (const Entry* entry : winners) {
    const Trial row = figures.row_of(*entry);
    const auto earlier = choices.earlier.find(entry);
    const bool unraced = earlier != choices.earlier.end() && !row.over_careful;
    Plan& plan = report.stricter.emplace_back(
        unraced ? earlier->second : plan_of(field.tuning, *entry, row, identity));
    if (!unraced && !plan.only_by_name && figures.may_lose_to_untuned(*entry)) {
      plan.only_by_name = true;
      if (entry == winners.back()) field.tuning.notes.emplace_back(note_on_untuned(choices));
    }
    plan.tuned_at_ms = now++;  // Commands take the last, which is the fastest.
    if (earlier != choices.earlier.end() && entry == winners.back()) {
      field.tuning.notes.emplace_back(unraced
                                          ? "There was no time to race the earlier plan, so it "
                                            "stays. The speeds are those from when it was tuned."
                                          : "Nothing beat the earlier plan, so it stays.");
    }
  }
  if (figures.may_flatter()) {
    field.tuning.notes.emplace_back(
        "The plan's speed is from the rounds that chose it, so it may be a little too high.");
  }
  report.plan = report.stricter.back();
  report.stricter.pop_back();
  return report;
}

}  // namespace ortune
