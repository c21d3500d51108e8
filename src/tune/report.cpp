#include "tune/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/names.h"
#include "base/strings.h"
#include "measure/statistics.h"

namespace ortune {

std::string_view to_string(Verdict verdict) noexcept {
  return name_at(verdict, {"baseline", "chosen", "no_gain", "slower", "inaccurate", "failed",
                           "crashed", "hung", "unfinished", "over_limit"});
}

Trial& chosen_row(TuneReport& report) {
  return *std::ranges::find(report.trials, Verdict::chosen, &Trial::verdict);
}

void add_provider_rows(const ProviderRace& race, TuneReport& report) {
  // The search began with the winner at its defaults.
  Trial& start = report.trials.at(1);
  if (race.winning_row != 0 && start.name == "default") {
    start.name = race.trials[race.winning_row].name;
  }
  std::vector<Trial> rows;
  for (std::size_t i = 0; i < race.trials.size(); ++i) {
    if (i == race.winning_row) continue;
    Trial& row = rows.emplace_back(race.trials[i]);
    const std::optional<Ratio> over_winner = std::exchange(row.speedup, std::nullopt);
    if (!over_winner || !start.speedup || !start.items_per_second) continue;
    row.items_per_second = *start.items_per_second * over_winner->value;
    row.speedup = chain(*over_winner, *start.speedup);
  }
  report.trials.insert(report.trials.begin() + 1, rows.begin(), rows.end());
}

std::size_t add_precision_rows(const PrecisionRace& race, TuneReport& report) {
  const std::size_t first = report.trials.size();
  for (Trial row : race.trials) {
    if (row.speedup) row.speedup = chain(*row.speedup, report.plan.speedup);
    report.trials.push_back(std::move(row));
  }
  if (race.winners.empty() && !race.trials.empty()) {
    report.notes.emplace_back(
        "No lower precision both passed the gate and was faster, so the model keeps its own; the "
        "table says what each missed by.");
  }
  return first;
}

void add_search_rows(const SearchResult& result, std::size_t row, TuneReport& report) {
  const Trial start = report.trials[row];
  report.trials[0].items_per_second = result.trials[0].items_per_second;
  for (std::size_t i = 1; i < result.trials.size(); ++i) {
    Trial trial = result.trials[i];
    const bool is_start = i == 1;
    trial.name = is_start ? start.name : fmt::format("{}; {}", start.name, trial.name);
    if (trial.verdict != Verdict::inaccurate) {
      trial.relative_error = start.relative_error;
      trial.quality = start.quality;
      trial.evidence = start.evidence;
    }
    (is_start ? report.trials[row] : report.trials.emplace_back()) = std::move(trial);
  }
  const Trial& chosen = result.trials[result.chosen];
  report.plan.settings = chosen.settings;
  report.plan.speedup = chosen.speedup.value_or(report.plan.speedup);
  report.interrupted = result.interrupted;
}

void describe_search(const Tuning& tuning, TuneReport& report) {
  const Survey& survey = tuning.survey;
  const std::string_view noun = tuning.task().spec().noun;
  const Settings& settings = report.plan.settings;
  const bool whole_calls = survey.work.batching() == Batching::rows;
  if (whole_calls) {
    report.items = survey.work.rows.empty() ? "calls" : "rows";
    report.baseline = "default options, one call at a time";
    if (survey.rows > 0) {
      report.baseline +=
          fmt::format(", {} each", counted(static_cast<std::int64_t>(survey.rows), "row"));
    }
  } else {
    report.items = fmt::format("{}s", noun);
    report.baseline =
        survey.baseline_batch == 1
            ? fmt::format("default options, one {} at a time", noun)
            : fmt::format("default options, batches of {} in file order", survey.baseline_batch);
  }
  if (const int threads = survey.baseline.settings.threads; threads > 0) {
    report.baseline += ", on " + counted(threads, "thread");
  }

  if (survey.random) {
    report.notes.emplace_back(
        "The model gives other outputs on every run, so they were only checked for NaN and Inf, "
        "and its graph was left alone.");
    for (Trial& trial : report.trials) trial.relative_error.reset();
  }
  if (!survey.variance.empty()) {
    report.notes.push_back(fmt::format(
        "The exact plan runs one {} at a time, since batching changes this model's answers: {}.",
        noun, survey.variance));
  }
  if (report.plan.accuracy != Accuracy::exact) {
    report.notes.emplace_back(
        "The plan passed only the limits that you set, so it counts as `fast`.");
  }
  if (whole_calls && settings.batch == 0 && settings.streams > 1) {
    report.notes.push_back(
        fmt::format("This speed needs {} calls at a time (Callers::many); a single caller gets all "
                    "the threads.",
                    settings.streams));
  }
}

void complete_report(const Tuning& tuning, const std::optional<Plan>& replaced,
                     TuneReport& report) {
  std::vector<std::string> notes;
  for (const auto& some : {tuning.inputs.notes, tuning.notes, report.notes,
                           describe_misses(report.fusion), tuning.environment.notes}) {
    notes.insert(notes.end(), some.begin(), some.end());
  }
  const Plan& plan = report.plan;
  if (replaced && tuning.task().spec().result == ResultKind::embedding &&
      std::max(replaced->accuracy, plan.accuracy) != Accuracy::exact &&
      replaced->recipe.rewrites != plan.recipe.rewrites) {
    notes.emplace_back(
        "Vectors differ slightly from those of the plan that was in use, and have another "
        "`fingerprint`: make stored ones again.");
  }
  report.notes = std::move(notes);
  report.worth_installing = tuning.environment.worth_installing;
  report.compile_seconds = tuning.compile_seconds;
}

void rethrow_for_user(const Error& error, const Tuning& tuning) {
  if (error.code() == ErrorCode::cancelled) {
    throw Error(
        error.code(), "tuning was interrupted", "nothing had been measured yet",
        "let it run for a few seconds; from then on an interrupt keeps the best plan so far");
  }
  if (error.code() == ErrorCode::timeout && tuning.budget.left() < 1e-6) {
    throw Error(
        error.code(), "the budget is too short for this model",
        fmt::format("{:.3g} s did not allow loading, checking and timing it twice",
                    tuning.budget.seconds()),
        "raise `--budget` to at least 30 times what one call takes, or pass smaller inputs");
  }
  if (tuning.inputs.generated &&
      (error.code() == ErrorCode::runtime || error.code() == ErrorCode::invalid_input)) {
    throw Error(error.code(), "the model does not work on generated inputs", error.cause(),
                "pass real ones with `--inputs`, or other shapes with `--shapes`");
  }
  throw Error(error);
}

}  // namespace ortune
