// The search for settings, on the simulated machine.

#include <algorithm>
#include <cmath>
#include <set>

#include "tune/simulated_machine.h"

namespace ortune::test {
namespace {

constexpr Settings kDefaults{.threads = 4, .streams = 4, .batch_tokens = 256, .lend_threads = true};

/// The defaults take 3 ms a text, and plain ONNX Runtime takes 12.
struct Simulation {
  explicit Simulation(unsigned seed = 1) : machine(seed) {}

  TuneReport run(std::optional<double> budget = 60) {
    machine.cost = [&](const Candidate& of) {
      if (of.settings.threads == 0) return plain_cost;
      return relative_cost(of.settings) * (of.settings.threads < 4 ? 2 : 1);
    };
    machine.loss = [&](const Candidate& of, const Item&, double) {
      return of.settings.threads > 0 && inaccurate(of.settings) ? 0.1 : 0;
    };
    return machine.tune(budget);
  }

  SimulatedMachine machine;
  std::function<double(const Settings&)> relative_cost = [](const Settings&) { return 1.0; };
  std::function<bool(const Settings&)> inaccurate = [](const Settings&) { return false; };
  double plain_cost = 4;
};

double two_gains(const Settings& settings) {
  return (settings.streams == 2 ? 0.8 : 1.0) * (settings.arena ? 1.0 : 0.85);
}

double gain_from(const std::vector<Gain>& gains, GainSource source) {
  const auto found = std::ranges::find(gains, source, &Gain::source);
  return found == gains.end() ? 1 : found->ratio;
}

TEST(Search, CombinesGainsFromSeveralGroupsAndSaysWhereTheyCameFrom) {
  Simulation test;
  test.relative_cost = two_gains;
  const TuneReport report = test.run();
  EXPECT_EQ(report.plan.settings.streams, 2);
  EXPECT_FALSE(report.plan.settings.arena);
  EXPECT_NEAR(report.plan.speedup.value, 4 / 0.68, 0.3);
  const double claim = report.plan.over_careful.value_or(Ratio{}).value;
  EXPECT_NEAR(claim, 1 / 0.68, 0.05);
  EXPECT_EQ(trial_named(report.trials, "default").verdict, Verdict::slower);
  EXPECT_NEAR(gain_from(report.gains, GainSource::threads), 1 / 0.8, 0.06);
  EXPECT_NEAR(gain_from(report.gains, GainSource::options), 1 / 0.85, 0.1);
  double product = 1;
  for (const Gain& gain : report.gains) product *= gain.ratio;
  EXPECT_NEAR(product, claim, 1e-9);
  EXPECT_NEAR(gain_from(report.gains_of_care, GainSource::batching), 4, 0.3);
}

TEST(Search, ClaimsNoGainWhenEverythingIsNoise) {
  int honest = 0;
  for (unsigned seed = 0; seed < 40; ++seed) {
    Simulation test(seed);
    test.machine.noise = 0.06;
    honest += test.run().plan.over_careful.value_or(Ratio{}).low <= 1 ? 1 : 0;
  }
  EXPECT_GE(honest, 38);
}

TEST(Search, IgnoresAGainTooSmallToMatter) {
  Simulation test;
  test.machine.noise = 0.0001;
  test.relative_cost = [](const Settings& s) { return s.arena ? 1 : 0.99; };
  EXPECT_EQ(test.run().plan.settings, kDefaults);
}

TEST(Search, DropsClearLosersEarlyAndTimesPlainOnnxRuntimeLittle) {
  const TuneReport report = Simulation().run();
  const Trial loser = trial_named(report.trials, "2 threads");
  EXPECT_EQ(loser.verdict, Verdict::slower);
  EXPECT_LE(loser.rounds, 2);
  EXPECT_EQ(report.trials[0].rounds, 3);
}

TEST(Search, NeverTakesAFasterCandidateThatFailsTheGate) {
  Simulation test;
  test.relative_cost = [](const Settings& s) { return s.arena ? 1 : 0.1; };
  test.inaccurate = [](const Settings& s) { return !s.arena; };
  const TuneReport report = test.run();
  EXPECT_TRUE(report.plan.settings.arena);
  EXPECT_EQ(trial_named(report.trials, "no arena").verdict, Verdict::inaccurate);
}

TEST(Search, RunsOneTextAtATimeIfBatchingChangesTheAnswer) {
  Simulation test;
  test.inaccurate = [](const Settings& s) { return s.batch != 1; };
  EXPECT_EQ(test.run().plan.settings.batch, 1);

  Simulation hopeless;
  hopeless.machine.prepare(different_texts(50));
  hopeless.inaccurate = [](const Settings&) { return true; };
  expect_error(ErrorCode::runtime, "accuracy", [&] { hopeless.run(); });
}

TEST(Search, AWinnerThatCrashesLaterIsNotThePlan) {
  Simulation test;
  int turns = 0;
  test.relative_cost = [&](const Settings& s) {
    if (s.streams == 2 && ++turns > 20) throw Error(ErrorCode::crashed, "died");
    return s.streams == 2 ? 0.5 : 1.0;
  };
  const TuneReport report = test.run();
  EXPECT_GT(turns, 20);
  EXPECT_NE(report.plan.settings.streams, 2);
}

TEST(Search, RestartsTheDefaultsIfTheyCrashOnce) {
  Simulation test;
  test.machine.noise = 0;
  bool crashed = false;
  test.relative_cost = [&](const Settings& s) {
    if (s == kDefaults && !std::exchange(crashed, true)) throw Error(ErrorCode::crashed, "died");
    return 1.0;
  };
  const TuneReport report = test.run();
  EXPECT_EQ(trial_named(report.trials, "default").verdict, Verdict::chosen);
  EXPECT_EQ(std::ranges::count(report.trials, Verdict::crashed, &Trial::verdict), 1);
}

TEST(Search, AModelThatFailsLaterIsAnError) {
  Simulation test;
  test.relative_cost = [&](const Settings&) {
    if (test.machine.now() > 10) throw Error(ErrorCode::runtime, "bad index", "cause", "hint");
    return 1.0;
  };
  test.machine.prepare(different_texts(50));
  expect_error(ErrorCode::runtime, "bad index", [&] { test.run(); });
}

TEST(Search, VerySlowPlainOnnxRuntimeIsNoHang) {
  Simulation test;
  test.plain_cost = 40;
  const TuneReport report = test.run();
  EXPECT_EQ(report.trials[0].verdict, Verdict::baseline);
  EXPECT_NEAR(report.plan.speedup.value, 40, 3);
}

TEST(Search, FindsTheBestBatchSizeInEitherDirectionWithAllStreamsFilled) {
  for (const int best : {1, 4, 64, 128}) {
    SimulatedMachine machine;
    machine.prepare_rows(1024);
    machine.cost = [&](const Candidate& of) {
      const double away = std::abs(std::log2(static_cast<double>(of.settings.batch) / best));
      return (1 + (0.1 * away)) * (of.settings.streams == 4 ? 1 : 1.4);
    };
    const Settings settings = machine.tune(std::nullopt).plan.settings;
    EXPECT_EQ(settings.batch, best);
    EXPECT_EQ(settings.streams, 4);
  }
}

TEST(Search, ChoosesAndAnnouncesABudgetThatSuitsTheModel) {
  std::vector<double> budgets;
  for (const double item_seconds : {0.0001, 0.02, 5.0}) {
    Simulation test;
    test.machine.item_seconds = item_seconds;
    test.machine.load_seconds = [&](const Candidate&) { return std::min(100 * item_seconds, 3.0); };
    const TuneReport report = test.run(std::nullopt);
    EXPECT_LE(test.machine.now(), report.budget_seconds + 1e-6);
    EXPECT_THAT(joined(test.machine.log), HasSubstr("will take about"));
    budgets.push_back(report.budget_seconds);
  }
  EXPECT_THAT(budgets, ElementsAre(testing::AllOf(testing::Ge(20), testing::Le(30)),
                                   testing::AllOf(testing::Gt(30), testing::Lt(600)), 600));
}

TEST(Search, AShortBudgetStillSavesAPlanAndNamesOneThatWouldDo) {
  for (const double budget : {0.001, 2.5, 5.0, 10.0}) {
    Simulation test;
    test.relative_cost = two_gains;
    const TuneReport report = test.run(budget);
    EXPECT_TRUE(exists(report.saved_to));
    EXPECT_LE(test.machine.now(), std::max(budget, 2.0)) << budget;
    ASSERT_TRUE(report.needed_seconds) << budget;

    Simulation again;
    again.relative_cost = two_gains;
    const TuneReport longer = again.run(report.needed_seconds);
    EXPECT_DOUBLE_EQ(two_gains(longer.plan.settings), 0.8 * 0.85) << budget;
  }
}

TEST(Search, TuningAgainNeverReplacesAPlanWithASlowerOne) {
  for (const double budget : {0.001, 3.0, 6.0, 12.0, 60.0}) {
    Simulation test;
    test.relative_cost = two_gains;
    const Settings best = test.run().plan.settings;
    const TuneReport again = test.run(budget);
    EXPECT_EQ(two_gains(Plan::load(again.saved_to).settings), two_gains(best)) << budget;
  }
}

TEST(Search, AnEarlierPlanGivesWayToAFasterOne) {
  Simulation test;
  test.relative_cost = two_gains;
  test.run();
  test.relative_cost = [](const Settings& s) { return 1 / two_gains(s); };
  EXPECT_EQ(two_gains(test.run().plan.settings), 1);
}

TEST(Search, AnInterruptKeepsTheBestSoFar) {
  std::set<int> streams;
  for (int second = 5; second < 25; ++second) {
    Simulation test;
    test.relative_cost = two_gains;
    test.machine.cancel_at = second;
    const TuneReport report = test.run();
    EXPECT_TRUE(report.interrupted);
    streams.insert(Plan::load(report.saved_to).settings.streams);
  }
  EXPECT_TRUE(streams.contains(2) && streams.contains(4));
}

TEST(Search, LoadsEachCandidateAboutOnceButNoMoreThanMemoryAllows) {
  Simulation roomy;
  roomy.relative_cost = two_gains;
  const std::size_t candidates = roomy.run().trials.size();
  EXPECT_LE(roomy.machine.loads, candidates + 5);

  Simulation test;
  test.relative_cost = two_gains;
  test.machine.environment.memory = 0;
  EXPECT_EQ(test.run(120).plan.settings.streams, 2);
  EXPECT_LE(test.machine.most_loaded, 4U);
}

}  // namespace
}  // namespace ortune::test
