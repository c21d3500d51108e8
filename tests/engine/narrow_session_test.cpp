#include "engine/narrow_session.h"

#include "support/fixtures.h"

namespace ortune::test {
namespace {

TEST(NarrowSession, IsTriedOnceAndOnlyAfterLongWorkOnNearlyAllStreams) {
  int loads = 0;
  const auto open = [&]() -> OpenSession {
    ++loads;
    throw Error(ErrorCode::io, "the model is gone");
  };
  NarrowSession narrow(open, 8, 1);
  narrow.count(4, 1000);
  narrow.count(8, 79);
  narrow.session_for(8);
  narrow.count(7, 2);
  narrow.session_for(4);
  EXPECT_EQ(loads, 0);
  EXPECT_EQ(narrow.session_for(8), nullptr);
  narrow.session_for(8);
  EXPECT_EQ(loads, 1);
}

}  // namespace
}  // namespace ortune::test
