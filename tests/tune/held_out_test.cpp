#include "tune/precision/held_out.h"

#include <set>

#include "support/fixtures.h"

namespace ortune::test {
namespace {

/// One call, whose rows hold the numbers up to `different` and then start again.
Job numbered_rows(const char* task, std::size_t rows, std::size_t different) {
  std::vector<float> numbers(4 * rows);
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    numbers[i] = static_cast<float>((i / 4) % different);
  }
  return {.model = Model::from_bytes(unary_graph("Relu")),
          .task = task,
          .calls = {{{"x", floats(numbers, {static_cast<std::int64_t>(rows), 4})}}},
          .independent_rows = true};
}

std::set<float> numbers_in(const Job& job) {
  std::set<float> numbers;
  for (const Tensors& call : job.calls) {
    for (const float each : call[0].tensor.data<float>()) numbers.insert(each);
  }
  return numbers;
}

TEST(HeldOut, SharesNoInputWithTheOthersAndHoldsNoneTwice) {
  const Job real = numbered_rows("tensors", 1200, 400);
  const Split split = split_inputs(distinct_items(Context(), real, real), real,
                                   standards_for(real.task, Accuracy::close, {}, false), 1000);
  const std::set<float> choosing = numbers_in(split.choosing);
  std::set<float> all = numbers_in(split.held_out);
  EXPECT_EQ(items_in(split.held_out), 300);
  EXPECT_EQ(all.size(), 300);
  all.insert(choosing.begin(), choosing.end());
  EXPECT_EQ(all.size(), 400);
  EXPECT_TRUE(std::ranges::includes(choosing, numbers_in(split.calibration)));
  // Rows come from all over, since a file may be sorted.
  EXPECT_LT(*choosing.begin(), 40);
  EXPECT_GT(*choosing.rbegin(), 360);
}

TEST(HeldOut, TheNumberThatIsAskedForIsEnough) {
  const Job few = numbered_rows("classify", 1000, 345);
  std::vector<Standard> standards = standards_for(few.task, Accuracy::fast, {}, false);
  EXPECT_THAT(drop_unprovable(standards, distinct_items(Context(), few, few)),
              HasSubstr("under 346 real inputs (here 345)"));
  ASSERT_EQ(standards.size(), 1);
  EXPECT_EQ(standards[0].level, Accuracy::fast);

  const Job enough = numbered_rows("classify", 346, 346);
  const Job items = distinct_items(Context(), enough, enough);
  standards = standards_for(enough.task, Accuracy::close, {}, false);
  EXPECT_EQ(drop_unprovable(standards, items), "");
  EXPECT_EQ(items_in(split_inputs(items, enough, standards, 1).held_out),
            inputs_to_show(standards.at(0)));
}

TEST(HeldOut, ACallWhoseRowsDependOnEachOtherIsOneInput) {
  Job real = numbered_rows("tensors", 500, 500);
  real.independent_rows = false;
  EXPECT_EQ(distinct_items(Context(), real, real).units(), 1);
}

}  // namespace
}  // namespace ortune::test
