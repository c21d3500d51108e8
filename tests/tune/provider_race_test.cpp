#include "tune/provider_race.h"

#include "tune/simulated_machine.h"

namespace ortune::test {
namespace {

/// A machine on which each provider has a cost for a unit, in milliseconds; the CPU's is 4.
struct Machines {
  explicit Machines(const std::map<std::string, double>& costs) {
    machine.noise = 0;
    machine.cost = [costs](const Candidate& of) {
      return (costs.contains(of.providers[0]) ? costs.at(of.providers[0]) : 4) / 3;
    };
    machine.load_seconds = [this](const Candidate& of) {
      if (of.providers[0] == broken) throw Error(ErrorCode::crashed, "died", "signal 11", "again");
      return 0.0;
    };
    machine.loss = [this](const Candidate& of, const Item&, double) {
      return of.providers[0] == inaccurate ? 0.1 : 0;
    };
  }

  ProviderRace race(const std::vector<std::string>& providers, bool named = false,
                    bool lossy = false) {
    for (const std::string& each : providers) {
      machine.environment.rivals.push_back({"x@1.32.0", "", {each}});
    }
    if (named) machine.options.providers = providers;
    if (lossy) machine.options.gate.max_relative_error = 0.01;
    Tuning tuning = machine.surveyed(120);
    return race_providers(tuning, tuning.budget);
  }

  SimulatedMachine machine;
  std::string broken;
  std::string inaccurate;
};

std::string winner_of(const ProviderRace& race) { return race.winner.providers[0]; }

TEST(ProviderRace, TheFastestWinsWithTheOptionsThatHelpIt) {
  Machines machines({{"cuda", 1},
                     {"cuda:prefer_nhwc=true", 0.8},
                     {"cuda:fuse_conv_bias=true,prefer_nhwc=true", 0.5},
                     {"openvino", 3}});
  const ProviderRace race = machines.race({"openvino", "cuda"});
  EXPECT_EQ(winner_of(race), "cuda:fuse_conv_bias=true,prefer_nhwc=true");
  EXPECT_NEAR(race.trials[0].speedup.value_or(Ratio{}).value, 0.125, 1e-9);
  EXPECT_EQ(machines.machine.most_loaded, 2);
}

TEST(ProviderRace, ADistantLoserIsNotVaried) {
  const ProviderRace race = Machines({{"webgpu", 100}}).race({"webgpu"});
  EXPECT_EQ(winner_of(race), "cpu");
  ASSERT_EQ(race.trials.size(), 2);
  EXPECT_EQ(race.trials[1].verdict, Verdict::slower);
}

TEST(ProviderRace, AFastWrongAnswerAndACrashAreRows) {
  Machines machines({{"cuda", 1}});
  machines.inaccurate = "cuda";
  machines.broken = "coreml";
  const ProviderRace race = machines.race({"cuda", "coreml"});
  EXPECT_EQ(winner_of(race), "cpu");
  EXPECT_EQ(race.trials.at(1).verdict, Verdict::inaccurate);
  EXPECT_EQ(race.trials.at(2).verdict, Verdict::crashed);
}

TEST(ProviderRace, LowerPrecisionIsTriedOnlyWhenAllowed) {
  const std::map<std::string, double> costs{{"cuda", 2}, {"cuda:use_tf32=true", 1}};
  EXPECT_EQ(winner_of(Machines(costs).race({"cuda"})), "cuda");
  EXPECT_EQ(winner_of(Machines(costs).race({"cuda"}, false, true)), "cuda:use_tf32=true");
}

TEST(ProviderRace, ANamedProviderStaysEvenWhenTheCpuIsFaster) {
  const ProviderRace race = Machines({{"openvino", 9}}).race({"openvino"}, true);
  EXPECT_EQ(winner_of(race), "openvino");
  EXPECT_THAT(race.trials[0].detail, HasSubstr("faster"));
}

}  // namespace
}  // namespace ortune::test
