#include "tune/precision/precision_race.h"

#include <algorithm>

#include "base/json.h"
#include "support/fixtures.h"

namespace ortune::test {
namespace {

/// Each layer in low precision takes its loss off the cosine, and a share off the time.
class SimulatedLab final : public Lab {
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
    return {.quality = {{"mean_cosine", cosine}, {"cosine", cosine}, {"invariance", invariance}}};
  }

  std::optional<Comparison> time(const Lossy& candidate, double /*deadline*/) override {
    const double ratio = 1 + (gain * static_cast<double>(layers_of(candidate).size()));
    return Comparison{{ratio, ratio - 0.01, ratio + 0.01}, 5};
  }

  static LayerErrors layers_of(const Lossy& candidate) {
    return Json::parse(candidate.rewrites.back().parameters).at("layers");
  }

  PrecisionRace race(Accuracy asked, const Gate& gate = {}, double deadline = 100) {
    return race_precisions(*this, {offers, exact, asked, gate, deadline});
  }

  std::vector<Offer> offers{{"int8", {{"cpu"}, {{"int8"}}}, true}};
  std::vector<Rewrite> exact;
  double gain = 0.1;
  double invariance = 1;

 private:
  LayerErrors losses_;
  double now_ = 0;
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

TEST(PrecisionRace, GivesAPlanForEachLevel) {
  const PrecisionRace race = SimulatedLab(two_bad_layers()).race(Accuracy::fast);
  ASSERT_EQ(race.winners.size(), 2);
  EXPECT_EQ(race.winners[0].accuracy, Accuracy::close);
  EXPECT_EQ(race.winners[1].accuracy, Accuracy::fast);
  EXPECT_EQ(SimulatedLab::layers_of(race.winners[1].candidate).size(), 5);
}

TEST(PrecisionRace, APlanIsNamedForTheLimitsThatItMeets) {
  EXPECT_EQ(SimulatedLab({{"a", 0.001}}).race(Accuracy::fast).winners.at(0).accuracy,
            Accuracy::close);
  EXPECT_EQ(SimulatedLab({{"a", 0.005}})
                .race(Accuracy::close, {.min_mean_cosine = 0.9})
                .winners.at(0)
                .accuracy,
            Accuracy::fast);
}

TEST(PrecisionRace, OnlyFastDoesWithoutInvariance) {
  SimulatedLab lab({{"a", 0.0001}, {"b", 0.0001}});
  lab.invariance = 0.986;
  const PrecisionRace close = lab.race(Accuracy::close);
  EXPECT_TRUE(close.winners.empty());
  ASSERT_EQ(close.trials.size(), 1);
  EXPECT_THAT(close.trials[0].detail, HasSubstr("alone and batched"));
  EXPECT_EQ(lab.race(Accuracy::fast).winners.at(0).accuracy, Accuracy::fast);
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
  const auto passes = [](Accuracy level, const Quality& quality) {
    return check(level, {}, {.quality = quality}).failure.empty();
  };
  for (const Quality& between : std::vector<Quality>{{{"mean_cosine", 0.9969}, {"cosine", 0.995}},
                                                     {{"mean_cosine", 0.999}, {"cosine", 0.989}},
                                                     {{"cosine", 0.9989}, {"cosine:y", 0.9989}},
                                                     {{"spearman", 0.994}},
                                                     {{"top1", 0.95}},
                                                     {{"word_error", 0.021}}}) {
    EXPECT_FALSE(passes(Accuracy::close, between)) << between.begin()->first;
    EXPECT_TRUE(passes(Accuracy::fast, between)) << between.begin()->first;
  }
  EXPECT_FALSE(passes(Accuracy::fast, {{"top1", 0.949}}));
}

TEST(Levels, TheCallersMeasureReplacesTheTasksButNeverLetsNanPass) {
  const std::vector<Tensors> reference{{{"y", floats({1, 0}, {2})}}};
  const auto failure = [&](float second, const std::string& verdict) {
    const Answers answers{.batched = {{{"y", floats({0, second}, {2})}}}};
    const Measure measure = [&](const auto&, const auto&) { return verdict; };
    return check(Accuracy::close, {}, assess("tensors", reference, answers, measure)).failure;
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
