#include "tune/search.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <set>

#include "support/fixtures.h"

namespace ortune::test {
namespace {

constexpr Settings kDefaults{.threads = 4, .streams = 4, .batch_tokens = 256};

/// A machine with a simulated clock, on which the defaults take 3 ms a text and plain takes 12.
class Simulation final : public TrialRunner {
 public:
  explicit Simulation(unsigned seed = 1) : random_(seed) {}

  [[nodiscard]] double elapsed() const override { return now_; }

  Judgement start(std::size_t id, const Settings& settings, bool /*baseline*/,
                  double timeout) override {
    spend(0.5, timeout);
    loaded[id] = settings;
    most_loaded = std::max(most_loaded, loaded.size());
    return {.failure = inaccurate(settings) ? "off" : ""};
  }

  Timing time(std::size_t id, Slice slice, double timeout) override {
    const Settings& settings = loaded.at(id);
    slice_size = slice.count;
    const double cost = settings.threads == 0 ? baseline_cost : relative_cost(settings);
    const double seconds = 0.003 * cost * static_cast<double>(slice.count) *
                           std::lognormal_distribution(0.0, noise)(random_);
    spend(seconds, timeout);
    return {.seconds = seconds, .items = slice.count};
  }

  void stop(std::size_t id) override { loaded.erase(id); }

  SearchResult run(double budget = 60, std::size_t heat = 8) {
    return search(*this, {.space = {.defaults = kDefaults, .batching = Batching::tokens},
                          .baseline = {.threads = 0},
                          .scale = {.units = 2000,
                                    .block = 32,
                                    .unit_seconds = 0.004,
                                    .baseline_seconds = 0.004 * baseline_cost,
                                    .slowest_seconds = 0.004 * baseline_cost,
                                    .start_seconds = 0.5,
                                    .least_slice_seconds = least_slice},
                          .budget = budget,
                          .heat = heat});
  }

  std::function<double(const Settings&)> relative_cost = [](const Settings&) { return 1.0; };
  std::function<bool(const Settings&)> inaccurate = [](const Settings&) { return false; };
  double baseline_cost = 4;
  double least_slice = 0;
  std::size_t slice_size = 0;  ///< Of the slice being timed.
  double noise = 0.02;
  double cancel_at = INFINITY;
  std::map<std::size_t, Settings> loaded;
  std::size_t most_loaded = 0;

 private:
  void spend(double seconds, double timeout) {
    now_ += std::min(seconds, std::max(timeout, 0.0));
    if (now_ >= cancel_at) throw Error(ErrorCode::cancelled, "cancelled");
    if (seconds > timeout) throw Error(ErrorCode::timeout, "no answer", "no answer");
  }

