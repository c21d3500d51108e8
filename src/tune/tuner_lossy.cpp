// The part of Tuner that trades accuracy for speed.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/strings.h"
#include "tune/precision/child_lab.h"
#include "tune/report.h"
#include "tune/tuner.h"

namespace ortune {
namespace {

// Shares of the budget.
constexpr double kExactSearch = 0.17;
constexpr double kOneAssessment = 0.04;
constexpr double kPrecisionsEnd = 0.85;
constexpr double kLastCheckEnd = 0.98;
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

void Tuner::settle_standards() {
  if (random_) standards_.clear();
  if (standards_.empty()) return;
  if (prepared_.real) items_ = distinct_items(context_, *prepared_.real, job());
  const std::string note = drop_unprovable(standards_, items_);
  if (note.empty()) return;
  notes_.push_back(note);
  // Said now too, so that nobody waits out the budget to learn it.
  context_.log(options_.accuracy ? LogLevel::warning : LogLevel::info, note);
}

void Tuner::drop_unaffordable(double items_per_second, double seconds) {
  std::erase_if(standards_, [&](const Standard& standard) {
    // The reference runs on each item, and so does at least one candidate.
    const std::size_t items = items_for(job().task, {standard});
    const double cost = 2 * static_cast<double>(items) / items_per_second;
    if (cost <= seconds) return false;
    notes_.push_back(fmt::format(
        "A `{}` plan has to be checked on {} inputs, for which the budget is too short; try "
        "`--budget {:.0f}s`.",
        to_string(standard.level), items, std::ceil(std::max(4 * cost, 2 * budget_))));
    context_.log(LogLevel::warning, notes_.back());
    return true;
  });
}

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
  if (!standards_.empty()) report.lossy_gate = standards_.back().gate;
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
  if (rate > 0) drop_unaffordable(rate, deadline);
  if (standards_.empty()) return {};
  const Contender& winner = race_.winner;
  ChildLab lab(trials_,
               split_inputs(items_, job(), standards_,
                            static_cast<std::size_t>(kOneAssessment * budget_ * rate)),
               {{winner.path, plan_.providers, winner.rewrites, true}, exact.plan.settings},
               settings, options_.measure, budget_);
  double check_seconds = 0;
  try {
    check_seconds =
        lab.take_reference({.threads = options_.overrides.threads.value_or(plan_.machine.cores),
                            .optimization = plain_.optimization},
                           deadline);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::cancelled) return {.interrupted = true};
    notes_.push_back(error.code() == ErrorCode::timeout
                         ? "The budget was too short to try lower precisions."
                         : fmt::format("No lower precision was tried, since the model as given "
                                       "failed on some of the inputs: {}.",
                                       error.cause()));
    return {};
  }
  const Split& split = lab.split();
  notes_.push_back(fmt::format(
      "Lower precisions were calibrated on {} and chosen on {}; {} others were held out to check "
      "the choice.",
      counted(static_cast<std::int64_t>(items_in(split.calibration)), "input"),
      items_in(split.choosing), items_in(split.held_out)));
  return race_precisions(
      lab, {.offers = offers_for(prepared_.parts, winner),
            .exact = winner.rewrites,
            .standards = standards_,
            .held_out = items_in(split.held_out),
            .deadline = deadline - check_seconds,
            .last_deadline = deadline + ((kLastCheckEnd - kPrecisionsEnd) * budget_)});
}

/// Makes `winner`, whose row is in the report, the plan. The `last` one gets settings of its own.
/// Returns whether it got them.
bool Tuner::adopt(const Finalist& winner, const Settings& settings, bool last, TuneReport& report) {
  const Contender contender{plan_.runtime, race_.winner.path,
                            parse_providers(winner.candidate.providers), winner.candidate.rewrites};
  Trial& outdone = chosen_row(report);
  outdone.verdict = Verdict::slower;
  outdone.detail = fmt::format("the `{}` plan", to_string(report.plan.accuracy));
  report.stricter.push_back(report.plan);

  Plan& plan = report.plan;
  plan.accuracy = winner.standard.level;
  plan.gate = winner.standard.gate;
  plan.recipe = with_samples(contender, settings);
  plan.providers = winner.candidate.providers;
  plan.settings = settings;
  plan.speedup = report.trials[winner.row].speedup.value_or(Ratio{});
  plan.relative_error = winner.assessment.relative_error;
  plan.quality = winner.assessment.quality;
  plan.evidence = winner.evidence;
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
