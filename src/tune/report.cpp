#include "tune/report.h"

#include <fmt/format.h>

#include <utility>

#include "base/strings.h"
#include "measure/statistics.h"
#include "tasks/names.h"
#include "tune/sizing.h"

namespace ortune {

std::string_view to_string(Verdict verdict) noexcept {
  switch (verdict) {
    case Verdict::baseline: return "baseline";
    case Verdict::chosen: return "chosen";
    case Verdict::no_gain: return "no_gain";
    case Verdict::slower: return "slower";
    case Verdict::inaccurate: return "inaccurate";
    case Verdict::failed: return "failed";
    case Verdict::crashed: return "crashed";
    case Verdict::hung: return "hung";
    case Verdict::unfinished: return "unfinished";
    case Verdict::over_limit: return "over_limit";
  }
  return {};
}

void add_provider_rows(const ProviderRace& race, TuneReport& report) {
  for (Trial& trial : report.trials) {
    trial.runtime = report.plan.runtime;
    trial.providers = report.plan.providers;
    if (trial.verdict != Verdict::baseline) trial.rewrites = describe(report.plan.recipe);
  }
  // The search began with the winner at its defaults.
  Trial& start = report.trials.at(1);
  if (race.winning_row != 0 && start.name == "default") start.name = race.winner.name();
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

std::size_t add_precision_rows(const PrecisionRace& race, const Settings& settings,
                               TuneReport& report) {
  const std::size_t first = report.trials.size();
  for (Trial row : race.trials) {
    row.runtime = report.plan.runtime;
    row.settings = settings;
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
    trial.runtime = start.runtime;
    trial.providers = start.providers;
    trial.rewrites = start.rewrites;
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

void describe_work(const Job& job, std::size_t batch, TuneReport& report) {
  const std::size_t rows = rows_a_call(job);
  if (job.is_text()) {
    report.items = "texts";
    report.baseline = batch == 1
                          ? "default options, one text at a time"
                          : fmt::format("default options, batches of {} in file order", batch);
  } else if (job.task == kTranscribeTask) {
    report.items = "clips";
    report.baseline = "default options, one clip at a time";
  } else {
    report.items = rows > 0 && job.goal == Goal::throughput ? "rows" : "calls";
    if (job.task == kClassifyTask && (rows <= 1 || report.items == "rows")) report.items = "images";
    report.baseline = "default options, one call at a time";
    if (rows > 0) {
      report.baseline += ", " + counted(static_cast<std::int64_t>(rows), "row") + " each";
    }
  }
  if (const int threads = report.trials[0].settings.threads; threads > 0) {
    report.baseline += ", on " + counted(threads, "thread");
  }
}

void add_notes(const Job& job, bool random, const std::string& variance, TuneReport& report) {
  const Settings& settings = report.plan.settings;
  if (random) {
    report.notes.emplace_back(
        "The model gives other outputs on every run, so they were only checked for NaN and Inf, "
        "and its graph was left alone.");
    for (Trial& trial : report.trials) trial.relative_error.reset();
  }
  if (!variance.empty()) {
    report.notes.push_back(fmt::format(
        "The exact plan runs one text at a time, since batching changes this model's vectors: {}.",
        variance));
  }
  if (report.plan.accuracy != Accuracy::exact) {
    report.notes.emplace_back(
        "The plan passed only the limits that you set, so it counts as `fast`.");
  }
  if (job.task == kTensorsTask && settings.batch == 0 && settings.streams > 1) {
    report.notes.push_back(
        fmt::format("This speed needs {} calls at a time (Callers::many); a single caller gets all "
                    "the threads.",
                    settings.streams));
  }
}

void note_replaced(const Plan& earlier, TuneReport& report) {
  const Plan& plan = report.plan;
  const bool both_exact = earlier.accuracy == Accuracy::exact && plan.accuracy == Accuracy::exact;
  if (plan.task == kEmbedTask && !both_exact && earlier.recipe.rewrites != plan.recipe.rewrites) {
    report.notes.emplace_back(
        "Vectors differ slightly from those of the plan that was in use, and have another "
        "`fingerprint`: make stored ones again.");
  }
}

void rethrow_for_user(const Error& error, const TuneOptions& options, double elapsed) {
  const bool generated =
      options.texts.empty() && options.calls.empty() && !options.images && !options.clips;
  if (error.code() == ErrorCode::cancelled) {
    throw Error(
        error.code(), "tuning was interrupted", "nothing had been measured yet",
        "let it run for a few seconds; from then on an interrupt keeps the best plan so far");
  }
  if (error.code() == ErrorCode::timeout && elapsed >= options.budget.count()) {
    throw Error(
        error.code(), "the budget is too short for this model",
        fmt::format("{:.3g} s did not allow loading, checking and timing it twice",
                    options.budget.count()),
        "raise `--budget` to at least 30 times what one call takes, or pass smaller inputs");
  }
  if (generated &&
      (error.code() == ErrorCode::runtime || error.code() == ErrorCode::invalid_input)) {
    throw Error(error.code(), "the model does not work on generated inputs", error.cause(),
                "pass real ones with `--inputs`, or other shapes with `--shapes`");
  }
  throw Error(error);
}

}  // namespace ortune
