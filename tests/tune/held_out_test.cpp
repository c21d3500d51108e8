#include "tune/precision/held_out.h"

#include <set>

#include "support/fixtures.h"
#include "tasks/list.h"

namespace ortune::test {
namespace {

std::shared_ptr<const Task> relu_task() {
  return open_task(Context(), Model::from_bytes(unary_graph("Relu")), {});
}

/// One call, whose rows hold the numbers up to `different` and then start again.
std::vector<Item> numbered_rows(std::size_t rows, std::size_t different) {
  std::vector<float> numbers(4 * rows);
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    numbers[i] = static_cast<float>((i / 4) % different);
  }
  return {Tensors{{"x", floats(numbers, {static_cast<std::int64_t>(rows), 4})}}};
}

std::set<float> numbers_in(const std::vector<Item>& calls) {
  std::set<float> numbers;
  for (const Item& call : calls) {
    for (const float each : std::get<Tensors>(call)[0].tensor.data<float>()) numbers.insert(each);
  }
  return numbers;
}

TEST(HeldOut, SharesNoInputWithTheOthersAndHoldsNoneTwice) {
  const auto task = relu_task();
  const Split split =
      split_inputs(*task, distinct_items(*task, numbered_rows(1200, 400), true), 1200,
                   standards_for(task->limits(), Accuracy::close, {}, false), 1000);
  const std::set<float> choosing = numbers_in(split.choosing.items);
  std::set<float> all = numbers_in(split.held_out.items);
  EXPECT_EQ(split.held_out.size, 300);
  EXPECT_EQ(all.size(), 300);
  all.insert(choosing.begin(), choosing.end());
  EXPECT_EQ(all.size(), 400);
  EXPECT_TRUE(std::ranges::includes(choosing, numbers_in(split.calibration)));
  // Rows come from all over, since a file may be sorted.
  EXPECT_LT(*choosing.begin(), 40);
  EXPECT_GT(*choosing.rbegin(), 360);
}

TEST(HeldOut, TheNumberThatIsAskedForIsEnough) {
  const auto task = relu_task();
  const TaskSpec& classify = task_named("classify");
  const std::size_t few = distinct_items(*task, numbered_rows(1000, 345), true).size();
  std::vector<Standard> standards = standards_for(classify.limits, Accuracy::fast, {}, false);
  EXPECT_THAT(drop_unprovable(standards, classify, few, false),
              HasSubstr("under 346 real inputs (here 345)"));
  ASSERT_EQ(standards.size(), 1);
  EXPECT_EQ(standards[0].level, Accuracy::fast);

  const std::vector<Item> items = distinct_items(*task, numbered_rows(346, 346), true);
  standards = standards_for(classify.limits, Accuracy::close, {}, false);
  EXPECT_EQ(drop_unprovable(standards, classify, items.size(), false), "");
  EXPECT_EQ(split_inputs(*task, items, 346, standards, 1).held_out.size,
            inputs_to_show(standards.at(0)));
}

TEST(HeldOut, ClipsLeaveRoomForAChangedWord) {
  const auto standards = standards_for(task_named("transcribe").limits, Accuracy::close, {}, false);
  EXPECT_EQ(items_for(Batching::steps, standards), 164);
  EXPECT_EQ(items_of_use(Batching::steps, standards), 328);
}

TEST(HeldOut, ACallWhoseRowsDependOnEachOtherIsOneInput) {
  EXPECT_EQ(distinct_items(*relu_task(), numbered_rows(500, 500), false).size(), 1);
}

}  // namespace
}  // namespace ortune::test
