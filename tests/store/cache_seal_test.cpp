#include "store/cache_seal.h"

#include <gtest/gtest.h>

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

}  // namespace
}  // namespace ortune::test
