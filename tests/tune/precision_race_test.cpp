#include "tune/precision/precision_race.h"

#include <algorithm>
#include <random>

#include "base/json.h"
#include "support/fixtures.h"

namespace ortune::test {
namespace {

constexpr std::size_t kHeldOut = 1000;

Assessment of_cosines(double mean, double worst, double invariance = 1) {
  return {{{"mean_cosine", mean}, {"cosine", worst}, {"invariance", invariance}},
          {{"mean_cosine", {{1 - mean}}}},
          1};
}

/// Each layer in low precision takes its loss off the cosine, and a share off the time.
class SimulatedLab : public Lab {
 public:
  explicit SimulatedLab(LayerErrors losses) : losses_(std::move(losses)) {}

  [[nodiscard]] double elapsed() const override { return now_; }

  LayerErrors prepare(Lossy& candidate, bool calibrate, double /*deadline*/) override {
    if (!calibrate) return {};
    candidate.rewrites.back().parameters = Json{{"layers", losses_}}.dump();
    LayerErrors guesses = losses_;
    for (auto& [name, guess] : guesses) guess = 1;
    return guesses;
  }

  LayerErrors measure_layers(const Lossy& /*candidate*/, double /*deadline*/) override {
    return losses_;
  }

  Assessment assess(const Lossy& candidate, double deadline) override {
    if (++now_ > deadline) throw Error(ErrorCode::timeout, "late", "late", "wait");
    if (candidate.rewrites.back().name == "crash") {
      throw Error(ErrorCode::crashed, "a", "signal", "c");
    }
    double cosine = 1;
    for (const auto& [name, loss] : layers_of(candidate)) cosine -= loss;
    return of_cosines(cosine, cosine, invariance);
  }

  Assessment assess_held_out(const Lossy& candidate, double deadline) override {
    shown.push_back(layers_of(candidate).size());
    const double loss = surprise * (1 - assess(candidate, deadline).quality.at("cosine"));
    return of_cosines(1 - loss, 1 - loss, invariance);
  }

  std::optional<Comparison> time(const Lossy& candidate, double /*deadline*/) override {
    const double ratio = 1 + (gain * static_cast<double>(layers_of(candidate).size()));
    return Comparison{{ratio, ratio - 0.01, ratio + 0.01}, 5};
  }

  static LayerErrors layers_of(const Lossy& candidate) {
    return Json::parse(candidate.rewrites.back().parameters).at("layers");
  }

  PrecisionRace race(Accuracy asked, const Gate& gate = {}, double deadline = 100) {
    return race_precisions(*this, {offers, exact, standards_for(task, asked, gate, false), kHeldOut,
                                   deadline, deadline + 10});
  }

  std::vector<Offer> offers{{"int8", {{"cpu"}, {{"int8"}}}, true}};
  std::vector<Rewrite> exact;
  double gain = 0.1;
  double invariance = 1;
  const char* task = "embed";
  double surprise = 1;  ///< How many times as large the losses are on the held-out inputs.
  std::vector<std::size_t> shown;  ///< For each candidate that saw those, its layers.

 private:
  LayerErrors losses_;
  double now_ = 0;
};

/// Every candidate changes the class of the same share of pictures, and is lucky on the few that it
/// is chosen by.
class LuckyLab final : public SimulatedLab {
 public:
  LuckyLab(double share, unsigned seed) : SimulatedLab({{"a", 0}}), flips_(share), random_(seed) {
    task = "classify";
    offers.assign(20, Offer(offers[0]));
  }

  Assessment assess(const Lossy& /*candidate*/, double /*deadline*/) override {
    return {{{"top1", 1}}, {{"top1", {Loss()}}}, 1};
  }

  Assessment assess_held_out(const Lossy& /*candidate*/, double /*deadline*/) override {
    std::vector<Loss> losses(kHeldOut);
    double wrong = 0;
    for (Loss& each : losses) wrong += each.amount = flips_(random_) ? 1 : 0;
    return {{{"top1", 1 - (wrong / kHeldOut)}}, {{"top1", losses}}, kHeldOut};
  }

