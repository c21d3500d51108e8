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

TEST(StudentT, MatchesTheTables) {
  EXPECT_NEAR(student_t(9), 2.262, 0.005);
  EXPECT_NEAR(student_t(30), 2.042, 0.002);
}

}  // namespace
}  // namespace ortune::test
