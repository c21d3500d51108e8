// The order of tune()'s stages, and the split of the budget between them.

#include <fmt/format.h>

#include <algorithm>

#include "base/files.h"
#include "engine/plan_store.h"
#include "plan/recipe.h"
#include "tune/forecast.h"
#include "tune/notes.h"
#include "tune/recipes.h"
#include "tune/report.h"
#include "tune/saving.h"

namespace ortune {
namespace {

// For a budget that tune() chooses.
constexpr double kShortestBudget = 20;
constexpr double kLongestBudget = 600;
/// It goes up to this if the accuracy check alone would take over a third of the usual longest.
constexpr double kLongestToProve = 1200;

/// Throws for what rules tuning out, and notes what limits it.
void check_survey(Tuning& tuning) {
  const Survey& survey = tuning.survey;
  const Batching batching = survey.work.batching();
  if (const std::string failure = judge_finite(survey.reference).failure; !failure.empty()) {
    throw Error(ErrorCode::invalid_input, "the model as given does not pass the gate",
                failure + where_non_finite(tuning, survey.baseline, survey.checked,
                                           survey.reference, tuning.budget.next(kLongestBudget)),
                "pass `--inputs` that it gives finite outputs for");
  }

  // A batch size in a plan applies to all later inputs, so it must be known to be harmless.
  const std::optional<int> batch = tuning.options.overrides.batch;
  if (!survey.variance.empty() && batch.value_or(1) != 1) {
    throw Error(ErrorCode::invalid_argument, "batching changes this model's answers",
                survey.variance, "leave out `--batch`");
  }
  if ((batching == Batching::rows || batching == Batching::items) && survey.rows == 0 &&
      batch.value_or(0) > (tuning.options.goal == Goal::latency ? 1 : 0)) {
    throw Error(ErrorCode::invalid_argument, "cannot tune this model with a batch size",
                "its rows have not proved independent of each other",
                "leave out `--batch`; or pass inputs of several rows, and "
                "`--assume-independent-rows` if you know that they are");
  }

  if (survey.baseline.settings != tuning.environment.reference.settings) {
    tuning.notes.push_back(
        fmt::format("ONNX Runtime's optimiser breaks this graph, so every candidate and the "
                    "baseline have `--optimization {}`.",
                    to_string(survey.baseline.settings.optimization)));
  }
  if (batching == Batching::rows && survey.rows == 0 && rows_of_calls(survey.work)[0] > 1) {
    tuning.notes.emplace_back(
        "Calls run whole, since the graph does not prove its rows independent. `--verbose` says "
        "why, and `--assume-independent-rows` declares that they are.");
  }
}

/// It only informs the user, so it gets little time and may fail.
std::vector<FusionReport> report_fusion(const Tuning& tuning, Candidate winner,
                                        const Budget& deadline) try {
  if (tuning.survey.random || exact_rewrites(tuning.inputs.parts, winner, true).empty()) return {};
  winner.rewrites = of_main_graph(winner.rewrites);
  // With no rewrites, the report would be on those of the CPU.
  if (winner.rewrites.empty() && !winner.provider().spec->recipe.empty()) return {};
  const ProviderSpec& provider = *winner.provider().spec;
  if (const auto check = kernel_check(provider.recipe); check && is_lossy(winner.rewrites)) {
    winner.rewrites.push_back(*check);
  }
  return left_by_recipe(
      provider, tuning.runner.report_fusion(graph_run(tuning, winner, {}), deadline.timeout()));
} catch (const Error& error) {
  if (error.code() == ErrorCode::cancelled) throw;
  return {};
}

std::string in_words(double seconds) {
  return seconds <= 180 ? fmt::format("{:g} s", seconds)
                        : fmt::format("{:g} minutes", seconds / 60);
}

/// Runs the stages, and gathers what the report needs besides their choices.
class StageOrder {
 public:
  explicit StageOrder(Tuning& tuning) : tuning_(tuning), field_(tuning) {}

