#include "store/cache_seal.h"

#include <gtest/gtest.h>

#include <chrono>

#include "base/files.h"

namespace ortune::test {
namespace {

TEST(CacheSeal, AFileIsJudgedByItsContentWhateverItsTime) {
  const ScratchFolder scratch;
  const fs::path weights = scratch.path() / "compiled/weights.bin";
  make_folder(weights.parent_path());
  write_file(weights, std::string(2'000'000, 'a'));
  seal(scratch.path());
  const auto time = fs::last_write_time(weights) - std::chrono::hours(1);
  fs::last_write_time(weights, time);
  EXPECT_TRUE(is_intact(scratch.path()));
  write_file(weights, std::string(2'000'000, 'b'));
  fs::last_write_time(weights, time);
  extend_seal(scratch.path());
  EXPECT_FALSE(is_intact(scratch.path()));
}

TEST(CacheSeal, OnlyASealedFolderTakesInLaterFiles) {
  const ScratchFolder scratch;
  write_file(scratch.path() / "first.engine", "a");
  extend_seal(scratch.path());
  EXPECT_FALSE(is_intact(scratch.path()));

  seal(scratch.path());
  const fs::path later = scratch.path() / "second.engine";
  write_file(later, "b");
  fs::last_write_time(later, fs::last_write_time(later) + std::chrono::seconds(5));
  EXPECT_FALSE(is_intact(scratch.path()));
  extend_seal(scratch.path());
  EXPECT_TRUE(is_intact(scratch.path()));
}

}  // namespace
}  // namespace ortune::test
