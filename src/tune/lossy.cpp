// The stages of tuning that trade accuracy for speed.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/strings.h"
#include "tune/precision/held_out.h"
#include "tune/report.h"
#include "tune/stages.h"

namespace ortune {
namespace {

// Shares of the budget.
constexpr double kExactSearch = 0.17;
constexpr double kOneAssessment = 0.04;
constexpr double kPrecisionsEnd = 0.85;
constexpr double kLastCheckEnd = 0.98;
constexpr double kLeastLastSearch = 0.1;

constexpr const char* kNoTimeForPrecisions = "The budget was too short to try lower precisions.";

/// The rows of a timed call, if the gate takes each row as an item; otherwise 0.
std::size_t rows_as_items(const Survey& survey) {
  return survey.work.batching() == Batching::rows ? survey.rows : 0;
}

void drop_unaffordable(Tuning& tuning, std::vector<Standard>& standards, double items_per_second,
                       const Budget& budget) {
  std::erase_if(standards, [&](const Standard& standard) {
    // The reference runs on each item, and so does at least one candidate.
    const std::size_t items = items_for(tuning.survey.work.batching(), {standard});
    const double cost = 2 * static_cast<double>(items) / items_per_second;
    if (cost <= budget.share(kPrecisionsEnd).left()) return false;
    tuning.notes.push_back(fmt::format(
        "A `{}` plan has to be checked on {} inputs, for which the budget is too short; try "
        "`--budget {:.0f}s`.",
        to_string(standard.level), items, std::ceil(std::max(4 * cost, 2 * budget.seconds()))));
    tuning.context.log(LogLevel::warning, tuning.notes.back());
    return true;
  });
}

/// `rate` is the exact plan's items a second.
PrecisionRace try_precisions(Tuning& tuning, LossyGoal& goal, PrecisionSetup setup, double rate,
                             const Budget& budget) {
  if (rate > 0) drop_unaffordable(tuning, goal.standards, rate, budget);
  if (goal.standards.empty()) return {};
  setup.split =
      split_inputs(tuning.task(), goal.items, rows_as_items(tuning.survey), goal.standards,
                   static_cast<std::size_t>(kOneAssessment * budget.seconds() * rate));
  setup.budget = budget.seconds();
  PrecisionTrials trials(tuning, setup);
  double check_share = 0;
  try {
    check_share = trials.take_reference(budget.share(kPrecisionsEnd)) / budget.seconds();
  } catch (const Error& error) {
    if (error.code() == ErrorCode::cancelled) return {.interrupted = true};
    tuning.notes.push_back(
        error.code() == ErrorCode::timeout
            ? kNoTimeForPrecisions
            : fmt::format("No lower precision was tried, since the model as given "
                          "failed on some of the inputs: {}.",
                          error.cause()));
    return {};
  }
  tuning.notes.push_back(fmt::format(
      "Lower precisions were calibrated on {} and chosen on {}; {} others were held out to check "
      "the choice.",
      counted(std::ssize(setup.split.calibration), "input"), setup.split.choosing.size,
      setup.split.held_out.size));
  return race_precisions(trials,
                         {offers_for(tuning.inputs.parts, setup.exact), goal.standards,
                          budget.share(kPrecisionsEnd - check_share), budget.share(kLastCheckEnd)});
}

/// Makes `winner` the plan. Its row is in the report.
void adopt(Tuning& tuning, const PrecisionWinner& winner, const Budget& budget,
           TuneReport& report) {
  Plan& plan = report.plan;
  Trial& outdone = chosen_row(report);
  outdone.verdict = Verdict::slower;
  outdone.detail = fmt::format("the `{}` plan", to_string(plan.accuracy));
  report.stricter.push_back(plan);

  plan.accuracy = winner.standard.level;
  plan.gate = winner.standard.gate;
  plan.recipe = recipe_with_samples(tuning, winner.candidate, budget);
  plan.providers = winner.candidate.providers;
  plan.settings = winner.candidate.settings;
  plan.speedup = report.trials[winner.row].speedup.value_or(Ratio{});
  plan.relative_error = winner.assessment.relative_error;
  plan.quality = winner.assessment.quality;
  plan.evidence = winner.evidence;
  ++plan.tuned_at_ms;
  report.trials[winner.row].verdict = Verdict::chosen;
}

/// Gives the winner settings of its own. Returns whether there was time, and the search succeeded.
bool search_again(Tuning& tuning, const PrecisionWinner& winner, const Budget& budget,
                  TuneReport& report) try {
  const double least =
      std::max(kLeastLastSearch * budget.seconds(), least_search_seconds(tuning.survey.scale));
  if (report.interrupted || budget.left() < least) return false;
  SearchOptions options{
      .candidate = winner.candidate, .space = space_for(tuning, winner.candidate), .lossy = true};
  options.space.defaults = winner.candidate.settings;
  options.space.invariant = true;
  add_search_rows(search(tuning, options, budget.next(budget.left())), winner.row, report);
  return true;
} catch (const Error& error) {
  report.interrupted = error.code() == ErrorCode::cancelled;
  return false;
}

/// Speeds were measured at different times, so all are put on the scale of the baseline's latest.
void put_on_one_scale(TuneReport& report) {
  const std::optional<double> baseline = report.trials[0].items_per_second;
  for (Trial& trial : report.trials) {
    if (trial.speedup && baseline) trial.items_per_second = *baseline * trial.speedup->value;
  }
}

}  // namespace

LossyGoal settle_lossy_goal(Tuning& tuning) {
  if (tuning.survey.random || tuning.inputs.standards.empty()) return {};
  const bool by_row = rows_as_items(tuning.survey) > 0;
  LossyGoal goal{.standards = tuning.inputs.standards};
  goal.items = distinct_items(tuning.task(), tuning.inputs.real, by_row);
  const std::string note =
      drop_unprovable(goal.standards, tuning.task().spec(), goal.items.size(), by_row);
  if (!note.empty()) {
    tuning.notes.push_back(note);
    // It is said now too, so that nobody waits out the budget to learn it.
    tuning.context.log(tuning.options.accuracy ? LogLevel::warning : LogLevel::info, note);
  }
  return goal;
}

TuneReport search_lossy(Tuning& tuning, ExactChoice choice, LossyGoal goal, const Budget& budget) {
  const double share =
      std::max(kExactSearch * budget.seconds(), least_search_seconds(tuning.survey.scale));
  TuneReport report;
  std::optional<Error> missed;  // Set if only a lower precision can keep to the limits.
  try {
    report = search_exact(tuning, choice, budget.next(std::min(budget.left(), share)));
  } catch (const Error& error) {
    if (error.code() == ErrorCode::timeout && budget.left() > 0) {
      tuning.notes.emplace_back(kNoTimeForPrecisions);
      return search_exact(tuning, choice, budget.next(budget.left()));
    }
    if (error.code() != ErrorCode::over_limit || budget.left() < 2 * share) throw;
    missed = error;
    report = search_exact(tuning, choice, budget.next(share), false);
  }
  if (report.interrupted && !missed) return report;

  PrecisionSetup setup{
      .exact = choice.race.winner, .settings = report.plan.settings, .check_limits = !missed};
  setup.exact.settings = report.plan.settings;
  // A rewritten graph may be batched even if the model as given may not.
  if (!tuning.survey.variance.empty()) {
    setup.settings.batch = tuning.options.overrides.batch.value_or(0);
  }
  PrecisionRace race =
      try_precisions(tuning, goal, setup, chosen_row(report).items_per_second.value_or(0), budget);
  if (missed && race.winners.empty()) throw Error(*missed);

  if (race.winners.empty() && !race.interrupted &&
      budget.left() > kExactSearch * budget.seconds()) {
    try {
      choice.earlier = report.plan.settings;
      report = search_exact(tuning, choice, budget.next(budget.left()));
    } catch (const Error& error) {
      report.interrupted = error.code() == ErrorCode::cancelled;
    }
  }
  report.interrupted |= race.interrupted;
  if (!goal.standards.empty()) report.lossy_gate = goal.standards.back().gate;

  const std::size_t first_row = add_precision_rows(race, report);
  for (PrecisionWinner& winner : race.winners) {
    winner.row += first_row;
    adopt(tuning, winner, budget, report);
  }
  const bool searched =
      !race.winners.empty() && search_again(tuning, race.winners.back(), budget, report);
  if (missed) {
    if (!searched) throw Error(*missed);
    report.stricter.clear();
    tuning.notes.emplace_back("No exact plan keeps to the limits, so none is saved.");
  }

  put_on_one_scale(report);
  return report;
}

}  // namespace ortune
