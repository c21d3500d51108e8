#include "base/files.h"

#include "base/hash.h"
#include "base/platform/file.h"
#include "support/fixtures.h"

namespace ortune::test {
namespace {

TEST(AtomicFile, LeavesTheOldFileAndNothingElseWhenDropped) {
  Scratch scratch;
  const fs::path path = scratch.write("out", "old");
  platform::AtomicFile(path).file().write("new");
  EXPECT_EQ(read_file(path), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(scratch.path()), {}), 1);
}

TEST(AtomicFile, KeepsLinksAndPermissions) {
  Scratch scratch;
  const fs::path target = scratch.write("target", "old");
  const auto owner_only = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(target, owner_only);
  fs::create_symlink(target, scratch.path() / "link");
  write_file(scratch.path() / "link", "new");
  EXPECT_EQ(read_file(target), "new");
  EXPECT_EQ(fs::status(target).permissions(), owner_only);
}

TEST(Files, OnlyRelativeNamesThatStayInsideAreContained) {
  for (const char* name : {"a", "a/b.bin", "./a", "a..b"}) EXPECT_TRUE(is_contained_path(name));
  for (const char* name : {"", "/a", "..", "../a", "a/../../b", "a\\b"}) {
    EXPECT_FALSE(is_contained_path(name)) << name;
  }
}

TEST(Hasher, HashesAFileAsItsContent) {
  Scratch scratch;
  const std::string content(700'000, 'x');
  EXPECT_EQ(Hasher().add_file(scratch.write("f", content)).hex(), Hasher().add(content).hex());
  EXPECT_NE(Hasher().add("ab").add("c").hex(), Hasher().add("a").add("bc").hex());
}

}  // namespace
}  // namespace ortune::test
