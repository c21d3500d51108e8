#include "store/cache_seal.h"

#include <gtest/gtest.h>

#include <chrono>

#include "base/files.h"

namespace ortune::test {
namespace {

TEST(CacheSeal, ALargeGraphIsJudgedByItsContentWhateverItsTime) {
  const ScratchFolder scratch;
  const fs::path graph = scratch.path() / "model.onnx";
  write_file(graph, std::string(2'000'000, 'a'));
  seal(scratch.path());
  EXPECT_TRUE(is_intact(scratch.path()));
  const auto time = fs::last_write_time(graph);
  write_file(graph, std::string(2'000'000, 'b'));
  fs::last_write_time(graph, time);
  EXPECT_FALSE(is_intact(scratch.path()));
}

TEST(CacheSeal, ACopyIsReadOnceAndThenKnownByItsTimes) {
  const ScratchFolder scratch;
  const fs::path weights = scratch.path() / "weights.bin";
  write_file(weights, std::string(2'000'000, 'a'));
  seal(scratch.path());
  fs::last_write_time(weights, fs::last_write_time(weights) - std::chrono::hours(1));
  EXPECT_TRUE(is_intact(scratch.path()));
  const std::string renewed = read_file(scratch.path() / "complete");
  seal(scratch.path());
  EXPECT_EQ(renewed, read_file(scratch.path() / "complete"));

  write_file(weights, std::string(2'000'000, 'b'));
  EXPECT_FALSE(is_intact(scratch.path()));
  EXPECT_FALSE(is_intact(scratch.path()));  // The damage was not sealed in.
}

}  // namespace
}  // namespace ortune::test
