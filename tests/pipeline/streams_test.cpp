#include "pipeline/streams.h"

#include <atomic>
#include <latch>
#include <stdexcept>

#include "support/fixtures.h"

namespace ortune::test {
namespace {

TEST(Streams, RunBatchesAtTheSameTime) {
  Streams streams(3);
  std::latch all_inside(3);
  std::atomic<std::size_t> sum = 0;
  streams.run(3, [&](std::size_t batch) {
    all_inside.arrive_and_wait();
    sum += batch + 1;
  });
  EXPECT_EQ(sum, 6U);
}

TEST(Streams, AFailureEndsItsJobAndNoOther) {
  Streams streams(1);
  int begun = 0;
  int others = 0;
  Streams::Job failing(streams, 100, [&](std::size_t) {
    ++begun;
    throw std::runtime_error("bad batch");
  });
  Streams::Job next(streams, 5, [&](std::size_t) { ++others; });
  EXPECT_THROW(failing.wait(), std::runtime_error);
  next.wait();
  EXPECT_EQ(begun, 1);
  EXPECT_EQ(others, 5);
}

TEST(Streams, ADroppedJobNeverStarts) {
  Streams streams(1);
  std::latch release(1);
  int ran = 0;
  Streams::Job blocking(streams, 1, [&](std::size_t) { release.wait(); });
  {
    const Streams::Job dropped(streams, 5, [&](std::size_t) { ++ran; });
  }
  release.count_down();
  blocking.wait();
  EXPECT_EQ(ran, 0);
}

}  // namespace
}  // namespace ortune::test
