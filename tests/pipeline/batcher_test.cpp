#include "ortune/batcher.h"

#include <atomic>
#include <latch>
#include <numeric>
#include <random>
#include <thread>

#include "engine/rewritten.h"
#include "pipeline/bucket_sizes.h"
#include "support/fixtures.h"

namespace ortune::test {
namespace {

Tensors numbered(float first, std::int64_t rows, std::int64_t width = 4) {
  std::vector<float> numbers(rows * width);
  std::iota(numbers.begin(), numbers.end(), first);
  return {{"x", floats(numbers, {rows, width})}};
}

/// `y = Softmax(x)` along an axis: the first makes the rows depend on each other.
Model softmax_model(std::int64_t axis) {
  const auto declared = [](const char* name) {
    return Declaration{{.name = name,
                        .type = DataType::float32,
                        .shape = std::vector<Dimension>{{.name = "batch"}, {.name = "width"}}}};
  };
  const Node node{
      .op = "Softmax", .inputs = {"x"}, .outputs = {"y"}, .attributes = {{"axis", axis}}};
  return model_of({.graph = {.name = "g",
                             .inputs = {declared("x")},
                             .outputs = {declared("y")},
                             .nodes = {node}},
                   .opsets = {{"", 17}}});
}

Tensors random_rows(std::mt19937& random) {
  const auto rows = static_cast<std::int64_t>(1 + (random() % 20));
  const auto width = static_cast<std::int64_t>(3 + (random() % 2));
  std::vector<float> numbers(rows * width);
  for (float& each : numbers) each = std::normal_distribution<float>()(random);
  return {{"x", floats(numbers, {rows, width})}};
}

void expect_same_rows(const Tensors& actual, const Tensors& expected) {
  ASSERT_EQ(actual.at(0).tensor.shape(), expected[0].tensor.shape());
  EXPECT_THAT(values<float>(actual[0].tensor),
              testing::Pointwise(testing::FloatNear(1e-6F), values<float>(expected[0].tensor)));
}

/// Echoes its input, but only once it is let go. A call with a negative number fails.
struct HeldWork {
  Batcher batcher(const BatcherOptions& options) {
    return {[this](const Tensors& inputs) {
              if (sizes.empty()) started.count_down();
              sizes.push_back(inputs[0].tensor.shape()[0]);
              released.wait();
              if (std::ranges::min(inputs[0].tensor.data<float>()) >= 0) return inputs;
              throw Error(ErrorCode::invalid_input, "negative", "a cause", "a hint");
            },
            options};
  }
  /// Keeps the only stream busy.
  void occupy(const Batcher& batcher) const {
    std::ignore = batcher.submit({numbered(0, 1)});
    started.wait();
  }

