// The gate on accuracy against true labels.

#include <algorithm>
#include <cmath>
#include <random>

#include "base/strings.h"
#include "graph/document.h"
#include "support/fixtures.h"
#include "tasks/list.h"
#include "tasks/true_labels.h"
#include "tune/inputs.h"
#include "tune/precision/held_out.h"

namespace ortune::test {
namespace {

std::vector<Standard> labelled_standards(double limit) {
  return standards_for(task_named("classify").limits, Accuracy::close, {.max_accuracy_loss = limit},
                       false);
}

/// Of a model with ten classes, whose top class changes on 5% of the inputs.
Assessment paired_assessment(int lost, int gained, std::size_t inputs, double reference = 0.8) {
  std::vector<Loss> losses(inputs);
  std::fill_n(std::fill_n(losses.begin(), lost, Loss{1}), gained, Loss{-1});
  std::vector<Loss> changed(inputs);
  std::fill_n(changed.begin(), inputs / 20, Loss{1});
  return {.quality = {{kAccuracyLoss, (lost - gained) / static_cast<double>(inputs)},
                      {kReferenceAccuracy, reference},
                      {kTop1, 0.95}},
          .losses = {{kAccuracyLoss, losses}, {kTop1, changed}},
          .inputs = inputs,
          .chance = 0.1};
}

PairedCounts draw_pairs(std::mt19937& random, int inputs, double lost, double gained) {
  const int losses = std::binomial_distribution(inputs, lost)(random);
  const int gains = std::binomial_distribution(inputs - losses, gained / (1 - lost))(random);
  return {static_cast<double>(losses), static_cast<double>(gains), static_cast<double>(inputs)};
}

/// Its classes are the red, green and blue of a picture that is shrunk to one pixel.
Model named_colours_model() {
  const auto declare = [](const char* name, std::vector<Dimension> shape) {
    return Declaration{{.name = name, .type = DataType::float32, .shape = std::move(shape)}};
  };
  Document document{.opsets = {{"", 17}}};
  document.graph = {.name = "colours",
                    .inputs = {declare("x", {{}, {3}, {1}, {1}})},
                    .outputs = {declare("logits", {{}, {3}})},
                    .nodes = {{.op = "Flatten", .inputs = {"x"}, .outputs = {"logits"}}}};
  ExternalFiles weights;
  const std::string graph = document.serialise(weights);
  return Model::from_bytes({bytes_of(graph).begin(), bytes_of(graph).end()},
                           {{"preprocessor_config.json", R"({"size": 1, "do_normalize": false})"},
                            {"config.json", R"({"label_names": ["n1", "n2", "n3"],
                              "label_descriptions": {"n1": "red", "n2": "green", "n3": "blue"}})"}});
}

/// Red, green and blue in turn, and each brighter than the last.
TuneOptions colour_options(std::size_t pictures, std::vector<std::string> labels) {
  TuneOptions options;
  options.true_labels = std::move(labels);
  options.gate.max_accuracy_loss = 0.02;
  options.images = [pictures, next = std::size_t{0}]() mutable -> std::optional<Tensor> {
    if (next == pictures) return std::nullopt;
    Tensor image(DataType::uint8, {1, 1, 3});
    const auto pixel = image.mutable_data<std::uint8_t>();
    std::ranges::fill(pixel, 0);
    pixel[next % 3] = static_cast<std::uint8_t>(100 + next);
    ++next;
    return image;
  };
  return options;
}

TuningInputs colour_inputs(const TuneOptions& options) {
  return prepare_inputs(Context(), named_colours_model(), work_of(options), options);
}

TEST(AccuracyBound, IsTheQuantileOfTheRandomlyWeightedMean) {
  EXPECT_NEAR(upper_bound_of_drop({0, 0, 321}, 0.04), 1 - std::pow(0.04, 1.0 / 321), 1e-10);
  EXPECT_EQ(upper_bound_of_drop({10, 0, 10}, 0.04), 1);
  // The values are from a million draws of the weights.
  EXPECT_NEAR(upper_bound_of_drop({6, 6, 429}, 0.04), 0.0172, 2e-4);
  EXPECT_NEAR(upper_bound_of_drop({10, 1, 200}, 0.005), 0.1002, 5e-4);
  EXPECT_NEAR(upper_bound_of_drop({0, 5, 100}, 0.04), -0.0025, 5e-4);
  EXPECT_NEAR(upper_bound_of_drop({0, 10, 10}, 0.04), -0.45, 5e-3);
}

TEST(AccuracyBound, CoversTheTrueLoss) {
  constexpr int kSamples = 2000;
  std::mt19937 random(1);
  for (const int inputs : {10, 75, 429}) {
    for (const auto& [lost, gained] :
         {std::pair(0.01, 0.0), {0.03, 0.01}, {0.02, 0.02}, {0.2, 0.15}, {0.01, 0.05}}) {
      int wrong = 0;
      for (int i = 0; i < kSamples; ++i) {
        const double bound = upper_bound_of_drop(draw_pairs(random, inputs, lost, gained), 0.04);
        wrong += bound < lost - gained ? 1 : 0;
      }
      EXPECT_LE(wrong, 0.05 * kSamples) << inputs << ' ' << lost << ' ' << gained;
    }
  }
}

TEST(AccuracyGate, ReplacesAgreementExceptForAClosePlan) {
  const std::vector<Standard> standards = labelled_standards(0.02);
  ASSERT_EQ(standards.size(), 2);
  EXPECT_EQ(standards[0].gate, (Gate{.min_top1 = 0.99, .max_accuracy_loss = 0.02}));
  EXPECT_EQ(standards[1].gate, (Gate{.max_accuracy_loss = 0.02}));
  EXPECT_EQ(standards[1].level, Accuracy::fast);
  EXPECT_EQ(inputs_to_show(standards[0]), 321);
  EXPECT_EQ(inputs_to_show(standards[1]), 160);

  const Gate both{.min_top1 = 0.9, .max_accuracy_loss = 0.02};
  EXPECT_EQ(standards_for(task_named("classify").limits, Accuracy::close, both, false).back().gate,
            both);
}

TEST(AccuracyGate, PassesChangesThatCancelAndSaysWhatATighterLimitTakes) {
  const Assessment seen = paired_assessment(6, 6, 429);
  const std::vector<Standard> standards = labelled_standards(0.02);
  EXPECT_THAT(check(standards[0], seen, {429}).failure, HasSubstr("same top-1"));
  EXPECT_EQ(check(standards[1], seen, {429}).failure, "");
  EXPECT_NEAR(evidence_of(standards[1], seen, {429}).bounds.at(kAccuracyLoss), 0.0172, 1e-4);
  EXPECT_THAT(check(labelled_standards(0.01).back(), seen, {429}).failure,
              HasSubstr("accuracy loss 0.00%, but 429 held-out inputs put its bound at 1.72%, over "
                        "1% (it would take about 10"));
}

TEST(AccuracyGate, OnlyAPredictionGivesTheBenefitOfTheDoubt) {
  const Standard standard = labelled_standards(0.02).back();
  EXPECT_EQ(check(standard, paired_assessment(2, 0, 64), {429}).failure, "");
  EXPECT_THAT(check(standard, paired_assessment(2, 0, 64), {64}).failure, HasSubstr("over 2%"));
  const Shortfall bad = check(standard, paired_assessment(10, 1, 64), {429});
  EXPECT_THAT(bad.failure, HasSubstr("accuracy loss 14.07%, over 2%"));
  EXPECT_GT(bad.tolerable, 0);
  EXPECT_LT(bad.tolerable, 0.1);

  std::mt19937 random(1);
  int rejected = 0;
  for (int i = 0; i < 300; ++i) {
    const PairedCounts drawn = draw_pairs(random, 64, 0.014, 0.014);
    const Assessment harmless =
        paired_assessment(static_cast<int>(drawn.lost), static_cast<int>(drawn.gained), 64);
    rejected += check(standard, harmless, {429}).failure.empty() ? 0 : 1;
  }
  EXPECT_LE(rejected, 30);
}

TEST(AccuracyGate, RefusesLabelsThatTheOriginalModelSeldomGives) {
  const Standard standard = labelled_standards(0.02).back();
  for (const std::size_t inputs : {64, 429}) {
    const Shortfall found = check(standard, paired_assessment(0, 0, inputs, 0.1), {429});
    EXPECT_THAT(found.failure, HasSubstr("the original model gets only 10.0% right"));
    EXPECT_EQ(found.tolerable, 0);
  }
  EXPECT_EQ(check(standard, paired_assessment(0, 0, 64, 0.25), {429}).failure, "");
  EXPECT_NE(check(standard, paired_assessment(0, 0, 429, 0.25), {429}).failure, "");
}

TEST(AccuracyGate, HoldsOutAsManyInputsAsItsLimitNeeds) {
  const auto task = open_task(Context(), named_colours_model(), {});
  const auto held_out = [&](std::size_t inputs, double limit) {
    const std::vector<Item> items(inputs, Picture());
    return split_inputs(*task, items, 0, labelled_standards(limit), 1000).held_out.size;
  };
  EXPECT_EQ(held_out(493, 0.02), 429);
  EXPECT_EQ(held_out(4096, 0.01), 3584);
  EXPECT_EQ(held_out(4096, 0.05), 2048);
  EXPECT_EQ(items_of_use(Batching::items, labelled_standards(0.01)), 4096);
}

TEST(TrueLabels, MatchByNameIdSynonymOrIndex) {
  const Classes classes{.labels = {"tench, Tinca tinca", "Sea lion", "cardigan", "Cardigan, corgi",
                                   "Écru", "0", "n01443537 goldfish, corgi"},
                        .ids = {"n01440764"},
                        .count = 7};
  const auto named = [&](const std::vector<std::string>& labels) {
    return classes_named(classes, labels);
  };
  EXPECT_THAT(named({"tench", "tinca_tinca", "n01440764", " sea_lion", "cardigan", "écru"}),
              ElementsAre(0, 0, 0, 1, 2, 4));
  EXPECT_THAT(named({"0", "3", "LABEL_1", "n01443537", "goldfish"}), ElementsAre(5, 3, 1, 6, 6));
  expect_error(ErrorCode::invalid_input, "the classes 3, 6", [&] { named({"corgi"}); });
  expect_error(ErrorCode::invalid_input, "`7` names no class", [&] { named({"7"}); });
  expect_error(ErrorCode::invalid_input, "is input 2", [&] { named({"tench", ""}); });
}

TEST(TrueLabels, FollowTheirPicturesToTheAssessment) {
  const TuningInputs inputs = colour_inputs(colour_options(4, {"red", "n2", "2", "Blue"}));
  EXPECT_EQ(inputs.description, "4 labelled images");
  const auto choosing = [](std::initializer_list<std::size_t> classes) {
    Results results;
    for (const std::size_t best : classes) {
      std::vector<float> logits(3);
      logits[best] = 1;
      results.push_back({{"logits", floats(logits, {1, 3})}});
    }
    return results;
  };
  const Assessment found = assess_answers(*inputs.timed.task, inputs.real, choosing({0, 1, 2, 0}),
                                          {.batched = choosing({0, 0, 0, 2})}, {});
  EXPECT_EQ(
      found.quality,
      (Quality{
          {kTop1, 0.25}, {kReferenceAccuracy, 0.75}, {kAccuracy, 0.5}, {kAccuracyLoss, 0.25}}));
  EXPECT_EQ(found.losses.at(kAccuracyLoss).at(3).amount, -1);
}

TEST(TrueLabels, AreIgnoredWithoutTheLimit) {
  TuneOptions options = colour_options(3, {"purple"});
  options.gate = {};
  const TuningInputs inputs = colour_inputs(options);
  EXPECT_EQ(inputs.description, "3 real images");
  EXPECT_EQ(true_class_of(inputs.real.at(0)), std::nullopt);
}

TEST(TrueLabels, MustBeOneForEachPicture) {
  expect_error(ErrorCode::invalid_input, "more inputs than the 1 label",
               [] { colour_inputs(colour_options(2, {"red"})); });
  expect_error(ErrorCode::invalid_input, "fewer inputs than the 2 labels",
               [] { colour_inputs(colour_options(1, {"red", "green"})); });
}

TEST(TrueLabels, OfUnreadablePicturesArePassedOver) {
  RealInputs given = work_of(colour_options(2, {})).inputs;
  const auto unreadable = std::make_shared<std::size_t>(0);
  given.unreadable = unreadable;
  const std::vector<std::size_t> classes{7, 8, 9};
  const ItemSource source = given.items(classes);
  EXPECT_EQ(true_class_of(source().value_or(Item())), 7);
  ++*unreadable;
  EXPECT_EQ(true_class_of(source().value_or(Item())), 9);
  EXPECT_FALSE(source());
}

}  // namespace
}  // namespace ortune::test
