#include "tasks/text/chunks.h"

#include <gtest/gtest.h>

namespace ortune::test {
namespace {

TEST(Chunks, ACutMayFollowACharacterThatIsMoreThanHalfOfALine) {
  const auto bytes = [](std::string_view text) { return text.size(); };
  const auto chunks = cut_into_chunks("🚉漢", {.tokens = 5}, {bytes, bytes});
  ASSERT_EQ(chunks.size(), 2);
  EXPECT_EQ(chunks[0].end, 4);
  EXPECT_EQ(chunks[1].begin, 4);
}

}  // namespace
}  // namespace ortune::test