  double now_ = 0;
  std::mt19937 random_;
};

const Trial& chosen(const SearchResult& result) { return result.trials[result.chosen]; }

Trial find(const SearchResult& result, const std::string& name_part) {
  const auto found = std::ranges::find_if(result.trials, [&](const Trial& trial) {
    return trial.name.find(name_part) != std::string::npos;
  });
  return found == result.trials.end() ? Trial{} : *found;
}

double two_gains(const Settings& settings) {
  return (settings.streams == 2 ? 0.8 : 1.0) * (settings.arena ? 1.0 : 0.85);
}

TEST(Search, CombinesGainsFromSeveralStagesAndClaimsTheTrueRatio) {
  Simulation machine;
  machine.relative_cost = [](const Settings& s) { return s.threads < 4 ? 2 : two_gains(s); };
  const SearchResult result = machine.run();
  EXPECT_EQ(chosen(result).settings.streams, 2);
  EXPECT_FALSE(chosen(result).settings.arena);
  EXPECT_NEAR(chosen(result).speedup.value_or(Ratio{}).value, 4 / 0.68, 0.2);
  EXPECT_EQ(find(result, "default").verdict, Verdict::slower);
}

TEST(Search, KeepsTheDefaultsWhenEverythingElseIsNoise) {
  int kept = 0;
  int claim_holds = 0;
  for (unsigned seed = 0; seed < 100; ++seed) {
    Simulation machine(seed);
    machine.noise = 0.06;
    const Trial best = chosen(machine.run());
    kept += best.settings == kDefaults ? 1 : 0;
    const Ratio claim = best.speedup.value_or(Ratio{});
    claim_holds += claim.low <= 4 && 4 <= claim.high ? 1 : 0;
  }
  EXPECT_GE(kept, 97);
  EXPECT_GE(claim_holds, 88);
}

TEST(Search, IgnoresAGainTooSmallToMatter) {
  Simulation machine;
  machine.noise = 0.0001;
  machine.relative_cost = [](const Settings& s) { return s.arena ? 1 : 0.99; };
  EXPECT_EQ(chosen(machine.run()).settings, kDefaults);
}

TEST(Search, DropsClearLosersEarly) {
  Simulation machine;
  machine.relative_cost = [](const Settings& s) { return s.threads < 4 ? 3.0 : 1.0; };
  const Trial loser = find(machine.run(), "2 threads");
  EXPECT_EQ(loser.verdict, Verdict::slower);
  EXPECT_EQ(loser.rounds, 2);
}

TEST(Search, NeverTakesAFasterCandidateThatFailsTheGate) {
  Simulation machine;
  machine.relative_cost = [](const Settings& s) { return s.arena ? 1 : 0.1; };
  machine.inaccurate = [](const Settings& s) { return !s.arena; };
  const SearchResult result = machine.run();
  EXPECT_EQ(chosen(result).settings, kDefaults);
  EXPECT_EQ(find(result, "no arena").verdict, Verdict::inaccurate);
}

TEST(Search, RunsOneTextAtATimeIfBatchingChangesTheAnswer) {
  Simulation machine;
  machine.inaccurate = [](const Settings& s) { return s.batch != 1; };
  EXPECT_EQ(chosen(machine.run()).settings.batch, 1);

  Simulation hopeless;
  hopeless.inaccurate = [](const Settings&) { return true; };
  expect_error(ErrorCode::runtime, "accuracy gate", [&] { hopeless.run(); });
}

TEST(Search, ACrashOrAHangIsARow) {
  Simulation machine;
  machine.relative_cost = [](const Settings& s) {
    if (s.streams == 1) throw Error(ErrorCode::crashed, "died", "signal 11");
    return s.arena ? 1 : 1e9;
  };
  const SearchResult result = machine.run();
  EXPECT_EQ(find(result, "4 threads, 1024").verdict, Verdict::crashed);
  EXPECT_EQ(find(result, "4 threads, 1024").detail, "signal 11");
  EXPECT_EQ(find(result, "no arena").verdict, Verdict::hung);
  EXPECT_EQ(chosen(result).settings, kDefaults);
  EXPECT_LE(machine.elapsed(), 60);
}

TEST(Search, AWinnerThatCrashesLaterIsNotThePlan) {
  Simulation machine;
  machine.relative_cost = [&](const Settings& s) {
    if (s.streams == 2 && machine.elapsed() > 45) throw Error(ErrorCode::crashed, "died");
    return s.streams == 2 && s.threads == 4 ? 0.5 : 1.0;
  };
  EXPECT_EQ(chosen(machine.run()).settings, kDefaults);
}

TEST(Search, RestartsTheDefaultsIfTheyCrashOnce) {
  Simulation machine;
  bool crashed = false;
  machine.relative_cost = [&](const Settings&) {
    if (!std::exchange(crashed, true)) throw Error(ErrorCode::crashed, "died");
    return 1.0;
  };
  const SearchResult result = machine.run();
  EXPECT_EQ(chosen(result).name, "default");
  EXPECT_EQ(std::ranges::count(result.trials, Verdict::crashed, &Trial::verdict), 1);
}

TEST(Search, DefaultsThatFailLaterAreAnError) {
  Simulation machine;
  machine.relative_cost = [&](const Settings&) {
    if (machine.elapsed() > 10) throw Error(ErrorCode::runtime, "bad index", "cause", "hint");
    return 1.0;
  };
  expect_error(ErrorCode::runtime, "bad index", [&] { machine.run(); });
}

TEST(Search, AVerySlowBaselineIsNoHang) {
  Simulation machine;
  machine.baseline_cost = 40;
  const SearchResult result = machine.run();
  EXPECT_EQ(result.trials[0].verdict, Verdict::baseline);
  EXPECT_NEAR(chosen(result).speedup.value_or(Ratio{}).value, 40, 2);
}

TEST(Search, StreamsAreNotJudgedOnSlicesTooShortToFillThem) {
  Simulation machine;
  machine.least_slice = 0.9;
  machine.baseline_cost = 30;
  machine.relative_cost = [&](const Settings& s) {
    if (s.streams == 1) return 1.2;
    return machine.slice_size < 128 ? 2.0 : 1.0;
  };
  EXPECT_EQ(chosen(machine.run()).settings, kDefaults);
}

TEST(Search, KeepsToEveryBudget) {
  for (const double budget : {2.5, 5.0, 10.0, 30.0, 60.0, 600.0}) {
    Simulation machine;
    machine.relative_cost = two_gains;
    EXPECT_TRUE(chosen(machine.run(budget)).speedup) << budget;
    EXPECT_LE(machine.elapsed(), budget);
  }
  EXPECT_GT(Simulation().run(3).skipped, 0);
  EXPECT_EQ(Simulation().run(60).skipped, 0);
  Simulation machine;
  EXPECT_THROW(machine.run(0.7), Error);
  EXPECT_LE(machine.elapsed(), 0.7);
}

TEST(Search, AnInterruptKeepsTheBestSoFar) {
  std::set<int> streams;
  for (int second = 5; second < 50; ++second) {
    Simulation machine;
    machine.relative_cost = [](const Settings& s) { return s.threads < 4 ? 2 : two_gains(s); };
    machine.cancel_at = second;
    const SearchResult result = machine.run();
    EXPECT_TRUE(result.interrupted);
    EXPECT_GT(chosen(result).speedup.value_or(Ratio{}).value, 3.5);
    streams.insert(chosen(result).settings.streams);
  }
  EXPECT_THAT(streams, ElementsAre(2, 4));
}

TEST(Search, LoadsNoMoreCandidatesThanMemoryAllows) {
  Simulation machine;
  machine.relative_cost = two_gains;
  EXPECT_EQ(chosen(machine.run(120, 1)).settings.streams, 2);
  EXPECT_LE(machine.most_loaded, 4U);
}

}  // namespace
}  // namespace ortune::test
