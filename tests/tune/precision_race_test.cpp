#include "tune/precision/precision_race.h"

#include <algorithm>
#include <random>

#include "tune/simulated_machine.h"

namespace ortune::test {
namespace {

constexpr std::size_t kHeldOut = 1000;

Assessment of_cosines(double mean, double worst, double invariance = 1) {
  return {{{"mean_cosine", mean}, {"cosine", worst}, {"invariance", invariance}},
          {{"mean_cosine", {{1 - mean}}}},
          1};
}

std::vector<Standard> standards_of(const char* task, Accuracy asked, const Gate& gate = {},
                                   bool own_measure = false) {
  return standards_for(task_named(task).limits, asked, gate, own_measure);
}

Offer offer_of(const std::string& name, const Rewrite& rewrite, bool calibrated = true) {
  return {name, {.rewrites = {rewrite}}, calibrated};
}

struct Winner {
  Candidate candidate;
  std::string name;
  Proof proof;
};

struct PrecisionRace {
  std::vector<Trial> trials;  ///< Of the lower precisions.
  std::vector<Winner> winners;
};

/// Each layer in low precision takes its loss off the cosine, and a share off the time.
struct Quantising {
  explicit Quantising(LayerErrors losses, unsigned seed = 1) : machine(seed) {
    machine.noise = 0;
    machine.layer_losses = std::move(losses);
    machine.cost = [this](const Candidate& of) {
      return 1 / (1 + (gain * static_cast<double>(SimulatedMachine::layers_of(of).size())));
    };
    machine.invariance = [this](const Candidate& of) {
      return of.rewrites.empty() ? 1 : invariance;
    };
    machine.loss = [this](const Candidate& of, const Item& item, double loss) {
      const std::string& text = std::get<Text>(item).text;
      if (text == "last" && loss > 0) shown.push_back(SimulatedMachine::layers_of(of).size());
      return text == "a" ? loss : surprise * loss;
    };
  }

  PrecisionRace race(Accuracy asked, const Gate& gate = {}) {
    Tuning tuning = machine.surveyed(110);
    Split split{.choosing = {std::vector<Item>(25, Text{"a"}), 25},
                .held_out = {std::vector<Item>(kHeldOut, Text{"held out"}), kHeldOut}};
    split.held_out.items.front() = Text{"first"};
    split.held_out.items.back() = Text{"last"};
    PrecisionTrials trials(tuning, split);
    Field field(tuning);
    Entry& base = field.add("", {.rewrites = exact}, nullptr, GainSource::threads);

    PrecisionRace race;
    PrecisionRaceOptions options{
        .standards = standards_for(tuning.task().limits(), asked, gate, false),
        .exact = &base,
        .time = {tuning.budget.share(0.8), tuning.budget.share(0.8)},
        .proof_deadline = tuning.budget,
        .on_winner = [&](Accuracy, Entry& entry) {
          race.winners.push_back(
              {entry.candidate, entry.form, entry.assessed->proof.value_or(Proof())});
        }};
    for (const Offer& offer : offers) options.prospects.push_back({offer, &base});
    race_precisions(field, trials, options);
    for (const Entry& entry : field.entries()) {
      if (&entry != &base) race.trials.push_back(entry.trial);
    }
    return race;
  }

  SimulatedMachine machine;
  std::vector<Offer> offers{offer_of("int8", {"int8"})};
  std::vector<Rewrite> exact;
  double gain = 0.1;
  double invariance = 1;
  double surprise = 1;  ///< How many times as large the losses are on the held-out inputs.
  std::vector<std::size_t> shown;  ///< For each candidate that saw those, its layers.
};

/// Takes the machine's answers as the logits of two classes. It is never loaded.
class TwoClasses final : public Task {
 public:
  explicit TwoClasses(const Model& model) : Task(task_named("classify"), model, {}) {}

