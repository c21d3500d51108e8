#include "tune/precision/bounds.h"

#include <cmath>
#include <functional>
#include <random>

#include "support/fixtures.h"
#include "tasks/list.h"
#include "tune/precision/levels.h"

namespace ortune::test {
namespace {

Standard close_for(const char* task, const Gate& gate = {}) {
  return standards_for(task_named(task).limits, Accuracy::close, gate, false).front();
}

std::vector<Loss> flips(std::size_t wrong, std::size_t inputs) {
  std::vector<Loss> losses(inputs);
  std::fill_n(losses.begin(), wrong, Loss{1});
  return losses;
}

/// Draws samples, and counts how often the bound that the gate reports is better than the truth.
class Coverage : public testing::Test {
 public:
  static double misses(const char* task, const char* key, double true_loss,
                       const std::function<std::vector<Loss>()>& draw, int samples = 1000) {
    int wrong = 0;
    for (int i = 0; i < samples; ++i) {
      const std::vector<Loss> losses = draw();
      const Assessment assessment{.losses = {{key, losses}}, .inputs = losses.size()};
      const double bound = evidence_of(close_for(task), assessment, {losses.size()}).bounds.at(key);
      wrong += (std::string_view(key) == kWordError ? bound : 1 - bound) < true_loss ? 1 : 0;
    }
    return static_cast<double>(wrong) / samples;
  }

  static auto each_of(std::size_t inputs, const std::function<Loss()>& one) {
    return [=] {
      std::vector<Loss> losses(inputs);
      std::ranges::generate(losses, one);
      return losses;
    };
  }

  bool happens(double chance) { return std::bernoulli_distribution(chance)(random); }

  std::mt19937 random{1};
};

TEST(Bounds, OfAShareAreClopperAndPearsons) {
  // The values are those of scipy.stats.beta.ppf(0.96, wrong + 1, inputs - wrong).
  EXPECT_NEAR(upper_bound_of_mean(flips(0, 321), 1, 0.04), 0.009977541289606285, 1e-10);
  EXPECT_NEAR(upper_bound_of_mean(flips(1, 102), 1, 0.04), 0.048188620914455804, 1e-10);
  EXPECT_NEAR(upper_bound_of_mean(flips(9, 10), 1, 0.04), 0.9959261213978506, 1e-10);
  EXPECT_NEAR(upper_bound_of_mean(flips(1, 25), 1, 0.04, 20), 0.05875946135177813, 1e-10);
  EXPECT_EQ(upper_bound_of_mean(flips(10, 10), 1, 0.04), 1);
}

TEST(Bounds, OneFlipIn102PicturesIsNotClose) {
  const Assessment seen{{{kTop1, 101.0 / 102}}, {{kTop1, flips(1, 102)}}, 102};
  EXPECT_THAT(check(close_for("classify"), seen, {102}).failure,
              HasSubstr("0.9901, but 102 held-out inputs put its bound at 0.9518, under 0.99"));
}

TEST(Bounds, SayHowManyInputsALimitTakes) {
  EXPECT_EQ(inputs_to_show(close_for("classify")), std::ceil(std::log(0.04) / std::log(0.99)));
  EXPECT_EQ(inputs_to_show(close_for("transcribe")), std::ceil(std::log(0.04) / std::log(0.98)));
  EXPECT_EQ(inputs_to_show(close_for("classify", {.min_top1 = 0.999})), 3218);
  EXPECT_EQ(inputs_to_show(close_for("classify", {.min_top1 = 1})), std::nullopt);
  EXPECT_EQ(inputs_to_show(close_for("transcribe", {.max_word_error = 0})), std::nullopt);
}

TEST(Bounds, SilentClipsProveNothing) {
  std::vector<Loss> clips(10, {0, 30});
  const double spoken = upper_bound_of_mean(clips, 1, 0.04);
  clips.resize(1000, {0, 0});
  EXPECT_GE(upper_bound_of_mean(clips, 1, 0.04), spoken);
  EXPECT_GE(upper_bound_of_mean(std::vector<Loss>(1000, {0, 0}), 1, 0.04), 1);
  // A transcript that loops has more errors than there are words.
  EXPECT_GE(upper_bound_of_mean(std::vector<Loss>{{400, 5}, {0, 5}}, 1, 0.04), 1);
}

TEST_F(Coverage, OfAShare) {
  for (const double rate : {0.011, 0.05}) {
    const auto draw = each_of(321, [&] { return Loss{happens(rate) ? 1.0 : 0.0}; });
    EXPECT_LE(misses("classify", kTop1, rate, draw), 0.05) << rate;
  }
}

TEST_F(Coverage, OfAMeanOfSkewedErrors) {
  constexpr double kMean = 0.003;
  for (const double sigma : {0.3, 1.0, 1.5}) {
    std::lognormal_distribution<> error(std::log(kMean) - (sigma * sigma / 2), sigma);
    const auto draw = each_of(142, [&] { return Loss{error(random)}; });
    EXPECT_LE(misses("embed", kMeanCosine, kMean, draw), 0.05) << sigma;
  }
  // One sample in five holds none of the inputs that make nearly all of this mean.
  const auto rare = each_of(75, [&] { return Loss{happens(0.02) ? 0.01 : 1e-6}; });
  EXPECT_LE(misses("embed", kMeanCosine, 0.0002, rare), 0.05);
}

TEST_F(Coverage, OfWordErrorsThatComeByTheClip) {
  for (const double lost : {0.0, 0.02, 0.05}) {
    const auto draw = each_of(160, [&] {
      const int words = std::uniform_int_distribution(3, 90)(random);
      const int errors = happens(lost) ? words : std::binomial_distribution(words, 0.004)(random);
      return Loss{static_cast<double>(errors), static_cast<double>(words)};
    });
    EXPECT_LE(misses("transcribe", kWordError, lost + ((1 - lost) * 0.004), draw), 0.05) << lost;
  }
}

TEST_F(Coverage, OfSpearmansCorrelation) {
  std::normal_distribution<float> normal;
  for (const float noise : {0.1F, 0.3F}) {
    const auto draw = [&] {
      Results reference;
      Results actual;
      for (int i = 0; i < 142; ++i) {
        const float score = normal(random);
        reference.push_back({{"score", floats({score}, {1})}});
        actual.push_back({{"score", floats({score + (noise * normal(random))}, {1})}});
      }
      return ranking_quality(reference, actual).losses.at(kSpearman);
    };
    // Pearson's formula for two normal variables.
    const double truth = 6 / std::acos(-1) * std::asin(0.5 / std::hypot(1.0, noise));
    EXPECT_LE(misses("rerank", kSpearman, 1 - truth, draw, 300), 0.05) << noise;
  }
}

TEST_F(Coverage, OfTheShareWithinTheWorstCase) {
  const auto draw = each_of(75, [&] { return Loss{std::uniform_real_distribution()(random)}; });
  int wrong = 0;
  for (int i = 0; i < 5000; ++i) {
    const double within = std::ranges::max(draw(), {}, &Loss::amount).amount;
    wrong += within < share_within_worst(75, kRisks[0]) ? 1 : 0;
  }
  EXPECT_LE(wrong, 250);
  EXPECT_GE(wrong, 150);
}

}  // namespace
}  // namespace ortune::test
