#include <rapidcheck.h>

#include <algorithm>

#include "pipeline/token_batches.h"
#include "support/fixtures.h"

namespace ortune::test {
namespace {

TEST(TokenBatches, HoldEachInputOnceAndKeepToTheLimits) {
  EXPECT_TRUE(rc::check([] {
    const auto lengths =
        *rc::gen::container<std::vector<std::size_t>>(rc::gen::inRange<std::size_t>(0, 300));
    const int streams = *rc::gen::inRange(1, 9);
    const Settings settings{.threads = streams,
                            .streams = streams,
                            .batch = *rc::gen::inRange(0, 9),
                            .batch_tokens = *rc::gen::inRange(0, 1000)};
    const BatchHints hints{*rc::gen::arbitrary<bool>(), *rc::gen::arbitrary<bool>()};
    std::vector<int> seen(lengths.size());
    for (const Batch& batch : plan_batches(lengths, settings, hints)) {
      for (const std::size_t i : batch) {
        ++seen[i];
        RC_ASSERT(lengths[i] <= lengths[batch[0]]);
      }
      const auto tokens = static_cast<int>(batch.size() * lengths[batch[0]]);
      RC_ASSERT(settings.batch == 0 || std::ssize(batch) <= settings.batch);
      RC_ASSERT(settings.batch_tokens == 0 || batch.size() == 1 || tokens <= settings.batch_tokens);
    }
    RC_ASSERT(std::ranges::count(seen, 1) == std::ssize(seen));
  }));
}

TEST(TokenBatches, WithoutABudgetEverythingIsOneBatch) {
  EXPECT_THAT(plan_batches(std::vector<std::size_t>{3, 200, 7}, {}), ElementsAre(Batch{1, 2, 0}));
}

TEST(TokenBatches, AShortTextIsNotPaddedToALongOne) {
  EXPECT_THAT(plan_batches(std::vector<std::size_t>{5, 100, 5}, {.batch_tokens = 1000}),
              ElementsAre(Batch{1}, Batch{0, 2}));
}

TEST(TokenBatches, TextsStayTogetherWhenNothingIsGainedByParting) {
  const std::vector<std::size_t> lengths{5, 60, 30, 30};
  const Settings settings{.threads = 2, .streams = 2, .batch_tokens = 256};
  EXPECT_THAT(plan_batches(lengths, settings, {.skips_padding = true, .others_busy = true}),
              ElementsAre(Batch{1, 2, 3, 0}));
}

TEST(TokenBatches, AShortJobIsCutIntoFewEqualBatches) {
  const std::vector<std::size_t> lengths(40, 20);
  EXPECT_THAT(plan_batches(lengths, {.threads = 2, .streams = 2, .batch_tokens = 256}),
              testing::AllOf(testing::SizeIs(4), testing::Each(testing::SizeIs(10))));
}

TEST(TokenBatches, AFewTextsStillGiveEveryStreamWork) {
  const std::vector<std::size_t> lengths(10, 24);
  EXPECT_GE(plan_batches(lengths, {.threads = 4, .streams = 4, .batch_tokens = 256}).size(), 4U);
}

}  // namespace
}  // namespace ortune::test
