#include "tune/provider_race.h"

#include <algorithm>

#include "support/fixtures.h"

namespace ortune::test {
namespace {

/// A machine on which each provider has a cost for a unit, in milliseconds; the CPU's is 4.
class Machines final : public TrialRunner {
 public:
  explicit Machines(std::map<std::string, double> costs) : costs_(std::move(costs)) {}

  [[nodiscard]] double elapsed() const override { return now_; }

  Judgement start(std::size_t id, const Settings& /*settings*/, bool /*baseline*/,
                  double /*timeout*/) override {
    if (aimed_ == broken) throw Error(ErrorCode::crashed, "died", "signal 11", "again");
    loaded_[id] = aimed_;
    most_loaded = std::max(most_loaded, loaded_.size());
    return {.failure = aimed_ == inaccurate ? "off" : ""};
  }

  Timing time(std::size_t id, Slice slice, double /*timeout*/) override {
    const auto cost = costs_.find(loaded_.at(id));
    const double seconds =
        (cost == costs_.end() ? 4 : cost->second) / 1000 * static_cast<double>(slice.count);
    now_ += seconds;
    return {seconds, slice.count};
  }

  void stop(std::size_t id) override { loaded_.erase(id); }

  ProviderRace race(const std::vector<std::string>& providers, bool named = false,
                    bool lossy = false) {
    std::vector<Contender> contenders;
    contenders.reserve(providers.size());
    for (const std::string& each : providers) {
      contenders.push_back({"x@1.32.0", "", {ProviderChoice::parse(each)}});
    }
    const auto aim = [this](const Contender& contender) {
      aimed_ = contender.providers[0].text();
      return Settings();
    };
    return race_providers(*this, {.reference = {"cpu@1.32.0", "", {{}}},
                                  .contenders = contenders,
                                  .named = named,
                                  .lossy = lossy,
                                  .scale = {.units = 100},
                                  .budget = 120,
                                  .aim = aim});
  }

  std::string broken;
  std::string inaccurate;
  std::size_t most_loaded = 0;

 private:
  std::map<std::string, double> costs_;
  std::map<std::size_t, std::string> loaded_;
  std::string aimed_;
  double now_ = 0;
};

std::string winner_of(const ProviderRace& race) { return race.winner.providers[0].text(); }

TEST(ProviderRace, TheFastestWinsWithTheOptionsThatHelpIt) {
  Machines machines({{"cuda", 1},
                     {"cuda:prefer_nhwc=true", 0.8},
                     {"cuda:fuse_conv_bias=true,prefer_nhwc=true", 0.5},
                     {"openvino", 3}});
  const ProviderRace race = machines.race({"openvino", "cuda"});
  EXPECT_EQ(winner_of(race), "cuda:fuse_conv_bias=true,prefer_nhwc=true");
  EXPECT_NEAR(race.trials[0].speedup.value_or(Ratio{}).value, 0.125, 1e-9);
  EXPECT_EQ(machines.most_loaded, 2);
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
