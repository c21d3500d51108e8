#include "tune/notes.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/strings.h"

namespace ortune {
namespace {

std::string describe_plain(const Tuning& tuning) {
  const Survey& survey = tuning.survey;
  std::string text = "default options, ";
  if (survey.work.batching() == Batching::rows) {
    text += "one call at a time";
    const std::size_t rows = survey.work.rows.empty() ? survey.rows : survey.baseline_batch;
    if (rows > 0) text += fmt::format(", {} each", counted(static_cast<std::int64_t>(rows), "row"));
  } else {
    text += survey.baseline_batch == 1
                ? fmt::format("one {} at a time", tuning.task().spec().noun)
                : fmt::format("batches of {} in file order", survey.baseline_batch);
  }
  if (const int threads = survey.baseline.settings.threads; threads > 0) {
    text += ", on " + counted(threads, "thread");
  }
  return text;
}

std::string describe_careful(const Tuning& tuning, const Settings& settings) {
  const Survey& survey = tuning.survey;
  const Batching batching = survey.work.batching();
  std::string batches = fmt::format(
      "one {} at a time", batching == Batching::rows ? "call" : tuning.task().spec().noun);
  if (tuning.options.goal == Goal::throughput && settings.batch != 1) {
    if (batching == Batching::tokens) batches = "batches sorted by length";
    if (settings.batch > 1) batches = fmt::format("batches of {}", settings.batch);
  }
  if (settings.streams == 1) {
    return fmt::format("{}, on {}", batches, counted(settings.threads, "thread"));
  }
  return fmt::format("{}, on each of {} streams of {}", batches, settings.streams,
                     counted(settings.threads / settings.streams, "thread"));
}

std::vector<std::string> notes_on(const Tuning& tuning, const TuneReport& report) {
  const Survey& survey = tuning.survey;
  const Plan& plan = report.plan;
  std::vector<std::string> notes;
  if (survey.random) {
    notes.emplace_back(
        "The model gives other outputs on every run, so they were only checked for NaN and Inf, "
        "and its graph was left alone.");
  }
  if (!survey.variance.empty()) {
    notes.push_back(fmt::format(
        "The exact plan runs one {} at a time, since batching changes this model's answers: {}.",
        tuning.task().spec().noun, survey.variance));
  }
  if (plan.accuracy != Accuracy::exact && plan.quality.empty()) {
    notes.emplace_back("The plan passed only the limits that you set, so it counts as `fast`.");
  }
  if (!plan.quality.empty() && report.stricter.empty()) {
    notes.emplace_back("No exact plan keeps to the limits, so none is saved.");
  }
  if (plan.quality.empty() && std::ranges::any_of(report.trials, &Trial::lossy)) {
    const bool unfinished = std::ranges::any_of(report.trials, [](const Trial& trial) {
      return trial.lossy && trial.verdict == Verdict::unfinished;
    });
    notes.emplace_back(
        unfinished ? "There was no time to check every lower precision, so the model keeps its own."
                   : "No lower precision was both accurate enough and faster, so the model keeps "
                     "its own.");
  }
  if (survey.work.batching() == Batching::rows && plan.settings.batch == 0 &&
      plan.settings.streams > 1) {
    notes.push_back(
        fmt::format("This speed needs {} calls at a time (Callers::many); a single caller gets all "
                    "the threads.",
                    plan.settings.streams));
  }
  return notes;
}

/// The fastest of the candidates that lost with this verdict, if it is clearly faster than the
/// plan.
void note_faster_loser(const TuneReport& report, Verdict verdict, const char* but,
                       std::vector<std::string>& unused) {
  const auto speed_of = [&](const Trial& trial) {
    return trial.verdict == verdict ? trial.items_per_second.value_or(0) : 0;
  };
  const Trial& fastest = *std::ranges::max_element(report.trials, {}, speed_of);
  const Trial& plan = *std::ranges::find(report.trials, Verdict::chosen, &Trial::verdict);
  const double ratio = speed_of(fastest) / plan.items_per_second.value_or(INFINITY);
  if (ratio < 1.05 || fastest.detail.empty()) return;
  unused.push_back(fmt::format("`{}` was {:.2f} times as fast as the plan, but {}: {}.",
                               fastest.name, ratio, but, fastest.detail));
}

std::vector<std::string> unused_speed(const Tuning& tuning, const TuneReport& report) {
  std::vector<std::string> unused = describe_misses(report.fusion);
  note_faster_loser(report, Verdict::inaccurate, "not accurate enough", unused);
  note_faster_loser(report, Verdict::unfinished, "it could not be finished", unused);
  if (tuning.inputs.generated && !tuning.options.accuracy && report.plan.quality.empty() &&
      !tuning.survey.random && !offers_for(tuning.inputs.parts, tuning.survey.baseline).empty()) {
    unused.emplace_back(
        "lower precision was not tried: it has to be checked on real inputs, from `--inputs`.");
  }
  return unused;
}

}  // namespace

void describe_tuning(const Tuning& tuning, const Settings& careful, TuneReport& report) {
  const Survey& survey = tuning.survey;
  report.items = fmt::format("{}s", tuning.task().spec().noun);
  if (survey.work.batching() == Batching::rows && survey.work.rows.empty()) report.items = "calls";
  report.inputs = tuning.inputs.description;
  report.baseline = describe_plain(tuning);
  report.careful = describe_careful(tuning, careful);
  report.unused = unused_speed(tuning, report);
  for (const auto& some :
       {tuning.inputs.notes, tuning.notes, notes_on(tuning, report), tuning.environment.notes}) {
    report.notes.insert(report.notes.end(), some.begin(), some.end());
  }
  report.worth_installing = tuning.environment.worth_installing;
  report.compile_seconds = tuning.compile_seconds;
}

std::string describe_change(const Tuning& tuning, const std::optional<Plan>& before,
                            const std::optional<Plan>& after) {
  const Candidate& reference = tuning.environment.reference;
  const Plan none{.runtime = reference.runtime, .providers = reference.providers};
  const auto numbers_of = [&](const std::optional<Plan>& plan) {
    const Plan& of = plan ? *plan : none;
    return std::tuple(of.accuracy == Accuracy::exact ? std::vector<Rewrite>() : of.recipe.rewrites,
                      of.runtime, of.providers, of.module_providers);
  };
  if (numbers_of(before) == numbers_of(after)) return {};
  std::string text = fmt::format(
      "Commands will now give slightly other numbers than {}, under another `fingerprint`.",
      before ? "with the earlier plan" : "before");
  if (is_vector(tuning.task().spec().result)) {
    text += " Make stored vectors again, so that they match new ones.";
  }
  if (after && after->accuracy != Accuracy::exact && after->providers == none.providers &&
      numbers_of(before) == numbers_of({})) {
    text += " `--accuracy exact` keeps the old numbers.";
  }
  return text;
}

void rethrow_for_user(const Error& error, const Tuning& tuning) {
  if (error.code() == ErrorCode::cancelled) {
    throw Error(
        error.code(), "tuning was interrupted", "nothing had been measured yet",
        "let it run for a few seconds; from then on an interrupt keeps the best plan so far");
  }
  if (tuning.inputs.generated &&
      (error.code() == ErrorCode::runtime || error.code() == ErrorCode::invalid_input)) {
    throw Error(error.code(), "the model does not work on generated inputs", error.cause(),
                "pass real ones with `--inputs`, or other shapes with `--shapes`");
  }
  throw Error(error);
}

}  // namespace ortune