  std::latch started{1};
  std::latch released{1};
  std::vector<std::int64_t> sizes;
};

TEST(Batcher, DoesNotWaitForCallersWhoNeverComeBack) {
  HeldWork work;
  const Batcher batcher = work.batcher({});
  work.occupy(batcher);
  auto burst = batcher.submit({numbered(0, 20)});
  work.released.count_down();
  burst.get();
  batcher.submit({numbered(0, 1)}).get();
  EXPECT_THAT(work.sizes, ElementsAre(1, 20, 1));
}

TEST(Batcher, GivesTheResultsOfSingleRunsForAnyBucketsAndBatches) {
  const Context context;
  for (unsigned seed = 0; seed < 12; ++seed) {
    std::mt19937 random(seed);
    const Model model = softmax_model(seed % 4 == 0 ? 0 : 1);
    std::vector<int> buckets(seed % 3);
    for (int& size : buckets) size = static_cast<int>(1 + (random() % 12));
    const Session plain(context, model, {.overrides = {.threads = 1}});
    const Session session(context, model,
                          {.overrides = {.threads = 2, .streams = 2, .buckets = buckets},
                           .lazy_buckets = seed % 2 == 0},
                          Callers::many);
    const Batcher batcher(session, {.max_batch = random() % 16,
                                    .max_wait = std::chrono::microseconds(random() % 300),
                                    .max_queue = 1 + (random() % 40)});
    std::vector<std::jthread> threads(6);
    for (auto& thread : threads) {
      thread = std::jthread([&, own = std::mt19937(random())]() mutable {
        for (int i = 0; i < 20; ++i) {
          const Tensors inputs = random_rows(own);
          const Tensors expected = plain.run(inputs);
          const Tensors buffers{{"y", Tensor(DataType::float32, inputs[0].tensor.shape())}};
          expect_same_rows(session.run(inputs), expected);
          expect_same_rows(batcher.submit({inputs}).get(), expected);
          if (i % 2 == 0) {
            session.run_into(inputs, buffers);
          } else {
            batcher.submit({inputs, buffers}).get();
          }
          expect_same_rows(buffers, expected);
        }
      });
    }
  }
}

TEST(Batcher, MergesWhatGathersAndLetsABadRequestFailAlone) {
  HeldWork work;
  const Batcher batcher = work.batcher({.max_batch = 8});
  work.occupy(batcher);
  auto first = batcher.submit({numbered(10, 2)});
  auto bad = batcher.submit({numbered(-1, 1)});
  auto wider = batcher.submit({numbered(50, 1, 5)});
  auto misfit = batcher.submit({numbered(20, 3), numbered(0, 2)});
  work.released.count_down();
  expect_same_rows(first.get(), numbered(10, 2));
  expect_same_rows(wider.get(), numbered(50, 1, 5));
  expect_error(ErrorCode::invalid_input, "negative", [&] { bad.get(); });
  expect_error(ErrorCode::invalid_input, "does not fit", [&] { misfit.get(); });
  EXPECT_EQ(work.sizes.at(1), 6);
}

TEST(Batcher, ALargeRequestTakesTurnsWithSmallOnes) {
  HeldWork work;
  const Batcher batcher = work.batcher({.max_batch = 4});
  work.occupy(batcher);
  auto large = batcher.submit({numbered(0, 10)});
  std::ignore = batcher.submit({numbered(0, 1, 2)});
  work.released.count_down();
  expect_same_rows(large.get(), numbered(0, 10));
  EXPECT_THAT(work.sizes, ElementsAre(1, 4, 1, 4, 2));
}

TEST(Batcher, FillsABatchByCostAndKeepsShortRowsOutOfLongOnes) {
  HeldWork work;
  const Batcher batcher = work.batcher({.max_cost = 10});
  work.occupy(batcher);
  auto large = batcher.submit({.inputs = numbered(0, 4), .costs = {4, 4, 50, 9}});
  for (int i = 0; i < 3; ++i) {
    std::ignore = batcher.submit({.inputs = numbered(0, 1), .costs = {1}});
  }
  work.released.count_down();
  expect_same_rows(large.get(), numbered(0, 4));
  EXPECT_THAT(work.sizes, ElementsAre(1, 2, 3, 1, 1));
}

TEST(Batcher, ACheapRequestOvertakesCallsThatCannotBeCut) {
  std::latch started(1);
  std::latch released(1);
  const auto compute = [&](const Tensors& inputs) {
    if (inputs[0].tensor.size() == 1000) started.count_down();
    if (inputs[0].tensor.size() > 4) released.wait();
    return inputs;
  };
  const Batcher batcher(compute, {.express = true});
  auto running = batcher.submit({numbered(0, 1, 1000)});
  started.wait();
  auto waiting = batcher.submit({numbered(0, 1, 900)});
  expect_same_rows(batcher.submit({numbered(7, 1)}).get(), numbered(7, 1));
  released.count_down();
  expect_same_rows(running.get(), numbered(0, 1, 1000));
  expect_same_rows(waiting.get(), numbered(0, 1, 900));
}

TEST(Batcher, LargeRequestsThatFillTheQueueLeaveRoomForSmallOnes) {
  HeldWork work;
  const Batcher batcher = work.batcher({.max_queue = 32});
  const auto offer = [&](std::int64_t rows) {
    return batcher.try_submit({numbered(0, rows)},
                              [](const Tensors&, const std::exception_ptr&) {});
  };
  work.occupy(batcher);
  const std::vector<bool> taken{offer(16), offer(16), offer(16), offer(3), offer(2)};
  work.released.count_down();
  EXPECT_THAT(taken, ElementsAre(true, true, false, false, true));
}

TEST(Batcher, StopsARequestWhoseResultIsTooLarge) {
  HeldWork work;
  work.released.count_down();
  const Batcher batcher = work.batcher({.max_batch = 2, .max_result = 48});
  expect_error(ErrorCode::over_limit, "48 bytes", [&] { batcher.submit({numbered(0, 99)}).get(); });
  EXPECT_THAT(work.sizes, ElementsAre(2, 2));
  expect_same_rows(batcher.submit({numbered(0, 3)}).get(), numbered(0, 3));
}

TEST(Batcher, MergesOnlyRequestsWhoseOtherInputsAreEqual) {
  const auto declared = [](const char* name, Dimension first) {
    return Declaration{{.name = name,
                        .type = DataType::float32,
                        .shape = std::vector<Dimension>{std::move(first), {.size = 4}}}};
  };
  const Model model =
      model_of({.graph = {.name = "g",
                          .inputs = {declared("x", {.name = "batch"}), declared("b", {.size = 1})},
                          .outputs = {declared("y", {.name = "batch"})},
                          .nodes = {{.op = "Add", .inputs = {"x", "b"}, .outputs = {"y"}}}},
                .opsets = {{"", 17}}});
  const Batcher batcher(Session(Context(), model, {.overrides = {.threads = 1}}),
                        {.max_wait = std::chrono::minutes(10)});
  std::vector<std::future<Tensors>> answers;
  for (const float bias : {10.0F, 20.0F, 10.0F}) {
    Tensors inputs = numbered(0, 1);
    inputs.push_back({"b", floats({bias, bias, bias, bias}, {1, 4})});
    answers.push_back(batcher.submit({inputs}));
  }
  batcher.close();
  expect_same_rows(answers[0].get(), numbered(10, 1));
  expect_same_rows(answers[1].get(), numbered(20, 1));
  expect_same_rows(answers[2].get(), numbered(10, 1));
  EXPECT_EQ(batcher.stats().batches, 2);
}

TEST(Batcher, PushesBackCancelsAndFinishesWhatItTook) {
  HeldWork work;
  const Batcher batcher = work.batcher({.max_queue = 3});
  work.occupy(batcher);
  const CancelToken token;
  auto dropped = batcher.submit({.inputs = numbered(0, 2), .cancel = token});
  const auto kept = batcher.submit({numbered(7, 1)});
  EXPECT_FALSE(batcher.try_submit({numbered(0, 1)},
                                  [](const Tensors&, const std::exception_ptr&) { FAIL(); }));
  token.cancel();
  work.released.count_down();
  batcher.close();
  EXPECT_EQ(kept.wait_for(std::chrono::seconds(0)), std::future_status::ready);
  expect_error(ErrorCode::cancelled, "cancelled", [&] { dropped.get(); });
  expect_error(ErrorCode::cancelled, "closed",
               [&] { std::ignore = batcher.submit({numbered(0, 1)}); });
  EXPECT_THAT(work.sizes, ElementsAre(1, 1));
  EXPECT_EQ(batcher.stats().requests, 3);
}

TEST(Batcher, WaitsForAFullBatch) {
  HeldWork work;
  work.released.count_down();
  const Batcher batcher = work.batcher({.max_batch = 3, .max_wait = std::chrono::minutes(10)});
  std::ignore = batcher.submit({numbered(0, 1)});
  std::ignore = batcher.submit({numbered(0, 1)});
  batcher.submit({numbered(0, 1)}).get();
  EXPECT_THAT(work.sizes, ElementsAre(3));
}

TEST(Buckets, WeighPaddingAgainstCompiling) {
  std::vector<int> sizes(100, 1);
  sizes.insert(sizes.end(), 10, 7);
  sizes.insert(sizes.end(), {8, 60, 64});
  EXPECT_THAT(choose_buckets(sizes, {0, 8}), ElementsAre(1, 7, 8, 60, 64));
  EXPECT_THAT(choose_buckets(sizes, {0.1, 8}), ElementsAre(1, 8, 64));
  EXPECT_THAT(choose_buckets(sizes, {0, 2}), ElementsAre(1, 64));
  EXPECT_THAT(choose_buckets(sizes, {100, 8}), ElementsAre(64));
}

}  // namespace
}  // namespace ortune::test
