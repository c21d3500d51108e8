#include "measure/summary.h"

#include <numeric>
#include <random>

#include "support/fixtures.h"

namespace ortune::test {
namespace {

std::vector<Round> rounds_at(double pace, double noise, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<Round> rounds(20);
  for (Round& round : rounds) {
    round = {100 * pace * std::lognormal_distribution(0.0, noise)(random), 1, 100, 100, {pace}};
  }
  return rounds;
}

Difference difference_at(double pace, double noise, unsigned seed) {
  BenchRow row;
  compare_rounds(rounds_at(1, noise, seed), rounds_at(pace, noise, seed + 1000), row);
  return row.difference;
}

TEST(BenchSummary, SeesARealDifferenceAndSeldomInventsOne) {
  int invented = 0;
  for (unsigned seed = 0; seed < 200; ++seed) {
    invented += difference_at(1, 0.1, seed) == Difference::none ? 0 : 1;
    EXPECT_EQ(difference_at(0.8, 0.05, seed), Difference::faster);
    EXPECT_EQ(difference_at(1.2, 0.05, seed), Difference::slower);
  }
  EXPECT_LE(invented, 20);
}

TEST(BenchSummary, DoesNotTakeASteadyBiasBetweenProcessesForADifference) {
  EXPECT_EQ(difference_at(1.025, 0.001, 1), Difference::none);
  EXPECT_EQ(difference_at(1.05, 0.001, 1), Difference::slower);
}

TEST(BenchSummary, GivesPercentilesAndSaysWhenItIsNoisy) {
  std::vector<Round> rounds = rounds_at(0.5, 0.01, 1);
  for (Round& round : rounds) {
    round.latencies.resize(100);
    std::iota(round.latencies.begin(), round.latencies.end(), 1);
  }
  BenchRow row;
  summarise(rounds, row);
  EXPECT_THAT((std::vector{row.latency(0), row.latency(50), row.latency(95), row.latency(100)}),
              ElementsAre(1, 50, 95, 100));
  EXPECT_LT(row.items_per_second.low, 2.01);
  EXPECT_GT(row.items_per_second.high, 1.99);
  EXPECT_FALSE(row.noisy);
  summarise(rounds_at(0.5, 0.5, 1), row);
  EXPECT_TRUE(row.noisy);
}

TEST(BenchSummary, AWarmUpEndsOnceItStopsGaining) {
  const auto settled = [](double a, double b, double c) {
    return has_settled(std::vector<Round>{{a, 0, 1, 1}, {b, 0, 1, 1}, {c, 0, 1, 1}});
  };
  EXPECT_FALSE(settled(3, 2, 1));
  EXPECT_FALSE(settled(2, 1, 1));
  EXPECT_TRUE(settled(1.02, 1, 1.01));
}

}  // namespace
}  // namespace ortune::test
