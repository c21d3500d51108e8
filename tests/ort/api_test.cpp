#include "ort/api.h"

#include <array>

#include "support/fixtures.h"

namespace ortune::test {
namespace {

TEST(Api, LeavesEntriesPastAnOlderTableNull) {
  static std::array<const void*, 300> table;
  table.fill(&table);
  const ort::ApiBase base{
      .get_api = [](std::uint32_t) -> const void* const* { return table.data(); }};
  const ort::Api api(base, 17);
  EXPECT_NE(api.SetUserLoggingFunction, nullptr);
  EXPECT_EQ(api.AddExternalInitializersFromFilesInMemory, nullptr);
}

TEST(Api, MessagesLoseTheirSourcePositions) {
  EXPECT_EQ(
      ort::tidy_message("/src/model.cc:181 Model::Model(const F<void(int)>&) const Too new (14)"),
      "Too new (14)");
  EXPECT_EQ(ort::tidy_message("Got 3 (three), expected 4\n"), "Got 3 (three), expected 4");
}

}  // namespace
}  // namespace ortune::test
