#include "pipeline/pipeline.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <set>
#include <stdexcept>
#include <thread>

#include "support/fixtures.h"

namespace ortune {

// NOLINTNEXTLINE(readability-identifier-naming,misc-use-internal-linkage): GoogleTest looks it up.
void PrintTo(const Flow& flow, std::ostream* out) {
  *out << flow.streams << " streams, " << flow.windows_ahead << " windows";
}

}  // namespace ortune

namespace ortune::test {
namespace {

/// Needs `turns` turns in a batch, and then gives its number.
struct NumberRow final : Row {
  [[nodiscard]] bool is_complete() const override { return turns == 0; }
  Result finish() override { return Ranked{.index = number}; }
  Tensors answer() override { return {}; }

  std::size_t number = 0;
  std::size_t turns = 1;
};

std::unique_ptr<Row> number_row(std::size_t number, std::size_t turns = 1) {
  auto row = std::make_unique<NumberRow>();
  row->number = number;
  row->turns = turns;
  return row;
}

/// Runs the last rows first, three to a batch.
struct BackwardStages final : Stages {
  std::vector<Batch> batch(std::span<const std::size_t> costs, bool /*others_busy*/) override {
    std::vector<Batch> batches = batches_in_order(costs.size(), 3);
    std::ranges::reverse(batches);
    return batches;
  }

  void run_batch(std::span<Row* const> rows) override {
    const std::scoped_lock lock(mutex);
    threads.insert(std::this_thread::get_id());
    sizes.push_back(rows.size());
    for (Row* row : rows) {
      auto& own = dynamic_cast<NumberRow&>(*row);
      if (own.number == failing) throw std::runtime_error("bad batch");
      --own.turns;
    }
  }

  std::size_t failing = SIZE_MAX;
  std::mutex mutex;
  std::set<std::thread::id> threads;
  std::vector<std::size_t> sizes;
};

class PipelineWith : public testing::TestWithParam<Flow> {
 protected:
  BackwardStages stages;
  Pipeline pipeline{Context(), stages, GetParam()};
};

TEST_P(PipelineWith, GivesRowsBackInOrderAndReadsOnlyAFewWindowsAhead) {
  std::size_t given = 0;
  std::size_t taken = 0;
  const auto source = [&]() -> Pipeline::Pending {
    if (given == 200) return nullptr;
    return [i = given++] { return i % 7 == 0 ? nullptr : number_row(i, 1 + (i % 4)); };
  };
  std::atomic<std::size_t> completed = 0;
  const auto sink = [&](std::size_t index, Row* row) {
    EXPECT_EQ(index, taken++);
    EXPECT_LE(given, taken + (GetParam().window_items * GetParam().windows_ahead));
    ASSERT_EQ(row == nullptr, index % 7 == 0);
    if (row == nullptr) return;
    EXPECT_TRUE(row->is_complete());
    EXPECT_EQ(std::get<Ranked>(row->finish()).index, index);
  };
  pipeline.stream(source, sink, [&](std::size_t count) { completed += count; });
  EXPECT_EQ(taken, 200);
  EXPECT_EQ(completed, 171);
}

TEST_P(PipelineWith, RunsOneItemOnTheCallingThread) {
  pipeline.run(1, [](std::size_t i) { return number_row(i); }, [](std::size_t, Row*) {});
  EXPECT_THAT(stages.threads, ElementsAre(std::this_thread::get_id()));
}

TEST_P(PipelineWith, PassesOnAFailureOfAnyStageAndGoesOnWorking) {
  const auto run = [&](std::size_t unprepared, std::size_t untaken) {
    std::size_t taken = 0;
    pipeline.run(
        50,
        [&](std::size_t i) {
          if (i == unprepared) throw std::runtime_error("bad item");
          return number_row(i, 2);
        },
        [&](std::size_t i, Row*) {
          if (i == untaken) throw std::runtime_error("bad sink");
          ++taken;
        });
    return taken;
  };
  EXPECT_THROW(run(30, SIZE_MAX), std::runtime_error);
  EXPECT_THROW(run(SIZE_MAX, 3), std::runtime_error);
  stages.failing = 20;
  EXPECT_THROW(run(SIZE_MAX, SIZE_MAX), std::runtime_error);
  stages.failing = SIZE_MAX;
  EXPECT_EQ(run(SIZE_MAX, SIZE_MAX), 50);
}

INSTANTIATE_TEST_SUITE_P(Flows, PipelineWith,
                         testing::Values(Flow{.window_items = 10},
                                         Flow{.window_items = 10, .windows_ahead = 1},
                                         Flow{.streams = 3, .window_items = 16},
                                         Flow{.streams = 2,
                                              .window_items = 3,
                                              .windows_ahead = 5,
                                              .spreads = true,
                                              .preparers = 2}));

TEST(Pipeline, FillsThePlaceOfACompleteRowWithOneThatWaits) {
  BackwardStages stages;
  Pipeline pipeline(Context(), stages, {.window_items = 9});
  // Rows 6, 7 and 8 start. The others join the last of them, two at a time.
  pipeline.run(
      9, [](std::size_t i) { return number_row(i, i == 8 ? 4 : 1); }, [](std::size_t, Row*) {});
  EXPECT_THAT(stages.sizes, ElementsAre(3, 3, 3, 3));
}

}  // namespace
}  // namespace ortune::test