  TuneReport run(const Plan& identity) {
    begin("measuring");
    tuning_.survey = run_survey(tuning_, budget_.next(std::max(budget_.left(), kLongestBudget)));
    check_survey(tuning_);
    const LossyGoal goal = settle_lossy_goal(tuning_);
    bool interrupted = false;
    try {
      open(goal);
      search(goal);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::cancelled || choices_.best() == nullptr) throw;
      interrupted = true;
    }
    // Other settings would only hide an input that the model cannot run.
    if (const Entry& defaults = *choices_.defaults; defaults.trial.verdict == Verdict::failed) {
      if (defaults.error) throw Error(*defaults.error);
    }
    confirm(field_, choices_);
    if (choices_.best() == nullptr) reject_all();

    TuneReport report = report_on(field_, choices_, identity);
    report.interrupted = interrupted;
    report.fusion = fusion_;
    report.lossy_gate = lossy_gate_;
    report.budget_seconds = budget_.seconds();
    tuning_.cut_short |= std::ranges::any_of(field_.entries(), [](const Entry& entry) {
      return !entry.started && !entry.has_failed() && !entry.trial.detail.empty();
    });
    // A budget that tune() chose is too short only if the model needs more than the longest.
    if (tuning_.cut_short && !interrupted &&
        (tuning_.options.budget || needed_ > std::max(kLongestBudget, budget_.seconds()))) {
      report.needed_seconds = rounded_budget(std::max(needed_, 1.5 * budget_.seconds()));
    }
    describe_tuning(tuning_, choices_.careful->candidate.settings, report);
    return report;
  }

 private:
  void begin(const char* phase) {
    budget_.status().phase = phase;
    budget_.status().current.clear();
    if (choices_.careful != nullptr) show_best(field_, choices_);
    budget_.report_progress();
  }

  /// Makes the first plan, and finds out how long the rest should take.
  void open(const LossyGoal& goal) {
    const bool chooses_budget = !tuning_.options.budget;
    if (chooses_budget) budget_.resize(kLongestBudget);
    open_race(field_, choices_);
    need_ = forecast(field_, choices_, goal);
    needed_ = budget_.spent() + need_.total() + closing_seconds();
    if (!chooses_budget) return;
    const double longest =
        std::clamp(rounded_budget(3 * need_.proof), kLongestBudget, kLongestToProve);
    budget_.resize(std::clamp(rounded_budget(needed_), kShortestBudget, longest));
    budget_.set_known_length(true);
    tuning_.context.log(
        LogLevel::info,
        fmt::format("tuning this model will take about {}; `--budget` sets another time",
                    in_words(budget_.seconds())));
  }

  /// For loading the saved plan once.
  [[nodiscard]] double closing_seconds() const { return 2 * tuning_.survey.start_seconds; }

  void search(const LossyGoal& goal) {
    const Budget end = budget_.next(budget_.left() - closing_seconds());
    const double all = end.left();
    const double usual_share = std::clamp(need_.final / need_.total(), 0.15, 0.22);
    const double for_a_claim =
        1.5 * field_.cost({choices_.defaults, choices_.careful, choices_.plain}, kLeastRounds);
    const Budget last = end.slice(
        1 - (for_a_claim < all / 2 ? std::max(usual_share, for_a_claim / all) : usual_share));
    const auto time_for = [&](double need) {
      return Deadlines{last.next(std::min(last.left(), all * need / need_.total())), last};
    };

    begin("providers and fusion");
    race_earlier(field_, choices_, time_for(0));
    settle_careful(field_, choices_, time_for(need_.careful).planned);
    race_forms(field_, choices_, time_for(need_.forms));
    if (const Entry* exact = choices_.exact.leader) {
      recipe_with_samples(tuning_, exact->candidate);
      fusion_ = report_fusion(tuning_, exact->candidate, end.slice(0.15));
    }

    // It may take the time that the settings would have had, since it gains far more.
    if (need_.lossy > 0) begin("precision");
    lossy_gate_ = race_lossy(field_, choices_, goal, time_for(need_.lossy + (need_.settings / 2)));
    // On a device, the lower precision's recipe may have other steps than the exact plan's.
    if (const Entry* best = choices_.best();
        best != nullptr && best != choices_.exact.leader && !best->on_cpu) {
      fusion_ = report_fusion(tuning_, best->candidate, end.slice(0.15));
    }

    begin("settings");
    search_settings(field_, choices_, last);
    begin("final timing");
    pick_careful(field_, choices_);
    run_final(field_, choices_, end);
  }

