#include "measure/statistics.h"

#include <random>

#include "support/fixtures.h"

namespace ortune::test {
namespace {

TEST(Speedup, IsTheRatioOfTheTotals) {
  const Ratio ratio = speedup(std::vector{1.0, 9.0}, std::vector{1.0, 1.0}).value_or(Ratio{});
  EXPECT_DOUBLE_EQ(ratio.value, 5);
  EXPECT_FALSE(speedup(std::vector{2.0}, std::vector{1.0}));
}

TEST(Speedup, ItsIntervalCoversTheTruthNineteenTimesInTwenty) {
  std::mt19937 random;
  std::lognormal_distribution noise(0.0, 0.08);
  std::uniform_real_distribution load(0.8, 1.3);  // What the machine does to both in a round.
  for (const int rounds : {3, 6, 20}) {
    int covered = 0;
    for (int run = 0; run < 2000; ++run) {
      std::vector<double> slow;
      std::vector<double> fast;
      for (int round = 0; round < rounds; ++round) {
        const double shared = load(random);
        slow.push_back(4 * shared * noise(random));
        fast.push_back(shared * noise(random));
      }
      const Ratio ratio = speedup(slow, fast).value_or(Ratio{});
      covered += ratio.low <= 4 && 4 <= ratio.high ? 1 : 0;
    }
    EXPECT_NEAR(covered / 2000.0, 0.95, 0.02) << rounds << " rounds";
  }
}

TEST(Speedup, ChainingWidensTheInterval) {
  const Ratio both =
      chain({.value = 2, .low = 2 / 1.1, .high = 2.2}, {.value = 3, .low = 3 / 1.1, .high = 3.3});
  EXPECT_DOUBLE_EQ(both.value, 6);
  EXPECT_NEAR(both.high / both.value, 1.144, 0.001);
}

TEST(CompareLogs, BurstsOnOneSideNeitherMoveItNorBreakItsInterval) {
  std::mt19937 random;
  std::normal_distribution noise(0.0, 0.1);
  std::discrete_distribution burst({0.05, 0.9, 0.05});
  for (const int rounds : {5, 10, 40}) {
    int covered = 0;
    for (int run = 0; run < 1000; ++run) {
      std::vector<double> logs(rounds);
      for (double& each : logs) each = std::log(1.5) + noise(random) + (burst(random) - 1);
      const Ratio ratio = compare_logs(logs).value_or(Comparison{}).speedup;
      covered += ratio.low <= 1.5 && 1.5 <= ratio.high ? 1 : 0;
    }
    EXPECT_GE(covered, 900) << rounds << " rounds";
  }
  EXPECT_DOUBLE_EQ(compare_logs({0, 0, 3, 0, 0}).value_or(Comparison{{0}}).speedup.value, 1);
}

TEST(CompareLogs, OneRoundHasAnIntervalOnlyIfTheNoiseIsKnown) {
  EXPECT_FALSE(compare_logs({0.5}));
  EXPECT_NEAR(compare_logs({0.5}, {0.1, 6}).value_or(Comparison{}).error, 0.1, 1e-9);
}

TEST(StudentT, MatchesTheTables) {
  EXPECT_NEAR(student_t(9), 2.262, 0.005);
  EXPECT_NEAR(student_t(30), 2.042, 0.002);
}

}  // namespace
}  // namespace ortune::test
