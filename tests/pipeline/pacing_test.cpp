#include "pipeline/pacing.h"

#include <gtest/gtest.h>

namespace ortune::test {
namespace {

using std::chrono::milliseconds;
constexpr Pacing::Time kBatchEnd{std::chrono::seconds(1)};

Pacing after_batch(std::size_t streams, Pacing::Load batch, double seconds, Pacing::Load waiting) {
  Pacing pacing({.max_batch = 32, .streams = streams});
  pacing.started(batch);
  EXPECT_FALSE(pacing.is_idle());
  pacing.ended(batch, seconds, waiting, kBatchEnd);
  EXPECT_TRUE(pacing.is_idle());
  return pacing;
}

TEST(Pacing, ALoneCallerNeverWaitsWhateverItAskedBefore) {
  EXPECT_TRUE(Pacing({.max_batch = 32, .streams = 2}).is_enough({1, 1}));
  for (const std::size_t streams : {1, 2, 8}) {
    for (const std::size_t rows : {1, 32}) {
      EXPECT_TRUE(after_batch(streams, {1, rows}, 1, {}).is_enough({1, 1}));
    }
  }
}

TEST(Pacing, TheRestOfALoneCallersSplitRequestStartsAtOnce) {
  Pacing pacing({.max_batch = 32, .streams = 1});
  pacing.started({0, 32});
  pacing.ended({0, 32}, 1, {1, 8}, kBatchEnd);
  EXPECT_TRUE(pacing.is_enough({1, 8}));
}

TEST(Pacing, AStreamWaitsBrieflyForItsShareOfTheCallers) {
  const Pacing pacing = after_batch(2, {8, 8}, 0.008, {8, 8});
  EXPECT_FALSE(pacing.is_enough({7, 7}));
  EXPECT_TRUE(pacing.is_enough({8, 8}));
  EXPECT_TRUE(pacing.is_enough({1, 32}));
  EXPECT_EQ(std::chrono::round<milliseconds>(pacing.due({}) - kBatchEnd), milliseconds(2));
  EXPECT_LE(after_batch(2, {8, 8}, 60, {8, 8}).due({}), kBatchEnd + milliseconds(5));
}

TEST(Pacing, AFixedWaitIsForAFullBatchAndCountsFromTheOldestRequest) {
  const Pacing pacing({.max_batch = 32, .max_wait = milliseconds(3), .streams = 1});
  EXPECT_FALSE(pacing.is_enough({31, 31}));
  EXPECT_TRUE(pacing.is_enough({2, 32}));
  EXPECT_EQ(pacing.due(kBatchEnd), kBatchEnd + milliseconds(3));
}

}  // namespace
}  // namespace ortune::test
