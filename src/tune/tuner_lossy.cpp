// The part of Tuner that trades accuracy for speed.

#include <fmt/format.h>

#include <algorithm>

#include "base/strings.h"
#include "tasks/names.h"
#include "tune/precision/child_lab.h"
#include "tune/report.h"
#include "tune/tuner.h"

namespace ortune {
namespace {

// Shares of the budget.
constexpr double kExactSearch = 0.17;
constexpr double kOneAssessment = 0.04;
constexpr double kPrecisionsEnd = 0.85;
constexpr double kLeastLastSearch = 0.1;

Trial& chosen_row(TuneReport& report) {
  return *std::ranges::find(report.trials, Verdict::chosen, &Trial::verdict);
}

/// Speeds were measured at different times, so all are put on the baseline's latest.
void rescale(std::vector<Trial>& trials) {
  for (Trial& trial : trials) {
    if (!trial.speedup || !trials[0].items_per_second) continue;
    trial.items_per_second = trials[0].items_per_second.value_or(0) * trial.speedup->value;
  }
}

}  // namespace

TuneReport Tuner::run_lossy(const std::optional<Settings>& earlier) {
  const Contender& exact = race_.winner;
  const auto search_exact = [&](const std::optional<Settings>& from, double budget) {
    trials_.begin_phase();
    return exact_report(search_on(exact, space_on(exact), from, budget));
  };
  const double share = std::max(kExactSearch * budget_, least_search_seconds(scale_));
  TuneReport report;
  std::optional<Error> missed;  // Only a lower precision can then keep to the limits.
  try {
    report = search_exact(earlier, std::min(left(), share));
  } catch (const Error& error) {
    if (error.code() == ErrorCode::timeout && left() > 0) {
      notes_.emplace_back("The budget was too short to try lower precisions.");
      return search_exact(earlier, left());
    }
    if (error.code() != ErrorCode::over_limit || left() < 2 * share) throw;
    missed = error;
    trials_.set_limits({}, {});
    report = search_exact(earlier, share);
  }
  if (report.interrupted && !missed) return report;

  // A rewritten graph may be batched even if the model as given may not.
  Settings settings = report.plan.settings;
  if (!variance_.empty()) settings.batch = options_.overrides.batch.value_or(0);
  const PrecisionRace race = race_lossy(report, settings);
  if (missed && race.winners.empty()) throw Error(*missed);
  apply_limits();
  if (race.winners.empty() && !race.interrupted && left() > kExactSearch * budget_) {
    try {
      report = search_exact(report.plan.settings, left());
    } catch (const Error& error) {
      report.interrupted = error.code() == ErrorCode::cancelled;
    }
  }
  report.interrupted |= race.interrupted;
  for (const Trial& trial : race.trials) {
    if (!trial.quality.empty()) {
      report.lossy_gate = limits_at(prepared_.accuracy, options_.gate, trial.quality);
    }
  }
  const std::size_t first_row = add_precision_rows(race, settings, report);
  for (Finalist winner : race.winners) {
    const bool last = winner.row == race.winners.back().row;
    winner.row += first_row;
    const bool searched = adopt(winner, settings, last, report);
    if (missed && last && !searched) throw Error(*missed);
  }
  if (missed) {
    report.stricter.clear();
    notes_.emplace_back("No exact plan keeps to the limits, so none is saved.");
  }
  rescale(report.trials);
  return report;
}

PrecisionRace Tuner::race_lossy(const TuneReport& exact, const Settings& settings) {
  trials_.begin_phase();
  const double deadline = (kPrecisionsEnd * budget_) - elapsed();
  const double rate = std::ranges::find(exact.trials, Verdict::chosen, &Trial::verdict)
                          ->items_per_second.value_or(0);
  const Contender& winner = race_.winner;
  ChildLab lab(trials_,
               split_inputs(prepared_.real.value_or(job()), job(),
                            static_cast<std::size_t>(kOneAssessment * budget_ * rate)),
               {{winner.path, plan_.providers, winner.rewrites, true}, exact.plan.settings},
               settings, options_.measure, budget_);
  if (const Split& split = lab.split();
      job().task != kTranscribeTask && items_in(split.held_out) < kEnoughInputs / 2) {
    notes_.emplace_back(
        "The rows of a call depend on each other, and the calls are too few, so only exact "
        "candidates are tried.");
    return {};
  }
  try {
    lab.take_reference({.threads = options_.overrides.threads.value_or(plan_.machine.cores),
                        .optimization = plain_.optimization},
                       deadline);
    const std::size_t words =
        job().task == kTranscribeTask ? lab.count_words(kEnoughWords, deadline) : kEnoughWords;
    if (words < kEnoughWords) {
      notes_.push_back(fmt::format(
          "With under {} words of speech (here {}, in what the budget allowed), only exact "
          "candidates are tried.",
          kEnoughWords, words));
      return {};
    }
  } catch (const Error& error) {
    if (error.code() == ErrorCode::cancelled) return {.interrupted = true};
    notes_.push_back(error.code() == ErrorCode::timeout
                         ? "The budget was too short to try lower precisions."
                         : fmt::format("No lower precision was tried, since the model as given "
                                       "failed on some of the inputs: {}.",
                                       error.cause()));
    return {};
  }
  notes_.push_back(
      fmt::format("Lower precisions were calibrated on {} and checked on {} others.",
                  counted(static_cast<std::int64_t>(items_in(lab.split().calibration)), "input"),
                  items_in(lab.split().held_out)));
  return race_precisions(lab, {.offers = offers_for(prepared_.parts, winner),
                               .exact = winner.rewrites,
                               .asked = prepared_.accuracy,
                               .gate = options_.gate,
                               .deadline = deadline});
}

/// Makes `winner`, whose row is in the report, the plan. The `last` one gets settings of its own.
/// Returns whether it got them.
bool Tuner::adopt(const Finalist& winner, const Settings& settings, bool last, TuneReport& report) {
  const Quality& quality = winner.assessment.quality;
  const Contender contender{plan_.runtime, race_.winner.path,
                            parse_providers(winner.candidate.providers), winner.candidate.rewrites};
  Trial& outdone = chosen_row(report);
  outdone.verdict = Verdict::slower;
  outdone.detail = fmt::format("the `{}` plan", to_string(report.plan.accuracy));
  report.stricter.push_back(report.plan);

  Plan& plan = report.plan;
  plan.accuracy = winner.accuracy;
  plan.gate = limits_at(prepared_.accuracy, options_.gate, quality);
  plan.recipe = with_samples(contender, settings);
  plan.providers = winner.candidate.providers;
  plan.settings = settings;
  plan.speedup = report.trials[winner.row].speedup.value_or(Ratio{});
  plan.relative_error = winner.assessment.relative_error;
  plan.quality = quality;
  ++plan.tuned_at_ms;
  report.trials[winner.row].verdict = Verdict::chosen;
  if (!last || report.interrupted ||
      left() < std::max(kLeastLastSearch * budget_, least_search_seconds(scale_))) {
    return false;
  }

  Space space = space_on(contender);
  space.defaults = settings;
  space.invariant = true;
  trials_.begin_phase();
  trials_.compare_with_first();
  try {
    const SearchResult result = search_on(contender, space, std::nullopt, left());
    add_search_rows(result, winner.row, report);
    return true;
  } catch (const Error& error) {
    report.interrupted = error.code() == ErrorCode::cancelled;
    return false;
  }
}

}  // namespace ortune