 private:
  std::bernoulli_distribution flips_;
  std::mt19937 random_;
};

LayerErrors two_bad_layers() {
  return {{"a", 0.0005}, {"b", 0.004}, {"c", 0.0005}, {"d", 0.003}, {"e", 0.0005}};
}

TEST(PrecisionRace, ReturnsTheWorstLayersToFp32) {
  const PrecisionRace race = SimulatedLab(two_bad_layers()).race(Accuracy::close);
  ASSERT_EQ(race.winners.size(), 1);
  EXPECT_THAT(SimulatedLab::layers_of(race.winners[0].candidate),
              ElementsAre(testing::Key("a"), testing::Key("c"), testing::Key("e")));
  EXPECT_EQ(race.trials[0].verdict, Verdict::inaccurate);
  EXPECT_THAT(race.trials[0].detail, HasSubstr("mean cosine 0.991"));
  EXPECT_EQ(race.trials[race.winners[0].row].name, "int8, 2 of 5 layers FP32");
}

TEST(PrecisionRace, OnlyTheChoiceSeesTheHeldOutInputs) {
  SimulatedLab lab(two_bad_layers());
  lab.surprise = 1.2;
  const Finalist winner = lab.race(Accuracy::close).winners.at(0);
  EXPECT_THAT(lab.shown, ElementsAre(3));
  EXPECT_EQ(winner.evidence.inputs, kHeldOut);
  EXPECT_NEAR(winner.assessment.quality.at("mean_cosine"), 0.9982, 1e-9);
  EXPECT_LT(winner.evidence.bounds.at("mean_cosine"), 0.9982);
  EXPECT_GT(winner.evidence.bounds.at("mean_cosine"), 0.997);
}

TEST(PrecisionRace, OneThatMissesOnTheHeldOutInputsGivesWayToASaferOne) {
  SimulatedLab lab({{"a", 0.0012}, {"b", 0.0004}, {"c", 0.0004}});
  lab.surprise = 2;
  const PrecisionRace race = lab.race(Accuracy::close);
  EXPECT_THAT(lab.shown, ElementsAre(3, 2));
  EXPECT_EQ(race.trials.at(0).verdict, Verdict::inaccurate);
  EXPECT_EQ(race.trials[race.winners.at(0).row].name, "int8, 1 of 3 layers FP32");

  lab.surprise = 100;
  EXPECT_TRUE(lab.race(Accuracy::close).winners.empty());
}

TEST(PrecisionRace, ManyCandidatesTogetherPassByLuckOneTimeInTwentyAtMost) {
  const auto passes = [](double share, unsigned runs) {
    std::size_t count = 0;
    for (unsigned seed = 0; seed < runs; ++seed) {
      count += LuckyLab(share, seed).race(Accuracy::close).winners.size();
    }
    return count;
  };
  EXPECT_LE(passes(0.0101, 600), 30);
  EXPECT_GE(passes(0.001, 20), 18);
}

TEST(PrecisionRace, GivesAPlanForEachLevel) {
  const PrecisionRace race = SimulatedLab(two_bad_layers()).race(Accuracy::fast);
  ASSERT_EQ(race.winners.size(), 2);
  EXPECT_EQ(race.winners[0].standard.level, Accuracy::close);
  EXPECT_EQ(race.winners[1].standard.level, Accuracy::fast);
  EXPECT_EQ(SimulatedLab::layers_of(race.winners[1].candidate).size(), 5);
}

TEST(PrecisionRace, APlanIsNamedForTheLimitsThatItMeets) {
  EXPECT_EQ(SimulatedLab({{"a", 0.001}}).race(Accuracy::fast).winners.at(0).standard.level,
            Accuracy::close);
  EXPECT_EQ(SimulatedLab({{"a", 0.005}})
                .race(Accuracy::close, {.min_mean_cosine = 0.9})
                .winners.at(0)
                .standard.level,
            Accuracy::fast);
}

TEST(PrecisionRace, EveryLevelNeedsInvariance) {
  SimulatedLab lab({{"a", 0.0001}, {"b", 0.0001}});
  lab.invariance = 0.986;
  const PrecisionRace race = lab.race(Accuracy::fast);
  EXPECT_TRUE(race.winners.empty());
  ASSERT_EQ(race.trials.size(), 1);
  EXPECT_THAT(race.trials[0].detail, HasSubstr("alone and batched"));
  EXPECT_EQ(lab.race(Accuracy::close, {.min_invariance = 0.98}).winners.at(0).standard.level,
            Accuracy::fast);
}

TEST(PrecisionRace, WhatPassesMustAlsoBeFaster) {
  SimulatedLab lab({{"a", 0.001}});
  lab.gain = 0.005;
  const PrecisionRace race = lab.race(Accuracy::close);
  EXPECT_TRUE(race.winners.empty());
  EXPECT_EQ(race.trials.at(0).verdict, Verdict::no_gain);
}

TEST(PrecisionRace, ACrashOrTheDeadlineIsARow) {
  SimulatedLab lab({{"a", 0.001}});
  lab.offers = {{"crash", {{"cpu"}, {{"crash"}}}}, lab.offers[0], lab.offers[0]};
  const PrecisionRace race = lab.race(Accuracy::close, {}, 2.5);
  EXPECT_EQ(race.winners.size(), 1);
  EXPECT_EQ(race.trials.at(0).verdict, Verdict::crashed);
  EXPECT_EQ(race.trials.at(2).verdict, Verdict::unfinished);
}

TEST(PrecisionRace, AModuleBuildsOnWhatHasWonForTheOther) {
  SimulatedLab lab({{"a", 0.001}});
  lab.exact = {{"fuse", "encoder"}, {"fuse", "decoder"}};
  lab.offers = {{"first", {{"cpu"}, {{"int8", "decoder"}}}, true},
                {"second", {{"cpu"}, {{"int8", "encoder"}}}, true}};
  const PrecisionRace race = lab.race(Accuracy::close);
  EXPECT_EQ(race.trials.at(0).rewrites, "encoder fuse, decoder int8 (1 layer)");
  EXPECT_EQ(race.trials.at(1).rewrites, "decoder int8 (1 layer), encoder int8 (1 layer)");
  EXPECT_EQ(race.trials.at(0).name, "first");
  EXPECT_EQ(race.trials.at(1).name, "second, with decoder int8");
}

TEST(Levels, HaveTheirOwnLimitsForEachTask) {
  const auto passes = [](Accuracy level, const char* task, const Assessment& assessment) {
    const Standard standard = standards_for(task, level, {}, false).back();
    return check(standard, assessment, {100'000}).failure.empty();
  };
  const auto of = [](const char* key, double value, double loss) {
    return Assessment{{{key, value}}, {{key, {{loss}}}}, 1};
  };
  for (const auto& [task, between] : std::vector<std::pair<const char*, Assessment>>{
           {"embed", of_cosines(0.9969, 0.995)},
           {"embed", of_cosines(0.999, 0.989)},
           {"tensors", {{{"cosine", 0.9989}, {"cosine:y", 0.9989}}}},
           {"rerank", of("spearman", 0.994, 0.006)},
           {"classify", of("top1", 0.951, 0.049)},
           {"transcribe", of("word_error", 0.021, 0.021)}}) {
    EXPECT_FALSE(passes(Accuracy::close, task, between)) << task;
    EXPECT_TRUE(passes(Accuracy::fast, task, between)) << task;
  }
  EXPECT_FALSE(passes(Accuracy::fast, "classify", of("top1", 0.95, 0.05)));
}

TEST(Levels, CloseKeepsItsOwnLimitsAndAnyThatAreTighter) {
  const std::vector<Standard> standards =
      standards_for("embed", Accuracy::close, {.min_cosine = 0.9, .min_mean_cosine = 0.999}, false);
  ASSERT_EQ(standards.size(), 2);
  EXPECT_EQ(standards[0].gate, (Gate{.min_cosine = 0.99, .min_mean_cosine = 0.999}));
  EXPECT_EQ(standards[1].gate, (Gate{.min_cosine = 0.9, .min_mean_cosine = 0.999}));
  EXPECT_EQ(standards[1].level, Accuracy::fast);
}

TEST(Levels, TheCallersMeasureReplacesTheTasksButNeverLetsNanPass) {
  const std::vector<Tensors> reference{{{"y", floats({1, 0}, {2})}}};
  const auto failure = [&](float second, const std::string& verdict) {
    const Answers answers{.batched = {{{"y", floats({0, second}, {2})}}}};
    const Measure measure = [&](const auto&, const auto&) { return verdict; };
    const Standard standard = standards_for("tensors", Accuracy::close, {}, true).at(0);
    return check(standard, assess("tensors", reference, answers, measure), {1}).failure;
  };
  EXPECT_EQ(failure(1, ""), "");
  EXPECT_EQ(failure(1, "no"), "no");
  EXPECT_THAT(failure(NAN, ""), HasSubstr("NaN"));
}

TEST(Offers, SuitTheProvider) {
  const std::vector<Part> parts{{.graph = {.operators = {{"MatMul", 9}}, .precision = "float32"},
                                 .variants = {{"model_fp16", "fp16"}, {"model_int8", "int8"}}}};
  const auto offered = [&](const char* provider) {
    std::vector<std::string> names;
    for (const Offer& each :
         offers_for(parts, {"x@1.32.0", "", {ProviderChoice::parse(provider)}})) {
      if (!each.candidate.rewrites.empty()) names.push_back(each.name);
    }
    return names;
  };
  EXPECT_THAT(offered("cpu"), ElementsAre("int8", "shipped model_int8"));
  EXPECT_THAT(offered("cuda"), ElementsAre("fp16", "shipped model_fp16"));
  EXPECT_THAT(offered("coreml"), ElementsAre("fp16", "shipped model_fp16"));
}

}  // namespace
}  // namespace ortune::test