  [[nodiscard]] Measured measure(const Results& /*reference*/,
                                 const Results& actual) const override {
    std::vector<Loss> losses;
    double wrong = 0;
    for (const Tensors& answer : actual) {
      const auto logits = answer[0].tensor.data<float>();
      wrong += losses.emplace_back(Loss{logits[1] > logits[0] ? 1.0 : 0.0}).amount;
    }
    return {{{kTop1, 1 - (wrong / static_cast<double>(actual.size()))}}, {{kTop1, losses}}};
  }
  [[nodiscard]] GraphUse use() const override {
    return {.defaults = [](int, Goal) { return Settings(); }};
  }
  [[nodiscard]] std::vector<std::string> answer_names() const override { return {}; }
  [[nodiscard]] std::vector<Item> generate(std::size_t /*count*/) const override { return {}; }
  [[nodiscard]] Tensors feed(const Model& /*module*/,
                             std::span<const Item> /*items*/) const override {
    return {};
  }
  [[nodiscard]] std::shared_ptr<LoadedTask> load(const Context& /*context*/,
                                                 const LoadOptions& /*options*/) const override {
    return {};
  }
};

/// Every candidate changes the class of the same share of items, and is lucky on the few that it
/// is chosen by. Returns whether one passes.
bool passes_by_luck(double share, unsigned seed) {
  static const auto task = std::make_shared<TwoClasses>(letters_model());
  Quantising test({{"a", 1e-9}}, seed);
  test.machine.inputs.timed.task = task;
  test.offers.assign(2 * kRisks.size(), Offer(test.offers[0]));
  test.machine.loss = [&](const Candidate&, const Item& item, double loss) {
    // The first held-out item, "first", is also run alone, so it has to keep its class.
    const bool may_flip = loss > 0 && std::get<Text>(item).text == "held out";
    return may_flip && std::bernoulli_distribution(share)(test.machine.random) ? 1 : 0;
  };
  return !test.race(Accuracy::close).winners.empty();
}

LayerErrors two_bad_layers() {
  return {{"a", 0.0005}, {"b", 0.004}, {"c", 0.0005}, {"d", 0.003}, {"e", 0.0005}};
}

TEST(PrecisionRace, ReturnsTheWorstLayersToFp32) {
  const PrecisionRace race = Quantising(two_bad_layers()).race(Accuracy::close);
  ASSERT_EQ(race.winners.size(), 1);
  EXPECT_THAT(SimulatedMachine::layers_of(race.winners[0].candidate),
              ElementsAre(testing::Key("a"), testing::Key("c"), testing::Key("e")));
  EXPECT_EQ(race.trials[0].verdict, Verdict::inaccurate);
  EXPECT_THAT(race.trials[0].detail, HasSubstr("mean cosine 0.991"));
  EXPECT_EQ(race.winners[0].name, "int8, 2 of 5 layers FP32");
}

TEST(PrecisionRace, OnlyTheChoiceSeesTheHeldOutInputs) {
  Quantising test(two_bad_layers());
  test.surprise = 1.2;
  const Proof winner = test.race(Accuracy::close).winners.at(0).proof;
  EXPECT_THAT(test.shown, ElementsAre(3));
  EXPECT_EQ(winner.evidence.inputs, kHeldOut);
  EXPECT_NEAR(winner.quality.at("mean_cosine"), 0.9982, 1e-6);
  EXPECT_LT(winner.evidence.bounds.at("mean_cosine"), 0.9982);
  EXPECT_GT(winner.evidence.bounds.at("mean_cosine"), 0.997);
}

TEST(PrecisionRace, OneThatMissesOnTheHeldOutInputsGivesWayToASaferOne) {
  Quantising test({{"a", 0.0012}, {"b", 0.0004}, {"c", 0.0004}});
  test.surprise = 2;
  const PrecisionRace race = test.race(Accuracy::close);
  EXPECT_THAT(test.shown, ElementsAre(3, 2));
  EXPECT_EQ(race.trials.at(0).verdict, Verdict::inaccurate);
  EXPECT_EQ(race.winners.at(0).name, "int8, 1 of 3 layers FP32");

  test.surprise = 100;
  EXPECT_TRUE(test.race(Accuracy::close).winners.empty());
}

TEST(PrecisionRace, ManyCandidatesTogetherPassByLuckOneTimeInTwentyAtMost) {
  const auto passes = [](double share, unsigned runs) {
    std::size_t count = 0;
    for (unsigned seed = 0; seed < runs; ++seed) count += passes_by_luck(share, seed) ? 1 : 0;
    return count;
  };
  EXPECT_LE(passes(0.0101, 600), 30);
  EXPECT_GE(passes(0.001, 20), 18);
}

TEST(PrecisionRace, GivesAPlanForEachLevel) {
  const PrecisionRace race = Quantising(two_bad_layers()).race(Accuracy::fast);
  ASSERT_EQ(race.winners.size(), 2);
  EXPECT_EQ(race.winners[0].proof.level, Accuracy::close);
  EXPECT_EQ(race.winners[1].proof.level, Accuracy::fast);
  EXPECT_EQ(SimulatedMachine::layers_of(race.winners[1].candidate).size(), 5);
}

TEST(PrecisionRace, APlanIsNamedForTheLimitsThatItMeets) {
  EXPECT_EQ(Quantising({{"a", 0.001}}).race(Accuracy::fast).winners.at(0).proof.level,
            Accuracy::close);
  EXPECT_EQ(Quantising({{"a", 0.005}})
                .race(Accuracy::close, {.min_mean_cosine = 0.9})
                .winners.at(0)
                .proof.level,
            Accuracy::fast);
}

TEST(PrecisionRace, EveryLevelNeedsInvariance) {
  Quantising test({{"a", 0.0001}, {"b", 0.0001}});
  test.invariance = 0.986;
  const PrecisionRace race = test.race(Accuracy::fast);
  EXPECT_TRUE(race.winners.empty());
  ASSERT_EQ(race.trials.size(), 1);
  EXPECT_THAT(race.trials[0].detail, HasSubstr("alone and batched"));
  EXPECT_EQ(test.race(Accuracy::close, {.min_invariance = 0.98}).winners.at(0).proof.level,
            Accuracy::fast);
}

TEST(PrecisionRace, WhatPassesMustAlsoBeFaster) {
  Quantising test({{"a", 0.001}});
  test.gain = -0.2;
  const PrecisionRace race = test.race(Accuracy::close);
  EXPECT_TRUE(race.winners.empty());
  EXPECT_EQ(race.trials.at(0).detail, "");
}

TEST(PrecisionRace, ACrashOrTheDeadlineIsARow) {
  Quantising test({{"a", 0.001}});
  test.offers = {offer_of("crash", {"fp16"}, false), test.offers[0],
                 offer_of("slow", {"weight_only"}, false)};
  test.machine.load_seconds = [](const Candidate& of) {
    const std::string last = of.rewrites.empty() ? "" : of.rewrites.back().name;
    if (last == "fp16") throw Error(ErrorCode::crashed, "a", "signal", "c");
    return last == "weight_only" ? 1000 : 0.5;
  };
  const PrecisionRace race = test.race(Accuracy::close);
  EXPECT_EQ(race.winners.size(), 1);
  EXPECT_EQ(race.trials.at(0).verdict, Verdict::crashed);
  EXPECT_EQ(race.trials.at(2).verdict, Verdict::hung);
}

TEST(PrecisionRace, AModuleBuildsOnWhatHasWonForTheOther) {
  Quantising test({{"a", 0.001}});
  test.exact = {{"fuse", "encoder"}, {"fuse", "decoder"}};
  test.offers = {offer_of("first", {"int8", "decoder"}), offer_of("second", {"int8", "encoder"})};
  const PrecisionRace race = test.race(Accuracy::close);
  EXPECT_EQ(race.trials.at(0).rewrites, "encoder fuse, decoder int8 (1 layer)");
  EXPECT_EQ(race.trials.at(1).rewrites, "decoder int8 (1 layer), encoder int8 (1 layer)");
  EXPECT_EQ(race.trials.at(0).name, "first");
  EXPECT_EQ(race.trials.at(1).name, "second, with decoder int8");
}

TEST(Levels, HaveTheirOwnLimitsForEachTask) {
  const auto passes = [](Accuracy level, const char* task, const Assessment& assessment) {
    const Standard standard = standards_of(task, level).back();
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
      standards_of("embed", Accuracy::close, {.min_cosine = 0.9, .min_mean_cosine = 0.999}, false);
  ASSERT_EQ(standards.size(), 2);
  EXPECT_EQ(standards[0].gate, (Gate{.min_cosine = 0.99, .min_mean_cosine = 0.999}));
  EXPECT_EQ(standards[1].gate, (Gate{.min_cosine = 0.9, .min_mean_cosine = 0.999}));
  EXPECT_EQ(standards[1].level, Accuracy::fast);
}

TEST(Levels, TheCallersMeasureReplacesTheTasksButNeverLetsNanPass) {
  const std::vector<Tensors> reference{{{"y", floats({1, 0}, {2})}}};
  const auto task = open_task(Context(), Model::from_bytes(unary_graph("Relu")), {});
  const auto failure = [&](float second, const std::string& verdict) {
    const Answers answers{.batched = {{{"y", floats({0, second}, {2})}}}};
    const Measure measure = [&](const auto&, const auto&) { return verdict; };
    const Standard standard = standards_of("tensors", Accuracy::close, {}, true).at(0);
    return check(standard, assess_answers(*task, {}, reference, answers, measure), {1}).failure;
  };
  EXPECT_EQ(failure(1, ""), "");
  EXPECT_EQ(failure(1, "no"), "no");
  EXPECT_THAT(failure(NAN, ""), HasSubstr("NaN"));
}

TEST(Levels, ATaskWithoutLimitsHasNoStandards) {
  EXPECT_TRUE(standards_for({}, Accuracy::fast, {}, false).empty());
}

TEST(Offers, SuitTheProvider) {
  const std::vector<Part> parts{{.graph = {.operators = {{"MatMul", 9}}, .precision = "float32"},
                                 .variants = {{"model_fp16", "fp16"}, {"model_int8", "int8"}}}};
  const auto offered = [&](const char* provider) {
    std::vector<std::string> names;
    for (const Offer& each : offers_for(parts, {"x@1.32.0", "", {provider}})) {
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
