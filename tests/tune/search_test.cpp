#include "tune/search.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "tune/simulated_machine.h"

namespace ortune::test {
namespace {

constexpr Settings kDefaults{.threads = 4, .streams = 4, .batch_tokens = 256};

/// A search in which the defaults take 3 ms a text, and the baseline takes 12.
struct Simulation {
  explicit Simulation(unsigned seed = 1) : machine(seed) {}

  SearchResult run(double budget = 60) {
    machine.cost = [&](const Candidate& of) {
      return of.settings.threads == 0 ? baseline_cost : relative_cost(of.settings);
    };
    machine.loss = [&](const Candidate& of, const Item&, double) {
      return inaccurate(of.settings) ? 0.1 : 0;
    };
    Tuning tuning = machine.surveyed(budget);
    tuning.survey.scale = {.items = 2000,
                           .block = 32,
                           .item_seconds = 0.004,
                           .baseline_seconds = 0.004 * baseline_cost,
                           .slowest_seconds = 0.004 * baseline_cost,
                           .start_seconds = 0.5,
                           .least_round_seconds = least_round};
    return search(tuning, {.space = {.defaults = kDefaults, .batching = Batching::tokens}},
                  tuning.budget);
  }

  SimulatedMachine machine;
  std::function<double(const Settings&)> relative_cost = [](const Settings&) { return 1.0; };
  std::function<bool(const Settings&)> inaccurate = [](const Settings&) { return false; };
  double baseline_cost = 4;
  double least_round = 0;
};

const Trial& chosen(const SearchResult& result) { return result.trials[result.chosen]; }

double two_gains(const Settings& settings) {
  return (settings.streams == 2 ? 0.8 : 1.0) * (settings.arena ? 1.0 : 0.85);
}

TEST(Search, CombinesGainsFromSeveralStagesAndClaimsTheTrueRatio) {
  Simulation test;
  test.relative_cost = [](const Settings& s) { return s.threads < 4 ? 2 : two_gains(s); };
  const SearchResult result = test.run();
  EXPECT_EQ(chosen(result).settings.streams, 2);
  EXPECT_FALSE(chosen(result).settings.arena);
  EXPECT_NEAR(chosen(result).speedup.value_or(Ratio{}).value, 4 / 0.68, 0.2);
  EXPECT_EQ(trial_named(result.trials, "default").verdict, Verdict::slower);
}

TEST(Search, KeepsTheDefaultsWhenEverythingElseIsNoise) {
  int kept = 0;
  int claim_holds = 0;
  for (unsigned seed = 0; seed < 100; ++seed) {
    Simulation test(seed);
    test.machine.noise = 0.06;
    const Trial best = chosen(test.run());
    kept += best.settings == kDefaults ? 1 : 0;
    const Ratio claim = best.speedup.value_or(Ratio{});
    claim_holds += claim.low <= 4 && 4 <= claim.high ? 1 : 0;
  }
  EXPECT_GE(kept, 97);
  EXPECT_GE(claim_holds, 88);
}

TEST(Search, IgnoresAGainTooSmallToMatter) {
  Simulation test;
  test.machine.noise = 0.0001;
  test.relative_cost = [](const Settings& s) { return s.arena ? 1 : 0.99; };
  EXPECT_EQ(chosen(test.run()).settings, kDefaults);
}

TEST(Search, DropsClearLosersEarly) {
  Simulation test;
  test.relative_cost = [](const Settings& s) { return s.threads < 4 ? 3.0 : 1.0; };
  const Trial loser = trial_named(test.run().trials, "2 threads");
  EXPECT_EQ(loser.verdict, Verdict::slower);
  EXPECT_EQ(loser.rounds, 2);
}

TEST(Search, NeverTakesAFasterCandidateThatFailsTheGate) {
  Simulation test;
  test.relative_cost = [](const Settings& s) { return s.arena ? 1 : 0.1; };
  test.inaccurate = [](const Settings& s) { return !s.arena; };
  const SearchResult result = test.run();
  EXPECT_EQ(chosen(result).settings, kDefaults);
  EXPECT_EQ(trial_named(result.trials, "no arena").verdict, Verdict::inaccurate);
}

TEST(Search, RunsOneTextAtATimeIfBatchingChangesTheAnswer) {
  Simulation test;
  test.inaccurate = [](const Settings& s) { return s.batch != 1; };
  EXPECT_EQ(chosen(test.run()).settings.batch, 1);

  Simulation hopeless;
  hopeless.inaccurate = [](const Settings&) { return true; };
  expect_error(ErrorCode::runtime, "accuracy gate", [&] { hopeless.run(); });
}

TEST(Search, ACrashOrAHangIsARow) {
  Simulation test;
  test.relative_cost = [](const Settings& s) {
    if (s.streams == 1) throw Error(ErrorCode::crashed, "died", "signal 11");
    return s.arena ? 1 : 1e9;
  };
  const SearchResult result = test.run();
  EXPECT_EQ(trial_named(result.trials, "4 threads, 1024").verdict, Verdict::crashed);
  EXPECT_EQ(trial_named(result.trials, "4 threads, 1024").detail, "signal 11");
  EXPECT_EQ(trial_named(result.trials, "no arena").verdict, Verdict::hung);
  EXPECT_EQ(chosen(result).settings, kDefaults);
  EXPECT_LE(test.machine.now(), 60);
}

TEST(Search, AWinnerThatCrashesLaterIsNotThePlan) {
  Simulation test;
  test.relative_cost = [&](const Settings& s) {
    if (s.streams == 2 && test.machine.now() > 45) throw Error(ErrorCode::crashed, "died");
    return s.streams == 2 && s.threads == 4 ? 0.5 : 1.0;
  };
  EXPECT_EQ(chosen(test.run()).settings, kDefaults);
}

TEST(Search, RestartsTheDefaultsIfTheyCrashOnce) {
  Simulation test;
  bool crashed = false;
  test.relative_cost = [&](const Settings&) {
    if (!std::exchange(crashed, true)) throw Error(ErrorCode::crashed, "died");
    return 1.0;
  };
  const SearchResult result = test.run();
  EXPECT_EQ(chosen(result).name, "default");
  EXPECT_EQ(std::ranges::count(result.trials, Verdict::crashed, &Trial::verdict), 1);
}

TEST(Search, DefaultsThatFailLaterAreAnError) {
  Simulation test;
  test.relative_cost = [&](const Settings&) {
    if (test.machine.now() > 10) throw Error(ErrorCode::runtime, "bad index", "cause", "hint");
    return 1.0;
  };
  expect_error(ErrorCode::runtime, "bad index", [&] { test.run(); });
}

TEST(Search, AVerySlowBaselineIsNoHang) {
  Simulation test;
  test.baseline_cost = 40;
  const SearchResult result = test.run();
  EXPECT_EQ(result.trials[0].verdict, Verdict::baseline);
  EXPECT_NEAR(chosen(result).speedup.value_or(Ratio{}).value, 40, 2);
}

TEST(Search, StreamsAreNotJudgedOnRoundsTooShortToFillThem) {
  Simulation test;
  test.least_round = 0.9;
  test.baseline_cost = 30;
  test.relative_cost = [&](const Settings& s) {
    if (s.streams == 1) return 1.2;
    return test.machine.round_items < 128 ? 2.0 : 1.0;
  };
  EXPECT_EQ(chosen(test.run()).settings, kDefaults);
}

TEST(Search, KeepsToEveryBudget) {
  for (const double budget : {2.5, 5.0, 10.0, 30.0, 60.0, 600.0}) {
    Simulation test;
    test.relative_cost = two_gains;
    EXPECT_TRUE(chosen(test.run(budget)).speedup) << budget;
    EXPECT_LE(test.machine.now(), budget);
  }
  EXPECT_GT(Simulation().run(3).skipped, 0);
  EXPECT_EQ(Simulation().run(60).skipped, 0);
  Simulation test;
  EXPECT_THROW(test.run(0.7), Error);
  EXPECT_LE(test.machine.now(), 0.7 + 1e-9);
}

TEST(Search, AnInterruptKeepsTheBestSoFar) {
  std::set<int> streams;
  for (int second = 5; second < 50; ++second) {
    Simulation test;
    test.relative_cost = [](const Settings& s) { return s.threads < 4 ? 2 : two_gains(s); };
    test.machine.cancel_at = second;
    const SearchResult result = test.run();
    EXPECT_TRUE(result.interrupted);
    EXPECT_GT(chosen(result).speedup.value_or(Ratio{}).value, 3.5);
    streams.insert(chosen(result).settings.streams);
  }
  EXPECT_THAT(streams, ElementsAre(2, 4));
}

TEST(Search, LoadsNoMoreCandidatesThanMemoryAllows) {
  Simulation test;
  test.relative_cost = two_gains;
  test.machine.environment.memory = 0;
  EXPECT_EQ(chosen(test.run(120)).settings.streams, 2);
  EXPECT_LE(test.machine.most_loaded, 4U);
}

}  // namespace
}  // namespace ortune::test
