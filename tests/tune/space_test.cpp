#include "tune/space.h"

#include "support/fixtures.h"

namespace ortune::test {
namespace {

std::vector<std::string> described(const Space& space, SettingGroup group) {
  std::vector<std::string> names;
  for (const Settings& each : variants(space, group, starting_point(space))) {
    names.push_back(describe(each));
  }
  return names;
}

constexpr Settings kText{.threads = 8, .streams = 8, .batch_tokens = 256, .lend_threads = true};

TEST(Space, SplitsTheCoresBetweenStreams) {
  EXPECT_THAT(described({.defaults = kText, .batching = Batching::tokens}, SettingGroup::threads),
              ElementsAre("8 threads, 2048 tokens", "8 threads, 4 streams, 512 tokens",
                          "8 threads, 2 streams, 1024 tokens", "4 threads, 4 streams, 256 tokens"));
}

TEST(Space, LatencyHasOneStreamAndNoBatching) {
  const Space space{.defaults = {.threads = 8}, .goal = Goal::latency, .batching = Batching::rows};
  EXPECT_THAT(described(space, SettingGroup::threads), ElementsAre("4 threads", "2 threads"));
  EXPECT_THAT(described(space, SettingGroup::batching), ElementsAre());
}

TEST(Space, CallsAreCutOnlyWhenRowsAreIndependent) {
  Space space{.defaults = {.threads = 2, .lend_threads = true}, .rows = 8};
  EXPECT_THAT(described(space, SettingGroup::batching), ElementsAre());
  space.batching = Batching::rows;
  EXPECT_THAT(described(space, SettingGroup::threads),
              ElementsAre("2 threads, 2 streams, batch 4", "2 threads, batch 8"));
}

TEST(Space, WhatTheUserFixedIsNotSearched) {
  const Space space{.defaults = kText,
                    .fixed = {.threads = 8, .streams = 4, .arena = false, .batch_tokens = 100},
                    .batching = Batching::tokens};
  EXPECT_THAT(described(space, SettingGroup::threads), ElementsAre());
  EXPECT_THAT(described(space, SettingGroup::batching), ElementsAre());
  EXPECT_THAT(described(space, SettingGroup::options), testing::Each(HasSubstr("no arena")));
}

}  // namespace
}  // namespace ortune::test
