// The stage of tuning that trades accuracy for speed.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/strings.h"
#include "tune/precision/held_out.h"
#include "tune/precision/precision_race.h"
#include "tune/speeds.h"
#include "tune/stages.h"

namespace ortune {
namespace {

/// Whether the gate takes each row of a call as an item.
bool takes_rows(const Survey& survey) {
  return survey.work.batching() == Batching::rows && survey.rows > 0;
}

void drop_unaffordable(Tuning& tuning, std::vector<Standard>& standards, double item_seconds,
                       const Budget& deadline) {
  std::erase_if(standards, [&](const Standard& standard) {
    // The reference runs on each item, and so does at least one candidate.
    const std::size_t items = items_for(tuning.survey.work.batching(), {standard});
    if (2 * static_cast<double>(items) * item_seconds <= deadline.left()) return false;
    tuning.cut_short = true;
    tuning.notes.push_back(fmt::format(
        "A `{}` plan has to be checked on {} inputs, for which the budget is too short.",
        to_string(standard.level), items));
    tuning.context.log(LogLevel::warning, tuning.notes.back());
    return true;
  });
}

/// The model's parts, with a profile of the main graph if that decides what to offer.
std::vector<Part> profiled_parts(const Tuning& tuning, const Budget& deadline) {
  std::vector<Part> parts = tuning.inputs.parts;
  if (!parts.back().needs_profile()) return parts;
  try {
    const GraphRun run =
        graph_run(tuning, tuning.survey.baseline, first_few(tuning.survey.checked, 1));
    CallProfile call = tuning.runner.profile(run, deadline.timeout()).call;
    // One preemption can outweigh all of a short call, so the fastest of three counts.
    constexpr double kShortCall = 0.05;
    for (int again = 0; again < 2 && call.seconds < kShortCall; ++again) {
      CallProfile next = tuning.runner.profile(run, deadline.timeout()).call;
      if (next.seconds < call.seconds) call = std::move(next);
    }
    if (call.seconds > 0) parts.back().profile = shares_of(call);
  } catch (const Error& error) {  // The counts of its operators will have to do.
    if (error.code() == ErrorCode::cancelled) throw;
  }
  return parts;
}

/// The offers of all providers, the likeliest winner first.
std::vector<Prospect> prospects_of(const Field& field, const Choices& choices, const Entry& bar,
                                   const std::vector<Part>& parts) {
  // A provider that is slow in FP32 may have hardware that only a lower precision reaches.
  constexpr double kLeastSpeed = 0.1;
  const Speeds speeds(field, bar);
  std::vector<Prospect> prospects;
  for (Entry* base : choices.champions) {
    const double speed = speeds.of(*base) ? speeds.value_of(*base) : 1;
    if (speed < kLeastSpeed) continue;
    std::vector<Offer> offers = offers_for(parts, base->candidate);
    if (base->trial.verdict == Verdict::inaccurate) {  // It lowers the precision by itself.
      offers.insert(offers.begin(), {"its own precision", base->candidate});
    }
    for (Offer& offer : offers) {
      offer.likely_gain *= speed;
      prospects.push_back({std::move(offer), base});
    }
  }
  std::ranges::stable_sort(prospects, std::greater{},
                           [](const Prospect& each) { return each.offer.likely_gain; });
  return prospects;
}

/// An earlier plan was proved on other inputs. It stays unless these plainly refute it.
void recheck_earlier(Choices& choices, PrecisionTrials& trials, const LossyGoal& goal,
                     const Budget& deadline) try {
  constexpr std::size_t kVeryMany = 1'000'000;
  for (auto level = choices.lossy.begin(); level != choices.lossy.end();) {
    Entry& entry = *level->second.leader;
    const auto standard = std::ranges::find(goal.standards, level->first, &Standard::level);
    if (standard != goal.standards.end() && !entry.has_failed()) {
      const Assessment found = trials.assess(entry.candidate, trials.split().choosing, deadline);
      entry.trial.detail = check(*standard, found, {kVeryMany}).failure;
      if (!entry.trial.detail.empty()) entry.trial.verdict = Verdict::inaccurate;
    }
    level = entry.has_failed() ? choices.lossy.erase(level) : std::next(level);
  }
} catch (const Error& error) {
  if (error.code() == ErrorCode::cancelled) throw;
}

/// Returns false, with a note, if the model as given cannot provide the answers to compare with.
bool take_reference(Tuning& tuning, PrecisionTrials& trials, const Budget& deadline) try {
  trials.take_reference(trials.split().choosing, deadline);
  return true;
} catch (const Error& error) {
  if (error.code() == ErrorCode::cancelled) throw;
  tuning.cut_short |= error.code() == ErrorCode::timeout;
  tuning.notes.push_back(error.code() == ErrorCode::timeout
                             ? "The budget was too short to try lower precisions."
                             : fmt::format("No lower precision was tried, since the model as given "
                                           "failed on some of the inputs: {}.",
                                           error.cause()));
  return false;
}

}  // namespace

LossyGoal settle_lossy_goal(Tuning& tuning) {
  if (tuning.survey.random || tuning.inputs.standards.empty()) return {};
  const bool by_row = takes_rows(tuning.survey);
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

Gate race_lossy(Field& field, Choices& choices, LossyGoal goal, const Deadlines& time) {
  constexpr double kOneAssessment = 0.03;  // Of the budget.
  Tuning& tuning = field.tuning;
  const Survey& survey = tuning.survey;
  Entry* const exact = choices.exact.leader;
  const Entry& bar = exact != nullptr ? *exact : *choices.careful;
  if (goal.standards.empty() || prospects_of(field, choices, bar, tuning.inputs.parts).empty()) {
    return {};
  }
  const auto rows_each =
      static_cast<double>(takes_rows(survey) && survey.work.rows.empty() ? survey.rows : 1);
  const double item_seconds = choices.defaults->pace * survey.item_size() / rows_each;
  drop_unaffordable(tuning, goal.standards, item_seconds, time.last);
  if (goal.standards.empty()) return {};

  const std::size_t call_rows = survey.work.rows.empty() ? survey.rows : survey.baseline_batch;
  const Split split = split_inputs(
      tuning.task(), goal.items, takes_rows(survey) ? call_rows : 0, goal.standards,
      static_cast<std::size_t>(kOneAssessment * tuning.budget.seconds() / item_seconds));
  PrecisionTrials trials(tuning, split);
  const std::vector<Part> parts = profiled_parts(tuning, time.last.slice(0.1));
  if (!take_reference(tuning, trials, time.last)) return {};
  tuning.notes.push_back(fmt::format(
      "Lower precisions were calibrated on {} and chosen on {}; {} others were kept aside to check "
      "the choice.",
      counted(std::ssize(split.calibration), "input"), split.choosing.size, split.held_out.size));
  recheck_earlier(choices, trials, goal, time.last.slice(0.2));

  // The reference and the winner each have to run on the held-out inputs afterwards.
  const double proof_seconds =
      (3 * survey.start_seconds) + (2.2 * static_cast<double>(split.held_out.size) * item_seconds);
  const Budget choosing = time.last.next(time.last.left() - proof_seconds);
  const auto on_winner = [&](Accuracy level, Entry& winner) {
    Standing& standing = choices.lossy[level];
    if (standing.leader == nullptr) standing.leader = &winner;
    recipe_with_samples(tuning, winner.candidate);
    contest(field, standing, {&winner}, {time.last.slice(0.2), time.last});
    show_best(field, choices);
  };
  race_precisions(field, trials,
                  {prospects_of(field, choices, bar, parts),
                   goal.standards,
                   exact,
                   {time.planned.next(std::min(time.planned.left(), choosing.left())), choosing},
                   time.last,
                   on_winner});
  return goal.standards.back().gate;
}

}  // namespace ortune
