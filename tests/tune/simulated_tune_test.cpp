// All of tune() on the simulated machine: which plan it picks, reports and saves.

#include <set>

#include "tune/simulated_machine.h"

namespace ortune::test {
namespace {

std::string notes_of(const TuneReport& report) { return joined(report.notes); }

/// Two streams, fusion, CUDA and each INT8 layer all make it faster.
double with_gains(const Candidate& of) {
  if (of.settings.threads == 0) return 4;
  const auto layers = static_cast<double>(SimulatedMachine::layers_of(of).size());
  const double streams = of.settings.streams == 2 ? 0.8 : 1;
  return (of.settings.threads < 4 ? 2 : streams) * (of.rewrites.empty() ? 1 : 0.7) *
         (of.is_on_cpu() ? 1 : 0.25) / (1 + (0.2 * layers));
}

void set_up_transformer(SimulatedMachine& machine, std::size_t texts) {
  machine.prepare_transformer(texts);
  machine.cost = with_gains;
  machine.layer_losses = {{"a", 0.0002}, {"b", 0.02}, {"c", 0.0002}};
}

TEST(SimulatedTune, PicksAndSavesTheFastestAccuratePlan) {
  for (unsigned seed = 0; seed < 5; ++seed) {
    SimulatedMachine machine(seed);
    set_up_transformer(machine, 600);
    machine.fusion = {
        {.rewrite = "fuse", .pattern = "attention", .missed = {{"of its mask", {"v"}}}}};
    const TuneReport report = machine.tune(120);
    const Plan saved = Plan::load(report.saved_to);
    EXPECT_EQ(saved.accuracy, Accuracy::close);
    EXPECT_EQ(saved.settings.streams, 2);
    EXPECT_THAT(SimulatedMachine::layers_of({.rewrites = saved.recipe.rewrites}),
                ElementsAre(testing::Key("a"), testing::Key("c")));
    EXPECT_NEAR(saved.speedup.value, 4 / (0.8 * 0.7 / 1.4), 0.5);
    ASSERT_EQ(report.stricter.size(), 1);
    EXPECT_EQ(report.stricter[0].recipe.rewrites.at(0).name, "fuse");
    EXPECT_EQ(trial_named(report.trials, "int8").verdict, Verdict::inaccurate);
    EXPECT_THAT(joined(report.unused), HasSubstr("of its mask"));
  }
}

TEST(SimulatedTune, KeepsToEveryBudget) {
  for (const double budget : {4.0, 8.0, 15.0, 30.0, 60.0, 600.0}) {
    SimulatedMachine machine;
    set_up_transformer(machine, 200);
    EXPECT_LE(with_gains(candidate_of(machine.tune(budget).plan)), budget < 8 ? 1 : 0.7) << budget;
    EXPECT_LE(machine.now(), budget + 1e-6);
  }
}

TEST(SimulatedTune, AFasterCandidateThatIsWrongCrashesOrHangsIsOnlyARow) {
  SimulatedMachine machine;
  machine.loss = [](const Candidate& of, const Item&, double) {
    return of.settings.arena ? 0 : 1e-5;
  };
  machine.cost = [](const Candidate& of) {
    if (of.settings.streams == 2) throw Error(ErrorCode::crashed, "died", "signal 11");
    if (!of.settings.memory_pattern) return 1e9;
    return of.settings.arena ? 1 : 0.1;
  };
  const TuneReport report = machine.tune();
  EXPECT_EQ(machine.cost(candidate_of(report.plan)), 1);
  EXPECT_EQ(trial_named(report.trials, "no arena").verdict, Verdict::inaccurate);
  EXPECT_EQ(trial_named(report.trials, "2 streams").verdict, Verdict::crashed);
  EXPECT_EQ(trial_named(report.trials, "pattern").verdict, Verdict::hung);
  EXPECT_TRUE(exists(report.saved_to));
}

TEST(SimulatedTune, NanInTheModelAsGivenIsTracedToItsNode) {
  SimulatedMachine machine;
  machine.loss = [](const Candidate&, const Item&, double) { return NAN; };
  expect_error(ErrorCode::invalid_input, "NaN or Inf, first made by the node `culprit`",
               [&] { machine.tune(); });
}

TEST(SimulatedTune, AModelThatSeesItsPaddingGetsAPlanWithoutBatches) {
  SimulatedMachine machine;
  machine.invariance = [](const Candidate&) { return 0.99; };
  const TuneReport report = machine.tune();
  for (const Trial& trial : std::span(report.trials).subspan(1)) EXPECT_EQ(trial.settings.batch, 1);
  EXPECT_THAT(notes_of(report), HasSubstr("one text at a time"));
  machine.options.overrides.batch = 8;
  expect_error(ErrorCode::invalid_argument, "batching changes", [&] { machine.tune(); });
}

TEST(SimulatedTune, APlanThatNeededALooserGateIsNotCalledExact) {
  SimulatedMachine machine;
  machine.invariance = [](const Candidate&) { return 0.99; };
  machine.options.gate = {.max_relative_error = 100, .min_invariance = 0};
  const Plan plan = machine.tune().plan;
  EXPECT_EQ(plan.accuracy, Accuracy::fast);
  EXPECT_EQ(plan.gate.max_relative_error, 100);
}

TEST(SimulatedTune, ARandomModelKeepsItsGraph) {
  SimulatedMachine machine;
  set_up_transformer(machine, 200);
  machine.loss = [&](const Candidate&, const Item&, double) {
    return std::uniform_real_distribution()(machine.random);
  };
  const TuneReport report = machine.tune();
  EXPECT_THAT(notes_of(report), HasSubstr("other outputs on every run"));
  for (const Trial& trial : report.trials) {
    EXPECT_EQ(trial.settings.optimization, Optimization::all);
    EXPECT_EQ(trial.rewrites, "");
  }
}

TEST(SimulatedTune, TextsWithTheSameTokensCountOnce) {
  std::vector<std::string> texts;
  for (const std::string& text : different_texts(10)) {
    for (std::size_t spaces = 0; spaces < 18; ++spaces) {
      texts.push_back(text + std::string(spaces, ' '));
    }
  }
  SimulatedMachine machine;
  machine.prepare(texts);
  EXPECT_THAT(notes_of(machine.tune()), HasSubstr("under 100 real inputs (here 10)"));
}

TEST(SimulatedTune, ThePlanHoldsNothingOfTheInputs) {
  SimulatedMachine machine;
  machine.prepare({"confidential words", "more"});
  const TuneReport report = machine.tune();
  EXPECT_THAT(notes_of(report), HasSubstr("under 100 real inputs (here 2)"));
  EXPECT_THAT(Plan::load(report.saved_to).to_json(), testing::Not(HasSubstr("confidential")));
}

TEST(SimulatedTune, TuningAgainSaysIfStoredVectorsAreOutdated) {
  SimulatedMachine machine;
  set_up_transformer(machine, 600);
  EXPECT_THAT(machine.tune(120).changed_results, HasSubstr("stored vectors"));
  EXPECT_EQ(machine.tune(120).changed_results, "");
  machine.options.accuracy = Accuracy::exact;
  machine.inputs.standards.clear();
  EXPECT_THAT(machine.tune().changed_results, HasSubstr("the earlier plan"));
}

TEST(SimulatedTune, ShrinksBatchesToKeepToALimit) {
  SimulatedMachine machine;
  machine.cost = [](const Candidate& of) { return of.settings.batch_tokens > 100 ? 1 : 2; };
  machine.options.max_memory = 100'000'000;
  EXPECT_EQ(machine.tune().plan.settings.batch_tokens, 64);
  machine.options.max_p95 = std::chrono::microseconds(1);
  expect_error(ErrorCode::over_limit, "p95 is", [&] { machine.tune(); });
}

TEST(SimulatedTune, CompilingIsPaidForByItsOwnBudget) {
  SimulatedMachine machine;
  machine.add_rival("openvino");
  machine.cost = with_gains;
  machine.load_seconds = [](const Candidate& of) { return of.is_on_cpu() ? 0.5 : 20; };
  machine.options.compile_budget = std::chrono::hours(1);
  const TuneReport report = machine.tune(30);
  EXPECT_THAT(report.plan.providers, ElementsAre(HasSubstr("openvino")));
  EXPECT_GT(report.compile_seconds, 40);
  EXPECT_LE(machine.now() - report.compile_seconds, 30 + 1e-6);
}

TEST(SimulatedTune, AnInterruptAtAnyStageKeepsTheBestPlanSoFar) {
  std::set<Accuracy> levels;
  for (int second = 4; second < 60; second += 4) {
    SimulatedMachine machine;
    set_up_transformer(machine, 200);
    machine.cancel_at = second;
    const TuneReport report = machine.tune(100);
    EXPECT_EQ(report.interrupted, machine.now() >= second);
    EXPECT_LE(with_gains(candidate_of(Plan::load(report.saved_to))), 1) << second;
    levels.insert(report.plan.accuracy);
  }
  EXPECT_THAT(levels, ElementsAre(Accuracy::exact, Accuracy::close));
}

}  // namespace
}  // namespace ortune::test
