#pragma once

// What the stages of tune() share, and the steps that they all take with a candidate.

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "measure/race.h"
#include "ortune/error.h"
#include "ortune/tune.h"
#include "tune/environment.h"
#include "tune/gate.h"
#include "tune/inputs.h"
#include "tune/space.h"
#include "tune/survey.h"

namespace ortune {

/// One run of tune().
struct Tuning {
  [[nodiscard]] const Task& task() const { return *inputs.timed.task; }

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
};

struct Started {
  std::unique_ptr<Instance> instance;
  Answers answers;  ///< To the checked items.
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

/// A row of the report, with no results yet.
Trial trial_of(std::string name, const Candidate& candidate);

/// Puts an error in the row of the candidate that caused it. A timeout leaves it `unfinished`.
void record_failure(Trial& trial, const Error& error);

}  // namespace ortune
