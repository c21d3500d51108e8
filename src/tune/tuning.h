#pragma once

// What the stages of tune() share, and the steps that they all take with a candidate.

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "measure/budget.h"
#include "measure/race.h"
#include "ortune/error.h"
#include "ortune/tune.h"
#include "tune/environment.h"
#include "tune/gate.h"
#include "tune/inputs.h"
#include "tune/space.h"
#include "tune/survey.h"

namespace ortune {

/// The seconds that the survey sizes its work for, when tune() is to choose the budget.
inline constexpr double kNominalBudget = 60;

/// One run of tune().
struct Tuning {
  [[nodiscard]] const Task& task() const { return *inputs.timed.task; }
  /// The user has named a provider other than the CPU. The plan uses it, whatever its speed.
  [[nodiscard]] bool has_named_provider() const {
    return !is_auto(options.providers) && !environment.rivals.empty();
  }

  Runner& runner;
  const Context& context;
  const TuneOptions& options;
  const Environment& environment;
  const TuningInputs& inputs;
  Budget budget;
  Survey survey;
  double compile_seconds = 0;  ///< What the compile budget has paid for.
  double longest_compile = 0;
  std::vector<std::string> notes;
  std::vector<Recipe> recipes;  ///< Those that have been given their samples.
  bool cut_short = false;       ///< The budget left something untried.
};

/// Runs all stages, and saves the plans if the options ask for it.
TuneReport run_tuning(Tuning tuning);

LoadOptions load_options(const Tuning& tuning, const Candidate& candidate);

/// The main graph, fed with each of `items` by itself.
GraphRun graph_run(const Tuning& tuning, const Candidate& candidate, std::span<const Item> items);

/// The settings that may be tried with the candidate's provider and rewrites.
Space space_for(const Tuning& tuning, const Candidate& candidate);

/// For Batching::rows: the rows of each call, as batch_rows() gives them.
std::vector<std::size_t> rows_of_calls(const Workload& work);

struct Start {
  Workload work;
  std::span<const Item> checked;
  /// Its provider has not loaded the model before. Otherwise it gets the time to load again, even
  /// once the compile budget is spent.
  bool new_provider = false;
  bool also_alone = true;  ///< Run a few of the checked items by themselves too.
};

struct Started {
  std::unique_ptr<Instance> instance;
  Answers answers;     ///< To the checked items.
  double seconds = 0;  ///< What those took.
};

/// Loads a candidate and warms it up. On a provider other than the CPU, the compile budget pays for
/// this and sets the deadline.
Started start_trial(Tuning& tuning, const Candidate& candidate, Start start, Budget deadline);

/// The `exact` gate, on answers to the first few of the survey's checked items.
Judgement judge_exact(const Tuning& tuning, const Answers& answers);

/// Which limit on time or memory the instance breaks; empty if none.
std::string over_limits(const Tuning& tuning, Instance& instance, const Budget& deadline);

/// ", first made by the node ..." if one of `answers` to `items` holds NaN or Inf, and the node can
/// be found. Otherwise empty.
std::string where_non_finite(const Tuning& tuning, const Candidate& candidate,
                             std::span<const Item> items, const Results& answers,
                             const Budget& deadline);

/// The candidate's recipe, with the samples by which another machine checks it.
Recipe recipe_with_samples(Tuning& tuning, const Candidate& candidate);

/// A row of the report, with no results yet.
Trial trial_of(std::string name, const Candidate& candidate);

/// Puts an error in the row of the candidate that caused it. A timeout leaves it `unfinished`.
void record_failure(Trial& trial, const Error& error);

}  // namespace ortune