  [[noreturn]] void reject_all() const {
    const Entry* last = choices_.defaults;
    for (const Entry& entry : field_.entries()) {
      if (entry.trial.verdict == Verdict::over_limit) last = &entry;
    }
    if (last->trial.verdict == Verdict::over_limit) {
      throw Error(ErrorCode::over_limit, "no settings keep to the limit",
                  "with the smallest batch, " + last->trial.detail,
                  "raise the limit, or use a smaller model or a faster provider");
    }
    for (const Entry& entry : field_.entries()) {
      if (entry.error && entry.has_failed()) throw Error(*entry.error);
    }
    throw Error(ErrorCode::runtime, "no candidate could be timed", "their processes kept failing",
                "try again; the machine may be short of memory");
  }

  Tuning& tuning_;
  Budget& budget_ = tuning_.budget;
  Field field_;
  Choices choices_;
  Forecast need_;
  double needed_ = 0;  ///< Seconds, for all of tuning.
  std::vector<FusionReport> fusion_;
  Gate lossy_gate_;
};

/// Loads the plan as a command would. Empty if that fails.
std::string fingerprint_under(const Tuning& tuning, const TuneReport& report) try {
  const ScratchFolder scratch;
  const SessionOptions session{.runtime = tuning.options.runtime,
                               .cache = tuning.options.cache,
                               .ranges = tuning.options.ranges,
                               .plan_file = scratch.path() / "plan.json"};
  report.plan.save(session.plan_file);
  return tuning.runner.load({tuning.inputs.timed.task}, {session}, kLongestBudget)->fingerprint;
} catch (const Error& error) {
  tuning.context.log(LogLevel::debug, error.what());
  return {};
}

}  // namespace

TuneReport run_tuning(Tuning tuning) {
  const TuneOptions& options = tuning.options;
  const Environment& environment = tuning.environment;
  const double start = tuning.runner.now();
  if (options.max_p95 && tuning.inputs.timed.batching() == Batching::steps) {
    throw Error(ErrorCode::invalid_argument, "`--max-p95` does not apply to this model",
                fmt::format("a {} takes as many calls as it has tokens", tuning.task().spec().noun),
                "tune with `--goal latency`, and check with `ortune bench --max-p95`");
  }
  const TaskKey key = tuning.task().use().key;
  const Plan identity{.model_digest = tuning.task().model().digest(),
                      .task = key.name,
                      .task_options = key.options,
                      .goal = options.goal,
                      .gate = options.gate,
                      .runtime = environment.reference.runtime,
                      .providers = environment.reference.providers,
                      .machine = environment.machine};
  // A store that cannot take the plan should be known before the budget is spent.
  if (options.save) reserve_plan_file(tuning.context, identity);
  plan_in_use(tuning, options.plan_file);  // Likewise, a plan file that does not fit.
  tuning.budget.set_known_length(options.budget.has_value());

  TuneReport report;
  try {
    report = StageOrder(tuning).run(identity);
  } catch (const Error& error) {
    rethrow_for_user(error, tuning);
  }
  if (options.save) save_plans(tuning, report);
  const double before_loading = tuning.runner.now();
  if (!report.interrupted) report.fingerprint = fingerprint_under(tuning, report);
  if (!report.plan.device.empty()) report.compile_seconds += tuning.runner.now() - before_loading;
  tuning.budget.report_progress(true);
  report.seconds = tuning.runner.now() - start;
  return report;
}

}  // namespace ortune
